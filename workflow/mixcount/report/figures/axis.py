"""An axis: its limits, its name and its ticks."""

import math
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import product, takewhile

import numpy as np
from numpy.typing import ArrayLike

MAX_LABEL_LENGTH = 18  # characters in one tick label
MAX_TOTAL_LABEL_LENGTH = 40  # characters in all tick labels across a panel
MINUS = "\N{MINUS SIGN}"


@dataclass(frozen=True)
class Axis:
    """A linear axis from `low` to `high`. It is not drawn if it has neither a name nor ticks."""

    low: float
    high: float
    name: str = ""
    ticks: dict[float, str] = field(default_factory=dict)  # position -> label

    @classmethod
    def from_limits(
        cls, low: float, high: float, name: str, max_ticks: int = 6, integer_ticks: bool = False
    ) -> Axis:
        """Return an axis with up to about `max_ticks` ticks at round numbers."""
        if not high > low:
            low, high = low - (abs(low) / 100 or 1), high + (abs(high) / 100 or 1)
        while True:
            step = max(round_up_step((high - low) / max_ticks), 1 if integer_ticks else 0)
            positions = np.arange(math.ceil(low / step - 1e-9), math.floor(high / step + 1e-9) + 1) * step
            labels = _format_tick_labels(positions, step)
            if max_ticks <= 3 or sum(map(len, labels)) <= MAX_TOTAL_LABEL_LENGTH:
                return cls(low, high, name, dict(zip(positions.tolist(), labels, strict=True)))
            max_ticks -= 1

    @classmethod
    def from_values(
        cls, values: ArrayLike, name: str, max_ticks: int = 6, integer_ticks: bool = False
    ) -> Axis:
        """Return an axis over the range of `values`, ignoring NaN, with a margin of 5% on each side."""
        array = np.asarray(values, float)
        low, high = float(np.nanmin(array)), float(np.nanmax(array))
        margin = (high - low) / 20
        return cls.from_limits(low - margin, high + margin, name, max_ticks, integer_ticks)

    @classmethod
    def from_integers(cls, values: range, name: str) -> Axis:
        """Return an axis with space for a bar at each of `values`, and at most 12 ticks."""
        stride = next(step for step in (1, 2, 5, 10, 20, 50, len(values)) if len(values) <= 12 * step)
        ticks: dict[float, str] = {value: str(value) for value in values if value % stride == 0}
        return cls(values[0] - 0.6, values[-1] + 0.6, name, ticks)

    @classmethod
    def from_labels(cls, labels: Sequence[str], name: str = "") -> Axis:
        """Return a categorical axis with `labels` at 0, 1, 2, ..., thinned if there are more than 25."""
        labels, common_affixes = strip_common_affixes(labels)
        stride = 1 if len(labels) <= 25 else math.ceil(len(labels) / 15)
        ticks: dict[float, str] = {index: labels[index] for index in range(0, len(labels), stride)}
        return cls(-0.5, len(labels) - 0.5, name or common_affixes, ticks)

    def normalize_values(self, values: ArrayLike) -> np.ndarray:
        """Return (values - low) / (high - low)."""
        return (np.asarray(values, float) - self.low) / (self.high - self.low)


def strip_common_affixes(labels: Sequence[str]) -> tuple[list[str], str]:
    """Return `labels` without their common leading and trailing words, and those words joined by an ellipsis.

    The labels are returned unchanged if none is longer than `MAX_LABEL_LENGTH`.
    """
    if len(set(labels)) < 2 or max(map(len, labels)) <= MAX_LABEL_LENGTH:
        return list(labels), ""
    token_lists = [re.findall(r"[^\W_]+|.", label) for label in labels]
    # Each label retains at least one token.
    prefix_length = _count_common_tokens(tokens[:-1] for tokens in token_lists)
    suffix_length = _count_common_tokens(tokens[:prefix_length:-1] for tokens in token_lists)
    first_tokens = token_lists[0]
    prefix = "".join(first_tokens[:prefix_length])
    suffix = "".join(first_tokens[len(first_tokens) - suffix_length :])
    affixes = f"{prefix}\N{HORIZONTAL ELLIPSIS}{suffix}" if prefix_length or suffix_length else ""
    stripped = [
        "".join(tokens[prefix_length : len(tokens) - suffix_length]).strip() for tokens in token_lists
    ]
    return stripped, affixes


def _count_common_tokens(token_lists: Iterable[list[str]]) -> int:
    """Return the length of the longest common prefix of `token_lists`."""
    return sum(1 for _ in takewhile(lambda tokens: len(set(tokens)) == 1, zip(*token_lists, strict=False)))


def round_up_step(min_step: float) -> float:
    """Return the smallest number of the form {1, 2, 5} * 10^n that is at least `min_step`."""
    power = 10.0 ** math.floor(math.log10(min_step))
    return next(power * mantissa for mantissa in (1, 2, 5, 10) if power * mantissa >= min_step * (1 - 1e-9))


def _format_tick_labels(positions: Iterable[float], step: float) -> list[str]:
    """Return labels for multiples of a round `step`, with enough digits to distinguish them."""
    positions = list(positions)
    step_exponent = math.floor(math.log10(step) + 1e-9)
    if -6 < step_exponent < 6:
        labels = [f"{position:z,.{max(-step_exponent, 0)}f}" for position in positions]
    else:
        digits = math.floor(math.log10(max([step, *map(abs, positions)]))) - step_exponent + 1
        labels = [f"{position:z.{digits}g}".replace("e+0", "e").replace("e+", "e") for position in positions]
    return [label.replace("-", MINUS) for label in labels]


def compute_arcsinh_ticks(low: float, high: float, cofactor: float) -> dict[float, str]:
    """Return labeled round values from `low` to `high` that are well apart on the scale arcsinh(x / `cofactor`)."""
    if low > cofactor:
        return compute_log_ticks(low, high)
    min_distance = (math.asinh(high / cofactor) - math.asinh(low / cofactor)) / 8
    largest_exponent = math.floor(math.log10(max(-low, high)))
    values = [0.0] if low <= 0 <= high else []
    # Powers of ten take precedence over their multiples.
    for mantissa, exponent, sign in product(
        (1, 3), range(largest_exponent, largest_exponent - 12, -1), (1, -1)
    ):
        value = sign * float(f"{mantissa}e{exponent}")
        distances = (abs(math.asinh(value / cofactor) - math.asinh(other / cofactor)) for other in values)
        if low <= value <= high and min(distances, default=math.inf) >= min_distance:
            values.append(value)
    if len(values) < 3:
        return Axis.from_limits(low, high, "", 4).ticks
    return {value: _format_tick_labels([value], abs(value) or 1)[0] for value in sorted(values)}


def compute_log_ticks(low: float, high: float) -> dict[float, str]:
    """Return labeled round values from `low` > 0 to `high`, about evenly spaced on a log scale."""
    decades = math.log10(high) - math.log10(low)
    if decades < 0.9:
        return Axis.from_limits(low, high, "").ticks
    mantissas = (1, 2, 5) if decades < 2.2 else (1, 3) if decades < 3.2 else (1,)
    stride = math.ceil(decades / 6)
    exponents = range(math.floor(math.log10(low) / stride) * stride, math.ceil(math.log10(high)) + 1, stride)
    values = [float(f"{mantissa}e{exponent}") for exponent in exponents for mantissa in mantissas]
    return {value: _format_tick_labels([value], value)[0] for value in values if low <= value <= high}
