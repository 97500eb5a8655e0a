"""Normal mixtures fitted by EM and chosen by BIC, with R's mclust. The search itself is in mclust.R."""

import os
import sys
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import Field

from mixcount.interface import (
    About,
    BaseOptions,
    CrossCheck,
    Mixtures,
    Observations,
    RawFit,
    Run,
    UnavailableError,
)

INSTALL_COMMAND = "micromamba install -c conda-forge r-base=4.5 r-mclust rpy2"

ABOUT = About(
    title="EM and BIC (mclust)",
    counts="selected",
    takes=frozenset({"multivariate"}),
    requires=("rpy2",),
    install=INSTALL_COMMAND,
    citation="Scrucca, Fraley, Murphy and Raftery (2023), Model-Based Clustering, Classification, and "
    "Density Estimation Using mclust in R, Chapman and Hall/CRC.",
    max_values=300_000,
    traits={"stock_search": {"starts": 0}},
    cross_check=CrossCheck(quick_values=2000),
)


class Options(BaseOptions):
    """Options of `mclust`."""

    starts: int = Field(
        default=10,
        ge=0,
        description="Random starts at each K, besides the deterministic ones; 0 is stock Mclust().",
    )
    max_k: int = Field(
        default=40, ge=1, description="The range of K widens from 9 up to this; not for stock."
    )


@dataclass(frozen=True)
class MclustFit:
    """The fit of one covariance model at one K. The arrays are empty if only the BIC was stored."""

    model: str
    k: int
    bic: float
    is_degenerate: bool
    weights: np.ndarray  # (K,)
    means: np.ndarray  # (K, d)
    covariances: np.ndarray  # (K, d, d)
    point_count: int = 0  # the components that `_add_point_components` added

    def rescale_parameters(self, center: np.ndarray, scale: np.ndarray) -> MclustFit:
        """Return the same mixture for (x - center) / scale."""
        means, covariances = (self.means - center) / scale, self.covariances / np.outer(scale, scale)
        return replace(self, means=means, covariances=covariances)


def check() -> dict[str, str]:
    """Return the versions of R and mclust. Raises UnavailableError if they cannot be used."""
    r, _ = _start_r()
    versions = r.evalr('c(as.character(getRversion()), as.character(packageVersion("mclust")))')
    return dict(zip(("R", "mclust"), versions, strict=True))


def fit(data: Observations, options: Options, run: Run) -> RawFit:
    """Return the BIC of every covariance model and K, in the user's units, and the best mixture at each K."""
    with run.untimed():
        versions = check()
    fits = _run_multistart(data, options, run) if options.starts else _run_stock_mclust(data, run)
    valid_fits = sorted((fit for fit in fits if not fit.is_degenerate), key=lambda fit: (fit.k, fit.bic))
    best_by_k = {fit.k: fit for fit in valid_fits}
    selected = max(best_by_k.values(), key=lambda fit: fit.bic)
    mixtures_by_k = {
        fit.k: (fit.weights, fit.means, fit.covariances) for fit in valid_fits if fit.weights.size
    }
    return RawFit(
        k_scores={k: fit.bic for k, fit in best_by_k.items()},
        mixtures=Mixtures.stack(list(mixtures_by_k.values())),
        score_table=_tabulate_bic(valid_fits),
        set_aside=_tabulate_bic([fit for fit in fits if fit.is_degenerate]),
        method=_describe_method(options, selected, max(fit.k for fit in fits)),
        notes=_list_notes(options, selected, fits),
        versions=versions,
    )


def _run_stock_mclust(data: Observations, run: Run) -> list[MclustFit]:
    """Return the fits of Mclust() on the original values, converted to standardized units."""
    mclust_result = _call_r("run_stock_mclust", data.original, run.seed % 2**31)
    with run.untimed():  # so that the reported time is that of Mclust() alone
        fits = _convert_fits(_call_r("export_stock_fits", mclust_result), data.d)
    return [fit.rescale_parameters(data.scaling.centre, data.scaling.scale) for fit in fits]


def _run_multistart(data: Observations, options: Options, run: Run) -> list[MclustFit]:
    """Return the best fit of each model and K, from a search on all rows and one without any isolated rows."""
    fits = _search_models(data.y, data.step, options, run)
    is_isolated = _flag_isolated_rows(data.y)
    if is_isolated.any():
        points, sizes = np.unique(data.y[is_isolated], axis=0, return_counts=True)
        # Tied rows drive a shared variance towards 0, which splits each group into many components.
        if sizes.max() > 1:
            fits = [fit for fit in fits if fit.k <= len(points)]
        fits += _add_point_components(
            _search_models(data.y[~is_isolated], data.step, options, run), points, sizes, len(data.y)
        )
    fits.sort(key=lambda fit: fit.bic)
    best = {(fit.model, fit.k, fit.is_degenerate): fit for fit in fits if fit.k <= options.max_k}
    return [replace(fit, bic=fit.bic + 2 * data.log_jacobian) for fit in best.values()]


def _search_models(y: np.ndarray, step: np.ndarray, options: Options, run: Run) -> list[MclustFit]:
    """Return the fits of the search in mclust.R, which runs on standardized rows, in the units of `y` (n, d)."""
    center, sd = y.mean(axis=0), y.std(axis=0)
    max_k = min(options.max_k, len(y) // 2)
    exported = _call_r("search_models", (y - center) / sd, step / sd, options.starts, max_k, run.seed % 2**31)
    bic_shift = -2 * len(y) * float(np.log(sd).sum())
    fits = _convert_fits(exported, y.shape[1])
    return [replace(fit.rescale_parameters(-center / sd, 1 / sd), bic=fit.bic + bic_shift) for fit in fits]


def _flag_isolated_rows(y: np.ndarray) -> np.ndarray:
    """Return a mask (n,) of the outliers and point masses, on which any unequal-covariance model is degenerate.

    An outlier has one of a column's two lowest or highest values, more than twice the range of the others beyond
    them. A point mass is a value with 1/20 of the rows that is ten times as frequent as its neighbors. The mask is
    all False if there are more than four such points, or if the other rows could not be fitted.
    """
    is_isolated = np.zeros(len(y), bool)
    for column in y.T:
        values, tie_counts = np.unique(column, return_counts=True)
        if len(values) >= 15:
            low, high, padded_counts = values[2], values[-3], np.pad(tie_counts, 1)
            is_outlier = np.maximum(low - values, values - high) > 2 * (high - low)
            neighbor_counts = np.maximum(padded_counts[:-2], padded_counts[2:])
            is_point_mass = tie_counts >= np.maximum(len(y) / 20, 10 * neighbor_counts)
            is_isolated |= np.isin(column, values[is_outlier | is_point_mass])
    other_rows, has_few_points = y[~is_isolated], len(np.unique(y[is_isolated], axis=0)) <= 4
    can_fit_other_rows = len(other_rows) > 2 * y.shape[1] and np.ptp(other_rows, axis=0).all()
    return is_isolated & (has_few_points and can_fit_other_rows)


def _add_point_components(
    fits: list[MclustFit], points: np.ndarray, sizes: np.ndarray, n: int
) -> list[MclustFit]:
    """Return `fits` with one more component at each of `points` (P, d), which have `sizes` (P,) of the `n` rows.

    An outlier gets the best fit's pooled covariance, and a point mass 1/100 of it. These covariances are the same
    in every fit, so the points do not affect the selection.
    """
    (point_count, d), other_row_count = points.shape, n - sizes.sum()
    best = max((fit for fit in fits if not fit.is_degenerate), key=lambda fit: fit.bic)
    pooled = np.average(best.covariances, axis=0, weights=best.weights)
    covariances = pooled * np.where(sizes > 1, 0.01, 1.0)[:, None, None]
    log_densities = -np.linalg.slogdet(2 * np.pi * covariances)[1] / 2
    point_log_likelihood = sizes @ (np.log(sizes / n) + log_densities)
    log_likelihood = other_row_count * np.log(other_row_count / n) + point_log_likelihood
    bic_change = 2 * log_likelihood - point_count * (d + 1) * np.log(n)
    penalty_change = np.log(n / other_row_count)  # for each parameter of `fits`
    return [
        replace(
            fit,
            k=fit.k + point_count,
            point_count=point_count,
            bic=float(
                fit.bic + bic_change - _call_r("nMclustParams", fit.model, d, fit.k)[0] * penalty_change
            ),
            weights=np.concatenate([fit.weights * other_row_count, sizes]) / n,
            means=np.concatenate([fit.means, points]),
            covariances=np.concatenate([fit.covariances, covariances]),
        )
        for fit in fits
    ]


def _tabulate_bic(fits: list[MclustFit]) -> dict[str, dict[int, float]]:
    """Return {covariance model: {K: BIC}}."""
    table: dict[str, dict[int, float]] = {}
    for fit in sorted(fits, key=lambda fit: (fit.model, fit.k)):
        table.setdefault(fit.model, {})[fit.k] = fit.bic
    return table


def _describe_method(options: Options, selected: MclustFit, max_k: int) -> str:
    """Return the report's description of the search and of the `selected` fit."""
    search_description = (
        f"on standardised data, from a Ward tree, quantiles, {options.starts} random starts and the splits "
        "and merges of neighbouring fits; degenerate fits were set aside"
        if options.starts
        else "by Mclust() with its default settings"
    )
    point_description = (
        f" Only {selected.k - selected.point_count} of those came from EM, on the rows that are not outliers or "
        f"point masses. The other {selected.point_count} were centred on those values, with a fixed covariance, "
        "and the BIC includes a penalty for their weights and means."
    )
    return (
        f"Normal mixtures of 1 to {max_k} components were fitted by EM {search_description}. "
        f"BIC chose covariance model {selected.model} with K = {selected.k}."
        f"{point_description if selected.point_count else ''}"
    )


def _list_notes(options: Options, selected: MclustFit, fits: list[MclustFit]) -> tuple[str, ...]:
    """Return notes on a degenerate fit with a higher BIC, and on a `selected` K at the end of the range."""
    notes = []
    highest = max(fits, key=lambda fit: fit.bic)
    if highest.is_degenerate and highest.k != selected.k:
        notes.append(
            f"A fit with K = {highest.k} has a higher BIC ({highest.bic:.1f} against {selected.bic:.1f}) but was set "
            "aside as degenerate: one of its components covers only a few close or tied values, or no row."
        )
    if selected.k == max(fit.k for fit in fits):
        remedy = "raise `max_k`" if options.starts else "that is the limit of stock mclust"
        notes.append(f"K = {selected.k} is the largest that was tried, so there may be more: {remedy}.")
    return tuple(notes)


@cache
def _start_r() -> tuple[Any, Any]:
    """Start R, and return rpy2's interface and an R environment with the functions of mclust.R."""
    # In a conda environment that is not activated, rpy2 would find a different R installation.
    if (environment_r_home := Path(sys.prefix, "lib", "R")).is_dir():
        os.environ["R_HOME"] = str(environment_r_home)
    # R would run the startup files in the working directory, which may have come with the data. Those in the home
    # directory may set the path to mclust. Environment variables, unlike flags, also reach the R that rpy2 spawns.
    for variable, file in (("R_PROFILE_USER", "~/.Rprofile"), ("R_ENVIRON_USER", "~/.Renviron")):
        os.environ[variable] = os.environ.get(variable) or file
    try:
        from rpy2 import rinterface as r

        if not r.embedded.isinitialized():
            r.embedded.set_initoptions((*r.embedded.get_initoptions(), "--no-restore"))  # type: ignore[arg-type]
        r.initr()
    except Exception as error:  # a missing or mismatched R raises errors of many kinds
        cause = " ".join(str(error).split())
        raise UnavailableError(
            f"rpy2 cannot start R ({cause}). Run `{INSTALL_COMMAND}` or, to keep an R older than 4.5, "
            "`pip install 'rpy2<3.6'`."
        ) from error
    loaded: Any = r.evalr('suppressWarnings(suppressMessages(require("mclust")))')
    if not loaded[0]:
        raise UnavailableError("""R cannot load mclust. Run `Rscript -e 'install.packages("mclust")'`.""")
    r_environment = r.evalr('new.env(parent = asNamespace("mclust"))')
    r.baseenv["sys.source"](str(Path(__file__).with_suffix(".R")), r_environment)
    return r, r_environment


def _call_r(name: str, *arguments: Any) -> Any:
    """Return the result of the R function `name`. Array arguments keep their shape."""
    r, r_environment = _start_r()

    def convert_argument(value: Any) -> Any:
        if not isinstance(value, np.ndarray):
            return value
        vector = r.FloatSexpVector.from_memoryview(memoryview(value.ravel("F")))
        return r.baseenv["matrix"](vector, len(value)) if value.ndim == 2 else vector

    try:
        return r_environment.find(name)(*map(convert_argument, arguments))
    except r.embedded.RRuntimeError as error:
        raise RuntimeError(f"mclust stopped: {' '.join(str(error).split())}") from error


def _convert_fits(exported: Any, d: int) -> list[MclustFit]:
    """Return the fits in a list of results of `export_fit` in mclust.R."""
    fits = []
    for model, k, bic, is_valid, *arrays in exported:
        weights, means, covariances = (np.array(tuple(array), float) for array in arrays)
        mixture = weights, means.reshape(-1, d), covariances.reshape(-1, d, d)
        fits.append(MclustFit(model[0], int(k[0]), bic[0], not is_valid[0], *mixture))
    return fits
