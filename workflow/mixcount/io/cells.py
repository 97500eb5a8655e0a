"""Classify, normalize and format single cells. A cell is text, or a typed value from a workbook or Python."""

import re
import unicodedata
from collections.abc import Collection, Iterable
from typing import Any

import numpy as np

TYPE_SAMPLE_SIZE = 200  # cells from which a column's type is inferred
MAX_CATEGORY_COUNT = 50  # a text column with more distinct values is not categorical
MAX_QUOTED_LENGTH = 40  # characters
MISSING_SYMBOLS = {"", "-", "--", "---", ".", "?", "\N{EN DASH}", "\N{EM DASH}", "\\n"}
MISSING_WORDS = {"na", "n/a", "n.a.", "#n/a", "#na", "#nv", "<na>", "nan", "null", "none", "missing"}
MISSING_TOKENS = MISSING_SYMBOLS | MISSING_WORDS
BOOLEAN_LABELS = {"yes", "no", "y", "n", "true", "false", "t", "f"}

NONDETECT = re.compile(r"[<>≤≥]=?\s*[a-z.]+|n\.?d\.?|n/d|b\.?d\.?l?\.?|b?l?lo[dq]|not detected", re.I)
ACCOUNTING_NEGATIVE = re.compile(r"\(\d[\d.,]*\)|\d[\d.,]*-")
SIMPLE_NUMBER = re.compile(r"-?\d+\.?\d*")  # the fast path, which covers most numbers
INFINITE = re.compile(r"[+-]?inf(inity)?", re.I)
BIN = re.compile(r"(\d+\.?\d*) ?(?:-|\N{EN DASH}|to) ?<?(\d+\.?\d*)")
TIME_OF_DAY = re.compile(r"\d\d?:\d\d(:\d\d)?( ?[ap]m)?", re.I)
PLUS_GRADE = re.compile(r"[1-4]\+|\(?\++\)?|±|\+/?-")

DASHES_TO_HYPHEN = str.maketrans(dict.fromkeys("\N{MINUS SIGN}\N{EN DASH}\N{EM DASH}", "-"))
# NFKC normalization is unsuitable for numbers: it would convert 10² to 102.
HOMOGLYPHS_TO_ASCII = str.maketrans(
    dict.fromkeys("\N{MINUS SIGN}\N{EN DASH}\N{FULLWIDTH HYPHEN-MINUS}", "-")
    | dict.fromkeys("\N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}\N{THIN SPACE}", " ")
    | {"\N{FULLWIDTH FULL STOP}": ".", "\N{RIGHT SINGLE QUOTATION MARK}": "'"}
    | dict.fromkeys("≤⩽\N{FULLWIDTH LESS-THAN SIGN}", "<")
    | dict.fromkeys("≥⩾\N{FULLWIDTH GREATER-THAN SIGN}", ">")
)
SWAP_MARKS = str.maketrans(".,", ",.")

# A number with a decimal point. Optional: an inequality sign, thousands separators, a currency or percent symbol.
NUMBER = re.compile(
    r"""(?:(?P<inequality>[<>])=?\s*|±\s*)? (?P<sign>[+-]?) (?:(?P<prefix>[$€£¥])\s*)?
    (?P<digits>
        (?:(?:[1-9]\d{0,2}(?P<separator>[,' ])\d{3}(?:(?P=separator)\d{3})*|\d+)(?:\.\d*)?|\.\d+)
        (?:[eE][+-]?\d+)?
    )
    (?:\s*(?P<suffix>[%$€£¥]))?""",
    re.VERBOSE,
)


def format_cell(cell: Any) -> str:
    """Return the cell as stripped text. An integer-valued float has no decimals: 3.0 is "3"."""
    return str(int(cell)) if isinstance(cell, float) and cell.is_integer() else str(cell).strip()


def normalize_text(text: str) -> str:
    """Return `text` in Unicode NFC, with each run of whitespace collapsed to one space."""
    return " ".join(unicodedata.normalize("NFC", text).split())


def fold_text(text: str) -> str:
    """Return a comparison key that ignores case, spacing, Unicode form, dash type and a trailing period."""
    normalized = normalize_text(unicodedata.normalize("NFKC", text))
    return normalized.translate(DASHES_TO_HYPHEN).casefold().removesuffix(".")


def sample_cells(cells: np.ndarray) -> list[Any]:
    """Return up to TYPE_SAMPLE_SIZE non-missing cells, evenly spaced over the column (rows,)."""
    is_float = cells.dtype.kind == "f"
    rows = np.flatnonzero(~np.isnan(cells) if is_float else (cells != "") & (cells != "NA"))
    sample = cells[rows[:: len(rows) // TYPE_SAMPLE_SIZE + 1]].tolist()
    return sample if is_float else [cell for cell in sample if not is_missing(cell)]


def match_number(text: str, mark: str) -> re.Match[str] | None:
    """Return the match of NUMBER if `text` is a number with the decimal mark `mark`, else None."""
    text = text.strip() if text.isascii() else text.strip().translate(HOMOGLYPHS_TO_ASCII)
    return NUMBER.fullmatch(text if mark == "." else text.translate(SWAP_MARKS))


def is_number(cell: Any) -> bool:
    """Return whether the cell is a number under either decimal mark."""
    text = str(cell)
    return bool(SIMPLE_NUMBER.fullmatch(text) or match_number(text, ".") or match_number(text, ","))


def is_missing(cell: Any) -> bool:
    """Return whether the cell is empty or a missing-value token. `Na` (sodium) is not one."""
    text = str(cell).strip()
    return text.lower() in MISSING_TOKENS and text != "Na"


def find_missing_labels(texts: Collection[str]) -> set[str]:
    """Return those of a categorical column's distinct `texts` that denote a missing value.

    `none` is a level unless the other labels are boolean. `-` is a level if `+` is one.
    """
    missing = {text for text in texts if is_missing(text)}
    keys = {fold_text(text) for text in texts if text not in missing}
    level_keys = set() if keys <= BOOLEAN_LABELS else {"none"}
    if any(map(PLUS_GRADE.fullmatch, keys)):
        level_keys |= {"-", "--", "---"}
    return {text for text in missing if fold_text(text) not in level_keys}


def is_measurement(cell: Any) -> bool:
    """Return whether the cell is a number, or a numeric entry that cannot be fitted, such as `ND` or `inf`."""
    text = str(cell).strip()
    return is_number(text) or any(
        pattern.fullmatch(text) for pattern in (NONDETECT, INFINITE, ACCOUNTING_NEGATIVE)
    )


def is_numeric(cells: Iterable[Any]) -> bool:
    """Return whether at least half of the non-missing cells are measurements, and one is a number.

    A minority of text makes a column an invalid numeric column, not a categorical one.
    """
    texts = list(map(str, cells))
    if texts and all(map(SIMPLE_NUMBER.fullmatch, texts)):
        return True
    observed = [text for text in texts if not is_missing(text)]
    return 2 * sum(map(is_measurement, observed)) >= len(observed) and any(map(is_number, observed))


def quote_cell(cell: Any) -> str:
    """Return the cell quoted for a message, truncated to MAX_QUOTED_LENGTH characters."""
    text = format_cell(cell)
    return repr(text if len(text) <= MAX_QUOTED_LENGTH else text[: MAX_QUOTED_LENGTH - 3] + "...")


def quote_cells(cells: Iterable[Any], max_count: int = 12) -> str:
    """Return the first `max_count` cells, quoted and comma-separated, and the number of the others."""
    quoted = [quote_cell(cell) for cell in cells]
    remainder = f" and {len(quoted) - max_count} more" if len(quoted) > max_count else ""
    return ", ".join(quoted[:max_count]) + remainder
