"""The statistics that spreadsheets' summary rows contain: their names, and a test of whether a value equals one."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from decimal import Decimal

import numpy as np

from mixcount.io.cells import format_cell

MIN_SUM_TERM_COUNT = 10  # with fewer terms, one value too often equals the sum of the others by chance
MIN_SUM_TO_MAX_RATIO = 2.5  # above 2, since each value of a doubling series is the sum of those before it
SIGNIFICANT_P_VALUE = 0.05  # sufficient if a label or a blank row also indicates a summary
CONCLUSIVE_P_VALUE = 1e-5  # sufficient with no other evidence

Statistic = Callable[[np.ndarray], list[float]]  # returns one result for each common definition


def compute_standard_deviations(values: np.ndarray) -> list[float]:
    """Return the sample and the population standard deviation."""
    return [values.std(ddof=1), values.std()]


SUM_NAMES = r"(grand |sub-?)?tota(ls?|al|les?)|sum(me|a)?|somme|gesamt(ergebnis)?|ergebnis|合计|合計|总计"
MEAN_NAMES = r"mean|average|avg|mittelwert|durchschnitt|moyenne|promedio|平均值?"
# These never label an observation, whereas Max, SE or N may be a person, a region or an element.
UNAMBIGUOUS_NAMES = rf"{SUM_NAMES}|{MEAN_NAMES}|median|std?\.? ?dev\w*|standard (deviation|error)"
STATISTICS: dict[str, Statistic] = {
    SUM_NAMES: lambda x: [x.sum()],
    MEAN_NAMES: lambda x: [x.mean()],
    r"median|50%": lambda x: [float(np.median(x))],
    r"s\.?d|std|std?\.? ?dev\w*|standard deviation": compute_standard_deviations,
    r"s\.?e\.?m?|standard error": lambda x: [sd / len(x) ** 0.5 for sd in compute_standard_deviations(x)],
    r"var|(sample )?variance": lambda x: [sd**2 for sd in compute_standard_deviations(x)],
    r"%? ?(cv|rsd) ?%?": lambda x: [
        scale * sd / x.mean() for sd in compute_standard_deviations(x) for scale in (1, 100)
    ],
    r"min(imum)?": lambda x: [x.min()],
    r"max(imum)?": lambda x: [x.max()],
    r"range": lambda x: [np.ptp(x)],
    r"n|count": lambda x: [len(x)],
    r"q1|q3|25%|75%": lambda x: np.quantile(x, [0.25, 0.75]).tolist(),
}
SUM = STATISTICS[SUM_NAMES]
MEAN = STATISTICS[MEAN_NAMES]
LABEL_SUFFIX = r"\.?\s*(\(.*\))?\s*[:=]?"
STATISTICS_BY_PATTERN = {
    re.compile(f"({names}){LABEL_SUFFIX}", re.I): statistic for names, statistic in STATISTICS.items()
}
UNAMBIGUOUS_LABEL = re.compile(f"({UNAMBIGUOUS_NAMES}){LABEL_SUFFIX}", re.I)
UNAMBIGUOUS_WORD = re.compile(rf"(?<![a-z])({UNAMBIGUOUS_NAMES})(?![a-z])", re.I)


@dataclass(frozen=True)
class StatisticLabel:
    """A cell that names a statistic."""

    text: str
    is_unique: bool  # a label that repeats in its column may be a category, as in "total" and "dissolved"
    statistic: Statistic
    # False for a longer text such as "Total nitrogen", and for a cell in an annotation column.
    is_row_label: bool

    @property
    def is_conclusive(self) -> bool:
        """Whether the label alone identifies a summary row."""
        return self.is_unique and self.is_row_label and bool(UNAMBIGUOUS_LABEL.fullmatch(self.text))


def find_statistic(text: str) -> Statistic | None:
    """Return the statistic that `text` names, or whose unambiguous name it contains, if any."""
    match = UNAMBIGUOUS_WORD.search(text)
    name = match[0] if match else text
    return next(
        (statistic for pattern, statistic in STATISTICS_BY_PATTERN.items() if pattern.fullmatch(name)), None
    )


def parse_statistic_label(text: str, is_unique: bool) -> StatisticLabel | None:
    """Return the label with this `text`, or None if it names no statistic."""
    if (statistic := find_statistic(text)) is None:
        return None
    is_row_label = any(pattern.fullmatch(text) for pattern in STATISTICS_BY_PATTERN)
    return StatisticLabel(text, is_unique, statistic, is_row_label)


def compute_match_p_value(value: float, data: np.ndarray, statistic: Statistic) -> float:
    """Return a rough probability that an observation matches `statistic(data)` as closely as `value` does.

    A match is equality to the last printed digit of `value`; without one, the result is inf. The probability is
    tolerance / sd(data), at most 1. For a sum it is 0 if `value` is far above all data, else SIGNIFICANT_P_VALUE.
    """
    if len(data) < 2:
        return np.inf
    resolution = 10.0 ** min(int(Decimal(format_cell(float(value))).as_tuple().exponent), 0)
    is_sum = statistic is SUM
    # A sum's terms are rounded too.
    tolerance = max(0.6 * resolution, abs(value) * (1e-4 if is_sum else 1e-12))
    if not any(abs(value - result) <= tolerance for result in statistic(data)):
        return np.inf
    if is_sum:
        has_enough_terms = np.count_nonzero(data) >= MIN_SUM_TERM_COUNT
        is_conclusive = has_enough_terms and abs(value) > MIN_SUM_TO_MAX_RATIO * np.abs(data).max()
        return 0.0 if is_conclusive else SIGNIFICANT_P_VALUE
    return min(tolerance / data.std(), 1.0)
