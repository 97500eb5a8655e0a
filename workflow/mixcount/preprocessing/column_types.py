"""Inference of a column's type: measurement, count, rating, category, successes or angle."""

from dataclasses import replace

import numpy as np

from mixcount.errors import MixcountError
from mixcount.io.cells import MAX_CATEGORY_COUNT, format_cell, quote_cell
from mixcount.io.options import DataOptions
from mixcount.preprocessing.dataset import ColumnType
from mixcount.preprocessing.parsed_column import ParsedColumn

MAX_RATING = 11  # the longest scales in common use run from 0 to 10 or from 1 to 11
MAX_COUNT = 1e9
HOURS_PER_DAY = 24.0
COUNT_DISTRIBUTIONS = ("poisson", "negative_binomial")
CONTINUOUS_DISTRIBUTIONS = ("normal", "skewed", "gamma", "beta")
BINOMIAL_DISTRIBUTIONS = ("binomial", "beta_binomial")
CIRCULAR_DISTRIBUTIONS = ("von_mises", "wrapped_normal")
_MINUTES_PER_DAY = 1440
_SECONDS_PER_DAY = 86400
_MIN_TOP_RATING_FRACTION = 0.03
_MIN_PERIOD_COVERAGE = 0.95
_MIN_DISTINCT_ANGLES = 30


def infer_column_type(
    column: ParsedColumn, options: DataOptions, is_univariate: bool, has_period: bool
) -> ColumnType:
    """Return the type of a `column` with no missing value. --period applies to it if `has_period`."""
    if column.labels:
        is_ordinal = column.is_ordered and len(column.labels) > 2 and options.distribution != "categorical"
        return "rating" if is_ordinal else "category"
    if column.is_time_of_day or (options.period and has_period):
        return "angle"
    if "trials" in column.paired:
        return "successes"
    if options.distribution == "categorical":
        return "category"
    if options.distribution in COUNT_DISTRIBUTIONS:
        return "count"
    if "error" in column.paired:
        return "measurement"
    values = column.values
    minimum, maximum = values.min(), values.max()
    has_only_point_values = column.bin_ends is None and not column.censoring.any()
    is_binary = has_only_point_values and not ((values > minimum) & (values < maximum)).any()
    if is_binary and not is_univariate and options.distribution not in CONTINUOUS_DISTRIBUTIONS:
        return "category"
    is_integer = np.array_equal(values, np.round(values))
    if not is_integer or options.transform or options.step not in (None, 1):
        return "measurement"
    if is_univariate and has_only_point_values and len(np.unique(values)) <= 3:
        return "measurement"
    if has_only_point_values and not is_univariate and _is_rating_scale(values, minimum, maximum):
        return "rating"
    return "count" if minimum >= 0 and maximum <= MAX_COUNT else "measurement"


def spans_period(column: ParsedColumn, period: float) -> bool:
    """Return whether the values reach both ends of [0, `period`] or of [-`period` / 2, `period` / 2]."""
    values = np.unique(column.values[~np.isnan(column.values)])
    if column.labels or column.censoring.any() or len(values) < _MIN_DISTINCT_ANGLES:
        return False
    is_within = any(start <= values[0] and values[-1] <= start + period for start in (0, -period / 2))
    return bool(is_within and values[-1] - values[0] >= _MIN_PERIOD_COVERAGE * period)


def _is_rating_scale(values: np.ndarray, minimum: float, maximum: float) -> bool:
    """Return whether integer `values` fit a rating scale. Counts start at 0, and their maximum is rare."""
    if maximum - minimum >= MAX_RATING or maximum > MAX_RATING or minimum < -MAX_RATING / 2:
        return False
    return bool(minimum != 0 or np.mean(values == maximum) > _MIN_TOP_RATING_FRACTION)


def encode_categories(column: ParsedColumn) -> ParsedColumn:
    """Return `column` with the labels that occur in it, and with each value replaced by its label's index."""
    is_missing = np.isnan(column.values)
    unique_values = np.unique(column.values[~is_missing])
    if len(unique_values) > MAX_CATEGORY_COUNT or column.censoring.any() or column.bin_ends is not None:
        raise MixcountError(
            f"column {quote_cell(column.name)} contains measurements, with {len(unique_values):,} different values; "
            f"--distribution categorical supports up to {MAX_CATEGORY_COUNT} labels, and no censoring or bins."
        )
    labels = tuple(
        column.labels[int(value)] if column.labels else format_cell(value) for value in unique_values.tolist()
    )
    codes = np.where(is_missing, np.nan, np.searchsorted(unique_values, column.values))
    return replace(column, values=codes, labels=labels)


def wrap_angles(column: ParsedColumn, period: float) -> ParsedColumn:
    """Return `column` with its values wrapped to [0, `period`).

    Times of day are in hours, unless `period` is the number of minutes or seconds in a day.
    """
    needs_conversion = column.is_time_of_day and period in (_MINUTES_PER_DAY, _SECONDS_PER_DAY)
    unit_factor = period / HOURS_PER_DAY if needs_conversion else 1
    wrapped = column.values * unit_factor % period
    return replace(column, values=np.where(wrapped == period, 0.0, wrapped))
