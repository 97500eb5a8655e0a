"""Decode a text file, detect its delimiter, and split it into rows of cells."""

import csv
import io
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from statistics import mode

from mixcount.errors import MixcountError
from mixcount.io.cells import is_number, quote_cell
from mixcount.io.options import DataOptions
from mixcount.io.row_predicates import COMMENT_PREFIXES, is_comment
from mixcount.io.table import MAX_ROWS, Row, RowSource, check_row_count

SAMPLE_LINE_COUNT = 500  # lines from which the delimiter is detected
SAMPLE_LINE_LENGTH = 2000  # characters of each
MAX_TITLE_LINES = 4
NO_DELIMITER = "\x1f"  # absent from text files, so that each line is one cell


def read_text(contents: bytes, options: DataOptions) -> RowSource:
    """Return the rows of a text file with these `contents`."""
    decoded = contents.decode() if contents.isascii() else _decode_text(contents)
    if "\0" in decoded:
        raise MixcountError("this is not a text file; save it as CSV (UTF-8) or xlsx.")
    text = decoded.encode()
    del decoded, contents
    if b"\r" in text:  # Windows programs that translate line endings twice write \r\r\n
        text = text.replace(b"\r\r\n", b"\n").replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    if (line_count := text.count(b"\n")) > 1.01 * MAX_ROWS:  # fail early; the exact count is checked later
        check_row_count(line_count)
    lines = io.TextIOWrapper(io.BytesIO(text), encoding="utf-8")
    head = list(islice(lines, SAMPLE_LINE_COUNT))
    nonblank = [line[:SAMPLE_LINE_LENGTH].strip("\n") for line in head if line.strip()]
    sample = [line for line in nonblank if not is_comment([line])]
    if len(sample) <= MAX_TITLE_LINES:  # then lines such as #A1,50.6 are data, not comments
        sample = [line for line in nonblank if not line.startswith(COMMENT_PREFIXES)]
    delimiter = _detect_delimiter(sample, options)
    if delimiter == "\t" and _has_mixed_whitespace(sample):
        delimiter = " "
    quoted_count = sum(line[0] == '"' and line.count('"') <= 2 * line.count(delimiter) for line in sample)
    has_quoted_row_names = 2 * quoted_count > len(sample)
    return RowSource(_iterate_rows(chain(head, lines), delimiter), delimiter, text, has_quoted_row_names)


def _decode_text(contents: bytes) -> str:
    """Return `contents` decoded by their byte-order mark, or else in the first encoding in which they are valid."""
    from bs4.dammit import UnicodeDammit  # slow to import

    return UnicodeDammit(contents, user_encodings=["utf-8", "windows-1252"]).unicode_markup or ""


def _iterate_rows(lines: Iterable[str], delimiter: str) -> Iterator[Row]:
    """Yield each row with the number of its first line."""
    if delimiter == " ":
        lines = (line.replace("\t", " ").strip() for line in lines)
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    line_number = 1
    try:
        for cells in reader:
            if reader.line_num > line_number:
                _check_quotes(cells, line_number, delimiter)
            yield line_number, cells
            line_number = reader.line_num + 1
    except csv.Error as error:
        raise MixcountError(
            f"line {line_number}: {error}; look for a quotation mark that is not closed."
        ) from None


def _check_quotes(cells: list[str], line_number: int, delimiter: str) -> None:
    """Raise if a multiline cell contains data rows, as it does after an unmatched quotation mark."""
    for cell in cells:
        parts = cell.replace("\n", delimiter).split(delimiter)
        is_ditto_mark = not parts[0] and delimiter in cell
        contains_rows = cell.count(delimiter) >= len(cells) - 1 and any(map(is_number, parts))
        if "\n" in cell and (is_ditto_mark or contains_rows):
            raise MixcountError(
                f"line {line_number}: a quotation mark is not closed, so the rows below it are read as one cell; "
                "close it or, if it means ditto, write the value out."
            )


def _split_line(line: str, delimiter: str) -> list[str]:
    line = line.replace("\t", " ").strip() if delimiter == " " else line
    return next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])


def _detect_delimiter(lines: list[str], options: DataOptions) -> str:
    """Return the first delimiter that separates a number from other cells on enough of the lines with digits."""
    digit_lines = [line for line in lines if any(map(str.isdigit, line))]
    number_lines = [line for line in digit_lines if is_number(line.strip().strip('"'))]
    if 2 * len(number_lines) > len(digit_lines):
        return _resolve_ambiguous_delimiter(lines, number_lines, options)
    line_counts = {
        delimiter: sum(_is_number_delimited(line, delimiter) for line in digit_lines)
        for delimiter in "\t;|, "
    }
    if 2 * max(line_counts[delimiter] for delimiter in "\t;|,") < len(lines):  # possibly a table of text
        for delimiter in "\t;|":
            if 3 * sum(len(_split_line(line, delimiter)) > 1 for line in lines) > 2 * len(lines):
                return delimiter
    for delimiter in "\t;|":
        if 3 * line_counts[delimiter] > max(line_counts.values()) and not _has_comma_header(lines, delimiter):
            return delimiter
    # In "1,5 2,5" the commas are decimal marks. In "Sample 1,5" the comma is a delimiter, as in its header.
    are_commas_decimal = all(
        is_number(cell) for line in digit_lines for cell in _split_line(line, " ") if "," in cell
    )
    fallback = " " if 2 * line_counts[" "] > len(digit_lines) else NO_DELIMITER
    if line_counts[" "] and are_commas_decimal and "," not in lines[0]:
        return fallback
    return "," if any("," in line for line in lines) else fallback


def _has_mixed_whitespace(lines: list[str]) -> bool:
    """Return whether runs of tabs and spaces split the table into rows of equal width, and single tabs do not."""
    rows = [_split_line(line, " ") for line in lines]
    numeric_indices = [index for index, cells in enumerate(rows) if any(map(is_number, cells))]
    if not numeric_indices:
        return False
    width = mode(len(rows[index]) for index in numeric_indices)
    start = next(index for index in numeric_indices if len(rows[index]) == width)
    if any(len(cells) != width for cells in rows[start:]):
        return False
    has_header = start > 0 and len(rows[start - 1]) == width
    if start > 0 and not has_header and "\t" in lines[start - 1].strip():
        return False  # a tab-delimited header, with spaces in its names or empty cells below it
    tab_rows = [_split_line(line, "\t") for line in lines[start - has_header :]]
    # A space inside a label or a grouped number, as in 1 234, is not a delimiter.
    has_joined_numbers = any(
        not is_number(cell) and len(parts := cell.split()) > 1 and all(map(is_number, parts))
        for cells in tab_rows
        for cell in cells
    )
    return has_joined_numbers or len({len(cells) for cells in tab_rows}) > 1


def _has_comma_header(lines: list[str], delimiter: str) -> bool:
    """Return whether the header lacks `delimiter`, and has as many comma-separated cells as the first data row."""
    start = next(index for index, line in enumerate(lines) if _is_number_delimited(line, delimiter))
    header = lines[max(start - 1, 0)]
    header_width, row_width = (len(_split_line(line, ",")) for line in (header, lines[start]))
    return delimiter not in header and 1 < header_width == row_width


def _is_number_delimited(line: str, delimiter: str) -> bool:
    """Return whether `delimiter` splits `line` into several cells, of which at least one is a number."""
    cells = _split_line(line, delimiter) if delimiter in line else []
    return len(cells) > 1 and any(map(is_number, cells))


def _resolve_ambiguous_delimiter(lines: list[str], number_lines: list[str], options: DataOptions) -> str:
    """Return the delimiter of `number_lines` such as 1,5 or 150 200, which may be one number or several.

    The header's width and `options` decide. Raises MixcountError if they do not.
    """
    start = lines.index(number_lines[0])
    if any("\t" in line for line in number_lines):
        return "\t"
    for delimiter in ", ":
        widths = Counter(len(_split_line(line.lstrip("<>=≤≥ "), delimiter)) for line in number_lines)
        if max(widths) == 1 or delimiter == options.decimal:
            continue
        header_width = len(_split_line(lines[start - 1], delimiter)) if start else 0
        is_ragged = len(widths) > 1
        if header_width == 1 or (is_ragged and (delimiter == " " or not header_width)):
            continue
        if delimiter == "," and not options.decimal:
            if not header_width and any(",0" in line and not line.endswith(",0") for line in number_lines):
                continue  # digits with a leading zero, as in 1,028, are not a separate integer
            if is_ragged or not (header_width or options.column):
                example = next(line for line in number_lines if "," in line)
                raise MixcountError(
                    f"{quote_cell(example)} may be one number or two columns; "
                    "give --decimal , for one number, or --decimal . for two columns."
                )
        return delimiter
    return NO_DELIMITER
