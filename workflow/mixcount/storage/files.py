"""Atomic writes, safe file names, and CSV output with spreadsheet formulas escaped."""

import csv
import hashlib
import pickle
import re
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import repeat
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any

if TYPE_CHECKING:
    import numpy as np
    import pandas as pd

    type TableChunks = list[dict[str, np.ndarray]] | TableSpool

# Lower case only, since some file systems are case-insensitive. "--" is reserved for digests.
SAFE_NAME_PATTERN = re.compile(r"(?!.*--)[a-z0-9][a-z0-9_-]{0,63}")
# The positions at which a spreadsheet may parse a formula. If its separator is a semicolon or a tab, it splits a
# field there and at line breaks, despite quoting. U+FF1D, U+FF0B, U+FF0D and U+FF20 are full-width = + - @.
FORMULA_START_PATTERN = re.compile(
    r'\A(?=[\t\r])|(?:\A|(?<=[;\t\r\n]))(?=[\s"]*[=+@\-\uff1d\uff0b\uff0d\uff20])'
)
SIGNED_NUMBER_PATTERN = re.compile(r"[+-]\d+\.?\d*")
CSV_CHUNK_ROW_COUNT = 50_000
_MIN_ROWS_TO_MEMOIZE = 100


@contextmanager
def name_path_in_errors(path: Path) -> Iterator[None]:
    """Make `path` the filename of an `OSError` that has none, as a write to a full disk raises."""
    try:
        yield
    except OSError as error:
        if error.errno and error.filename is None:
            error.filename = str(path)
        raise


@contextmanager
def write_atomically(path: Path | str) -> Iterator[Path]:
    """Yield a temporary path with the same suffix, which replaces `path` unless the block raises."""
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary = path.with_name(f".tmp-{uuid.uuid4().hex[:12]}{path.suffix}")
    try:
        with name_path_in_errors(path):
            yield temporary
            temporary.replace(path)
    finally:
        temporary.unlink(missing_ok=True)


def write_text(text: str, path: Path | str) -> None:
    """Write UTF-8 text atomically."""
    with write_atomically(path) as temporary:
        temporary.write_text(text, encoding="utf-8")


def write_csv(frame: pd.DataFrame, path: Path | str) -> None:
    """Write a data frame without its index, as `write_csv_chunks` does."""
    cells = frame.astype(object).where(frame.notna(), None)
    write_csv_chunks([{str(name): column.to_numpy() for name, column in cells.items()}], path)


class TableSpool:
    """A list of table chunks that is buffered in a temporary file instead of in memory."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file, self._chunk_count = file, 0
        self.headers: dict[tuple[str, ...], None] = {}  # the distinct sequences of column names, in order

    def append(self, chunk: dict[str, np.ndarray]) -> None:
        pickle.dump(chunk, self._file)
        self._chunk_count += 1
        self.headers[tuple(chunk)] = None

    def __len__(self) -> int:
        return self._chunk_count

    def __iter__(self) -> Iterator[dict[str, np.ndarray]]:
        self._file.seek(0)
        return (pickle.load(self._file) for _ in range(self._chunk_count))


def write_csv_chunks(chunks: TableChunks, path: Path | str) -> None:
    """Concatenate the rows of `chunks` and write them atomically as a CSV file."""
    with write_atomically(path) as temporary, temporary.open("w", encoding="utf-8", newline="") as file:
        print_csv_chunks(chunks, file)


def print_csv_chunks(chunks: TableChunks, file: IO[str], line_terminator: str = "\r\n") -> None:
    """Write `chunks` as one CSV table, with formulas escaped. A column that a chunk lacks is blank in its rows."""
    names = _merge_column_names(chunks.headers if isinstance(chunks, TableSpool) else map(tuple, chunks))
    writer = csv.writer(file, lineterminator=line_terminator)
    writer.writerow(map(escape_csv_formula, names))
    for chunk in chunks:
        row_count = max(map(len, chunk.values()), default=0)
        for start in range(0, row_count, CSV_CHUNK_ROW_COUNT):
            rows = slice(start, start + CSV_CHUNK_ROW_COUNT)
            cells = [_format_cells(chunk[name][rows]) if name in chunk else repeat("") for name in names]
            writer.writerows(zip(*cells, strict=False))


def _merge_column_names(headers: Iterable[tuple[str, ...]]) -> list[str]:
    """Return the union of the column names in `headers`. A new name is inserted after its predecessor in its header."""
    names: list[str] = []
    for header in headers:
        for predecessor, name in zip((None, *header), header, strict=False):
            if name not in names:
                names.insert(0 if predecessor is None else names.index(predecessor) + 1, name)
    return names


def _format_cells(column: np.ndarray) -> list[Any]:
    """Return the cells of `column` for `csv.writer`. Each unique string or repeated float is formatted once."""
    cells = column.tolist()
    if column.dtype.kind in "iub" or (column.dtype.kind == "f" and len(cells) < _MIN_ROWS_TO_MEMOIZE):
        return cells
    if column.dtype.kind != "f":
        formatted = {cell: escape_csv_formula(cell) for cell in set(cells) if isinstance(cell, str)}
    elif len(unique_cells := set(cells)) < len(cells) / 2:
        formatted = {cell: repr(cell) for cell in unique_cells if cell is not None}
    else:
        return cells
    return list(map(formatted.get, cells, cells, strict=True))


def escape_csv_formula(cell: Any) -> Any:
    """Return `cell` with an apostrophe before any text that a spreadsheet would evaluate as a formula."""
    if isinstance(cell, str) and not SIGNED_NUMBER_PATTERN.fullmatch(cell):
        return FORMULA_START_PATTERN.sub("'", cell)
    return cell


def make_safe_filename(text: str) -> str:
    """Return `text` if it matches `SAFE_NAME_PATTERN`, and otherwise a slug of it followed by its digest."""
    if SAFE_NAME_PATTERN.fullmatch(text):
        return text
    slug = re.sub(r"[^A-Za-z0-9]+", "_", text).strip("_")[:48] or "name"
    digest = hashlib.sha256(text.encode(errors="surrogatepass")).hexdigest()
    return f"{slug}--{digest[:10]}"
