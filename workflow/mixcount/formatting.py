"""Formatting of lists, counts, percentages and user-supplied text for messages."""

from collections.abc import Iterable


def format_list(items: Iterable[object], conjunction: str = "and") -> str:
    """Return one or more `items` as in "a, b and c"."""
    *leading, last = map(str, items)
    return f"{', '.join(leading)} {conjunction} {last}" if leading else last


def format_alternatives(values: list[int]) -> str:
    """Return sorted `values` as "3 to 7" if they are three or more consecutive integers, else as "1, 3 or 4"."""
    is_consecutive = len(values) > 2 and values[-1] - values[0] == len(values) - 1
    return f"{values[0]} to {values[-1]}" if is_consecutive else format_list(values, "or")


def format_count(number: int, noun: str) -> str:
    """Return `number` with `noun` in the singular or plural: "1 row", "2 rows"."""
    return f"{number:,} {noun}{'s' * (number != 1)}"


def format_subject_verb(subjects: list[str], stem: str) -> str:
    """Return `subjects` followed by the verb `stem` in agreement: "a gives", "a and b give"."""
    return f"{format_list(subjects)} {stem}{'s' * (len(subjects) == 1)}"


def format_percent(probability: float) -> str:
    """Return `probability` as an integer percentage, never rounded to 0% or 100%."""
    if probability > 0.99:
        return "over 99%"
    if probability < 0.01:
        return "under 1%"
    return f"{probability:.0%}"


def format_level(level: float) -> str:
    """Return a confidence level or a requested specificity as an unrounded percentage: "95%", "99.9%"."""
    return f"{100 * level:.10g}%"


def sanitize_text(text: str) -> str:
    """Return `text` with a space for each non-printable character, which terminals interpret and XML forbids."""
    return "".join(character if character.isprintable() else " " for character in text)


def align_columns(lines: list[list[str]]) -> list[list[str]]:
    """Return the cells of `lines`, each padded to the maximum width of its column."""
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    return [list(map(str.ljust, line, widths, strict=True)) for line in lines]
