"""Formatting of numbers and estimates, to the precision that their uncertainty supports."""

import math
from collections.abc import Iterable, Mapping
from itertools import groupby
from typing import Any, NamedTuple

from mixcount.formatting import format_percent
from mixcount.storage.schema import Estimate

MISSING_TEXT = "\N{EN DASH}"


class TableCell(NamedTuple):
    """One formatted cell of a table."""

    text: str
    detail: str = ""  # shown in small type below `text`; usually an interval
    group: int = 0  # the number of the group that the cell names, or 0

    @property
    def inline_text(self) -> str:
        """The text, followed by the detail in parentheses."""
        return f"{self.text} ({self.detail})" if self.detail else self.text


def format_fixed(value: float | None, decimals: int = 2) -> str:
    """Return `value` in fixed-point notation with thousands separators, or a dash for None and NaN."""
    if value is None or math.isnan(value):
        return MISSING_TEXT
    return f"{value:z,.{decimals}f}"


def format_probability(value: float | None, decimals: int = 2) -> str:
    """Return `value` in fixed-point notation, or a bound if it rounds to 0 or 1, which sampling cannot establish."""
    resolution = 10.0**-decimals
    if value is not None and value < resolution / 2:
        return f"<{resolution:.{decimals}f}"
    if value is not None and value >= 1 - resolution / 2:
        return f">{1 - resolution:.{decimals}f}"
    return format_fixed(value, decimals)


def format_short_percent(probability: float) -> str:
    """Return the text of `format_percent`, with ">" and "<" for "over" and "under"."""
    return format_percent(probability).replace("over ", ">").replace("under ", "<")


def format_duration(seconds: float | None) -> str:
    """Return `seconds` with its unit: two decimals below 1 s, one below 10 s, and otherwise none."""
    if seconds is None:
        return MISSING_TEXT
    decimals = 2 if seconds < 1 else 1 if seconds < 10 else 0
    return f"{format_fixed(seconds, decimals)}\N{NO-BREAK SPACE}s"


def format_ratio(value: float, digits: int = 2) -> str:
    """Return a positive `value` of any magnitude; one below 1 has `digits` significant digits."""
    if value >= 1:
        return format_fixed(value, 0 if value >= 10 else 1)
    return f"{value:#.{digits}g}".replace(".e", "e")


def format_integer_set(values: Iterable[int] | None) -> str:
    """Return the sorted `values`, with each run of three or more consecutive integers written as a range."""
    parts: list[str] = []
    # value - index is constant within a run.
    for _, pairs in groupby(enumerate(sorted(values or ())), lambda pair: pair[1] - pair[0]):
        run = [str(value) for _, value in pairs]
        parts += [f"{run[0]}\N{EN DASH}{run[-1]}"] if len(run) > 2 else run
    return ", ".join(parts) or MISSING_TEXT


def collect_k_values(tables: Iterable[Mapping[int, Any]], min_value: float | None = None) -> list[int]:
    """Return the sorted keys K of all `tables`; with `min_value`, only those whose value is at least that."""
    return sorted(
        {k for table in tables for k, value in table.items() if min_value is None or value >= min_value}
    )


def format_measurement(value: float, uncertainty: float) -> str:
    """Return `value`, of any magnitude, rounded at the second significant digit of `uncertainty`."""
    if not (math.isfinite(value) and 0 < uncertainty < math.inf):
        return f"{value:z.4g}"
    last_digit_exponent = math.floor(math.log10(uncertainty)) - 1
    if -7 < last_digit_exponent < 6:
        return format_fixed(value, max(-last_digit_exponent, 0))
    decimals = math.floor(math.log10(max(abs(value), uncertainty))) - last_digit_exponent
    return f"{value:z.{min(decimals, 15)}e}"


def format_interval(estimate: Estimate, uncertainty: float) -> str:
    """Return the interval as "low to high", or "" if it is absent or has zero width."""
    if estimate.low is None or estimate.high is None or estimate.low == estimate.high:
        return ""
    low, high = (format_measurement(bound, uncertainty) for bound in (estimate.low, estimate.high))
    return f"{low} to {high}"


def format_estimate(estimate: Estimate, sd: float = 0.0) -> TableCell:
    """Return the estimate and its interval, rounded by the interval's width, or else by `sd` or by the value."""
    if estimate.low == estimate.high == float(f"{estimate.value:.6g}"):  # exact, such as a point mass
        return TableCell(f"{estimate.value:z,.6g}")
    width = 0.0 if estimate.low is None or estimate.high is None else estimate.high - estimate.low
    # Without the lower bound sd / 100, an estimate at a constraint would get a dozen digits.
    uncertainty = max(2 * width, sd / 100) if width > 0 else sd / 3 or abs(estimate.value) / 10
    return TableCell(format_measurement(estimate.value, uncertainty), format_interval(estimate, uncertainty))


def format_size_estimate(estimate: Estimate) -> TableCell:
    """Return an estimated number of observations and its interval, as integers."""
    interval = format_interval(estimate, 10) if _has_distinct_bounds(estimate, 0) else ""
    return TableCell(format_fixed(estimate.value, 0), interval)


def format_proportion_estimate(estimate: Estimate) -> TableCell:
    """Return a proportion and its interval as percentages, with decimals only if it is precise or near 0 or 1."""
    # Rounding removes floating-point error, so that the proportion of a single group is exactly 1.
    value = round(estimate.value, 12)
    low, high = (None if bound is None else round(bound, 12) for bound in (estimate.low, estimate.high))
    width = math.inf if low is None or high is None else high - low
    is_precise = 0 < width < 0.04
    is_extreme = 0 < min(value, 1 - value) < 0.01
    decimals = 2 if 0.00005 < value < 0.00095 else int(is_precise or is_extreme)
    if (text := format_fixed(100 * value, decimals)) == "100.0" and low != 1:
        text = ">99.9"
    elif text == "0.0" and high != 0:
        text = "<0.1"
    if low is None or high is None or not _has_distinct_bounds(estimate, decimals + 2):
        return TableCell(f"{text}%")
    interval = f"{format_fixed(100 * low, decimals)} to {format_fixed(100 * high, decimals)}"
    return TableCell(f"{text}%", interval)


def _has_distinct_bounds(estimate: Estimate, decimals: int) -> bool:
    """Return whether `estimate` has an interval whose bounds differ when rounded to `decimals`."""
    return format_fixed(estimate.low, decimals) != format_fixed(estimate.high, decimals)
