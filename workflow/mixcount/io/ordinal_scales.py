"""The labels of common English ordinal scales, in ascending order."""

from collections.abc import Iterable


def _build_bipolar_scale(negative: str, positive: str) -> str:
    """Return the comma-separated labels of a Likert scale from `negative` to `positive`."""
    intensifiers = ["completely", "totally", "extremely", "strongly", "very", "", "mostly", "moderately"]
    intensifiers += ["fairly", "somewhat", "slightly"]
    neutral_labels = [
        f"neither {first} nor {second}" for first, second in ((negative, positive), (positive, negative))
    ]
    neutral_labels += ["neither", "neutral", "undecided"]
    negative_labels = [f"{intensifier} {negative}".strip() for intensifier in intensifiers]
    positive_labels = [f"{intensifier} {positive}".strip() for intensifier in reversed(intensifiers)]
    return ", ".join([*negative_labels, *neutral_labels, *positive_labels])


_SCALES = [
    scale.split(", ")
    for scale in (
        _build_bipolar_scale("disagree", "agree"),
        _build_bipolar_scale("dissatisfied", "satisfied"),
        _build_bipolar_scale("unsatisfied", "satisfied"),
        _build_bipolar_scale("unlikely", "likely"),
        _build_bipolar_scale("unimportant", "important"),
        _build_bipolar_scale("unhappy", "happy"),
        _build_bipolar_scale("negative", "positive"),
        "never, almost never, very rarely, rarely, seldom, occasionally, sometimes, fairly often, often, "
        "frequently, usually, very often, most of the time, almost always, always",
        "never, yearly, monthly, weekly, daily",
        "not at all, several days, more than half the days, nearly every day",
        "not at all, a little, a little bit, slightly, somewhat, moderately, quite a bit, a lot, very, "
        "very much, extremely",
        "very poor, very bad, poor, bad, fair, average, good, very good, excellent",
        "none, very low, low, medium, moderate, high, very high",
        "none, absent, minimal, mild, moderate, severe, very severe, extreme",
        "very small, small, medium, large, very large",
        "---, --, -, 0, neg, negative, trace, +/-, +-, ±, (+), +, 1+, ++, 2+, +++, 3+, ++++, 4+",
    )
]


def sort_by_scale(labels: Iterable[str]) -> list[str]:
    """Return the lowercase `labels` in ascending order, or [] unless one known scale contains them all."""
    label_set = set(labels)
    scale = next((scale for scale in _SCALES if label_set.issubset(scale)), [])
    return [label for label in scale if label in label_set]
