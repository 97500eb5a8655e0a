"""Find the columns that were computed from others. They confine rows to a surface, which a mixture would split."""

from collections.abc import Iterator

import numpy as np

from mixcount.preprocessing.checks import MIN_OBSERVATION_COUNT
from mixcount.preprocessing.functional_relations import (
    MAX_UNEXPLAINED_VARIANCE,
    is_algebraic_function,
    is_monotone_function,
)

MAX_CONFIRMATION_VALUES = 500_000
MAX_SCREENING_ROWS = 400
MIN_COMPLETE_ROWS = 100
MAX_SOURCE_COUNT = 4  # of a nonlinear function
MIN_DISTINCT_VALUES = 8
MAX_SCREENED_UNEXPLAINED_VARIANCE = 0.35
MAX_SUM_UNEXPLAINED_VARIANCE = 0.1
MIN_RANK_CORRELATION = 0.5  # ties and missing values keep that of a monotone pair below 1
RIDGE = 1e-7


def find_derived_columns(values: np.ndarray, steps: np.ndarray, log_scale: bool) -> dict[int, list[int]]:
    """Return the indices of the columns that are functions of others, each with the indices of its sources.

    `values` is (d, n), with NaN for a missing value. A relation must hold to within the recording `steps` (d,).
    With `log_scale`, the values are positive and their logarithms are fitted.
    """
    values = _subsample_rows(values, max(MAX_CONFIRMATION_VALUES // len(values), 5 * len(values)))
    searches = [(_find_linear_dependencies, values, steps), (_find_nonlinear_dependencies, values, steps)]
    if log_scale:
        searches.insert(1, (_find_linear_dependencies, np.log(values), steps / np.nanmedian(values, axis=1)))
    sources: dict[int, list[int]] = {}
    for find_dependencies, search_values, search_steps in searches:
        independent = [index for index in range(len(values)) if index not in sources]
        for index, source_indices in find_dependencies(
            search_values[independent], search_steps[independent]
        ).items():
            sources[independent[index]] = [independent[source] for source in source_indices]
    return dict(sorted(sources.items()))


def _find_linear_dependencies(values: np.ndarray, steps: np.ndarray) -> dict[int, list[int]]:
    """Return the columns that are linear in earlier ones, as `find_derived_columns` does."""
    values = values[:, ~np.isnan(values).any(axis=0)]
    column_count, row_count = values.shape
    # So few complete rows lie close to some plane by chance.
    if row_count <= column_count + MIN_OBSERVATION_COUNT:
        return {}
    sd = values.std(axis=1)
    sd[sd == 0] = np.inf
    standardized = (values - values.mean(axis=1, keepdims=True)) / sd[:, None]
    correlation = standardized @ standardized.T / row_count
    rounding = (steps / sd) ** 2 / 12 * (row_count > 2 * column_count)
    independent: list[int] = []
    sources = {}
    for index in np.flatnonzero(np.isfinite(sd)).tolist():
        slopes = np.linalg.solve(
            correlation[np.ix_(independent, independent)], correlation[independent, index]
        )
        unexplained = 1 - slopes @ correlation[independent, index]
        limit = min(2 * (rounding[index] + slopes**2 @ rounding[independent]), MAX_SUM_UNEXPLAINED_VARIANCE)
        if unexplained >= max(1e-11, limit):
            independent.append(index)
        elif unexplained < MAX_UNEXPLAINED_VARIANCE:
            sources[index] = np.array(independent)[np.abs(slopes) > 0.01 * np.abs(slopes).max()].tolist()
        elif _is_rounded_sum(
            values, steps, [*independent, index], signs := np.round(slopes * sd[index] / sd[independent])
        ):
            sources[index] = np.array(independent)[signs != 0].tolist()
        else:
            independent.append(index)
    return sources


def _is_rounded_sum(values: np.ndarray, steps: np.ndarray, indices: list[int], signs: np.ndarray) -> bool:
    """Return whether the last of `indices` is a constant plus the others times `signs`, up to coarse rounding."""
    coefficients = np.append(signs, -1)
    if np.abs(signs).max() != 1 or np.count_nonzero(signs) < 2:
        return False
    residuals, term_steps = coefficients @ values[indices], np.abs(coefficients) * steps[indices]
    return bool(
        np.ptp(residuals) <= term_steps.sum() and residuals.var() <= 1.5 * term_steps @ term_steps / 12
    )


def _find_nonlinear_dependencies(values: np.ndarray, steps: np.ndarray) -> dict[int, list[int]]:
    """Return the columns that are smooth functions of others, as `find_derived_columns` does.

    A relation is found in a subsample and confirmed on all rows, where a rare group may break it. Its last column
    is the derived one, unless a coarser copy precedes it.
    """
    is_complete = ~np.isnan(values).any(axis=0)
    sample = _subsample_rows(
        values[:, is_complete] if is_complete.sum() >= MIN_COMPLETE_ROWS else values, MAX_SCREENING_ROWS
    )
    distinct_counts = (np.diff(np.sort(sample), axis=1) > 0).sum(axis=1) + 1
    indices = np.flatnonzero(distinct_counts >= MIN_DISTINCT_VALUES).tolist()
    if len(indices) < 2:
        return {}
    ranks, log_magnitudes = np.zeros((2, *sample.shape))
    ranks[indices] = _normalize_scores(_compute_rank_logits(sample[indices]))
    magnitudes = np.abs(sample[indices])
    min_magnitudes = np.nanmin(np.where(magnitudes > 0, magnitudes, np.inf), axis=1, keepdims=True) / 2
    log_magnitudes[indices] = _normalize_scores(np.log(np.maximum(magnitudes, min_magnitudes)))

    sources: dict[int, list[int]] = {}
    # Two columns are not monotone if some neighboring rows move together and others apart.
    directions = np.sign(np.nan_to_num(np.diff(sample)))
    is_concordant = np.abs(directions @ directions.T) == np.abs(directions) @ np.abs(directions).T
    is_candidate = is_concordant & (np.abs(ranks @ ranks.T) > MIN_RANK_CORRELATION)
    for later, earlier in np.argwhere(np.tril(is_candidate, -1)).tolist():
        if later in sources or earlier in sources:
            continue
        if is_monotone_function(*_select_complete_rows(values, [earlier, later])):
            is_coarser = 2 * distinct_counts[earlier] < distinct_counts[later]
            sources |= {earlier: [later]} if is_coarser else {later: [earlier]}

    sample_steps = _compute_value_precisions(sample, steps)

    tested: set[frozenset[int]] = set()
    # Ranks show any monotone effect; logarithms show ratios of nearly equal columns, and products that change sign.
    for scores in (log_magnitudes, ranks):
        for index, predictors in _screen_predictors(scores, indices, sources):
            if frozenset(columns := [*predictors, index]) in tested:
                continue
            tested.add(frozenset(columns))
            if columns := _find_minimal_relation(sample, sample_steps, columns):
                complete = _select_complete_rows(values, columns)
                if is_algebraic_function(complete, _compute_value_precisions(complete, steps[columns])):
                    sources[index] = sorted(columns[:-1])
    return sources


def _find_minimal_relation(values: np.ndarray, steps: np.ndarray, columns: list[int]) -> list[int]:
    """Return those of `columns` that the last is a function of, and then the last; none if it is no such function."""
    is_complete = ~np.isnan(values[columns]).any(axis=0)

    def is_function(indices: list[int]) -> bool:
        return is_algebraic_function(values[indices][:, is_complete], steps[indices][:, is_complete])

    if is_complete.sum() < MIN_OBSERVATION_COUNT or not is_function(columns):
        return []
    for predictor in columns[-2::-1]:
        others = [index for index in columns if index != predictor]
        if len(others) > 1 and is_function(others):
            columns = others
    return columns


def _screen_predictors(
    scores: np.ndarray, indices: list[int], excluded: dict[int, list[int]]
) -> Iterator[tuple[int, list[int]]]:
    """Yield each column that earlier ones largely explain, with its most significant predictors.

    The caller may add the yielded column to `excluded`, which keeps it from being a predictor. With L the Cholesky
    factor of the predictors' correlations and r their correlations with the column, its slopes are L^-T L^-1 r.
    """
    correlation = scores @ scores.T
    inverse_factor = np.zeros((len(indices), len(indices)))
    independent: list[int] = []
    for index in indices:
        if index in excluded:
            continue
        count = len(independent)
        factor = inverse_factor[:count, :count]
        projection = factor @ correlation[independent, index]
        slopes, unexplained = projection @ factor, 1 + RIDGE - projection @ projection
        if unexplained < MAX_SCREENED_UNEXPLAINED_VARIANCE:
            t_squared = slopes**2 / (factor**2).sum(axis=0) / unexplained * max(scores.shape[1] - count, 1)
            significant = [
                independent[rank] for rank in np.argsort(-t_squared)[:MAX_SOURCE_COUNT] if t_squared[rank] > 4
            ]
            if significant:
                yield index, significant
        if index not in excluded:
            inverse_factor[count, : count + 1] = np.append(-slopes, 1) / np.sqrt(unexplained)
            independent.append(index)


def _subsample_rows(values: np.ndarray, max_rows: int) -> np.ndarray:
    """Return at most `max_rows` evenly spaced rows of `values` (d, n)."""
    return values[:, :: -(-values.shape[1] // max_rows)]


def _select_complete_rows(values: np.ndarray, indices: list[int]) -> np.ndarray:
    selected = values[indices]
    return selected[:, ~np.isnan(selected).any(axis=0)]


def _compute_rank_logits(values: np.ndarray) -> np.ndarray:
    """Return the logit of each value's mid-rank in its column (d, n), with NaN for a missing value."""
    logits = np.full(values.shape, np.nan)
    for column, column_logits in zip(values, logits, strict=True):
        is_observed = ~np.isnan(column)
        _, inverse, counts = np.unique(column[is_observed], return_inverse=True, return_counts=True)
        ranks = (np.cumsum(counts) - counts / 2)[inverse]
        column_logits[is_observed] = np.log(ranks / (len(ranks) - ranks))
    return logits


def _normalize_scores(scores: np.ndarray) -> np.ndarray:
    """Return `scores` (d, n) with each column centered and of unit norm, and 0 for a missing value."""
    centered = np.nan_to_num(scores - np.nanmean(scores, axis=1, keepdims=True))
    return centered / np.linalg.norm(centered, axis=1, keepdims=True).clip(1e-12)


def _compute_value_precisions(values: np.ndarray, steps: np.ndarray) -> np.ndarray:
    """Return each value's precision (d, n): its column's step, last significant digit or float32 spacing."""
    magnitudes = np.abs(np.nan_to_num(values))
    decades = 10 ** np.floor(np.log10(np.where(magnitudes > 0, magnitudes, 1)))
    mantissas = magnitudes / decades
    relative_steps = np.zeros(len(values))
    for decimals in range(8, 1, -1):  # from 9 significant digits to 3
        scaled = mantissas * 10**decimals
        relative_steps[np.abs(scaled - np.round(scaled)).max(axis=1) < 1e-5] = 10.0**-decimals
    digit_steps = (magnitudes > 0) * decades * relative_steps[:, None]
    is_float32 = (np.frexp(magnitudes)[0] * 2**24 % 1 == 0).all(axis=1, keepdims=True)
    return np.maximum(np.maximum(digit_steps, steps[:, None]), is_float32 * magnitudes * 2.0**-21)
