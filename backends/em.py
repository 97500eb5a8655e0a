"""Maximum likelihood over K and over models, by EM. With no --distribution it counts groups."""

from typing import Literal

import numpy as np
from pydantic import Field

from mixcount import distributions
from mixcount.interface import About, BaseOptions, Observations, RawFit, Run

ABOUT = About(
    title="Maximum likelihood (EM), with model search",
    counts="selected",
    takes=frozenset(
        {"multivariate", "rounded", "counts", "censored", "errors", "weights", "missing", "truncated"}
        | {"covariates", "outcomes", "labels", "samples"}
    ),
    distributions=frozenset({"auto", *distributions.NAMES}),
    requires=("numba",),
    citation="Varadhan and Roland (2008), Scandinavian Journal of Statistics 35, 335-353.",
    criterion="score",
)

Covariance = Literal[
    "common", "proportional", "free", "common-diagonal", "proportional-diagonal", "diagonal", "low-rank"
]


class Options(BaseOptions):
    """Restrictions of the model space, and the bootstrap test."""

    covariance: Covariance | list[Covariance] | None = Field(
        default=None, description="One or a list. Default: all."
    )
    shape: Literal["symmetric", "shared", "own-skew", "own"] | None = Field(
        default=None,
        description="Whether the groups share their skew, tails or dispersion. Default: all are tried.",
    )
    scale: Literal["raw", "log", "both"] | None = Field(
        default=None,
        description="`log` is the unshifted logarithm of positive columns; `both` adds a log-like scale to raw. "
        "Default: both, but raw under --distribution normal.",
    )
    random_effects: Literal["none", "intercept", "all"] | None = Field(
        default=None,
        description="Which coefficients vary between the subjects of a group, under --subject. Default: by BIC.",
    )
    max_k: int | None = Field(
        default=None, ge=1, description="The maximum number of components. Default: no limit."
    )
    bootstrap: int | None = Field(
        default=None,
        ge=0,
        description="The maximum number of replicates of each bootstrap likelihood-ratio test; 0 for no test. "
        "Default: 24, within a budget.",
    )


def fit(data: Observations, options: Options, run: Run) -> RawFit:
    """Return the result of the search in `mixcount.selection`."""
    with run.untimed():
        from mixcount.numerics.compile_events import wrap_compilation
        from mixcount.selection.labeled_selection import select_labeled_model
        from mixcount.selection.model_selection import select_model
        from mixcount.selection.regression_selection import select_regressions
        from mixcount.selection.search_options import SelectionSettings

    dataset, allowed_values = data.dataset, {}
    if options.covariance:
        names = [options.covariance] if isinstance(options.covariance, str) else options.covariance
        if len(dataset.columns) == 1:  # a variance is either common or free
            names = ["common" if name.startswith("common") else "free" for name in names]
        allowed_values["covariance"] = list[str](names)
    if options.random_effects:
        allowed_values["random_effects"] = [options.random_effects]
    if options.shape:
        allowed_values["shape"] = [options.shape]
    # A log-normal is another distribution, so `--distribution normal` gets the log scale only on request.
    scale = options.scale or ("raw" if dataset.distribution == "normal" and not dataset.transform else "both")
    if scale != "both":
        allowed_values["scale"] = [scale, "latent"]
    settings = SelectionSettings(allowed_values, options.max_k, options.bootstrap)
    select = select_labeled_model if "labels" in data.features else select_model
    select = select_regressions if dataset.design else select
    with wrap_compilation(run.untimed):
        return select(dataset, settings, np.random.default_rng(run.seed))
