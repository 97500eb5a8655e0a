"""Encode a text column or a declared categorical as category codes."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from mixcount.io.cells import (
    find_missing_labels,
    fold_text,
    format_cell,
    is_missing,
    quote_cell,
    quote_cells,
)
from mixcount.io.ordinal_scales import sort_by_scale
from mixcount.io.table import Column


class LabelEncoding(NamedTuple):
    """The categories of a column."""

    codes: list[float]  # for each distinct text, its index in `labels`; NaN if it is missing
    labels: tuple[str, ...]
    is_ordered: bool


def encode_labels(column: Column, texts: list[str]) -> LabelEncoding:
    """Return the encoding of a column's distinct `texts`.

    Declared categories are preserved. Other labels that differ only in spelling, as by case, are merged.
    """
    if column.categories:
        labels = tuple(text for text in column.categories if text and text in texts)
        codes = [labels.index(text) if text in labels else np.nan for text in texts]
        return LabelEncoding(codes, labels, not column.is_nominal)
    missing_texts = find_missing_labels(texts)
    labels_by_key = {
        fold_text(text): text for text in sorted(texts, reverse=True) if text not in missing_texts
    }
    scale = sort_by_scale(labels_by_key)
    keys = scale or sorted(labels_by_key)
    codes = [np.nan if text in missing_texts else keys.index(fold_text(text)) for text in texts]
    return LabelEncoding(codes, tuple(labels_by_key[key] for key in keys), bool(scale))


def describe_missing_labels(columns: Iterable[tuple[Column, np.ndarray]]) -> list[str]:
    """Return a note on cells such as `NA` that were read as missing, since they could also name a category.

    Each column of categories is paired with the mask or indices of its missing rows.
    """
    texts_by_name = {
        column.name: [text for cell in column.cells[mask] if cell == cell and (text := format_cell(cell))]
        for column, mask in columns
    }
    names = [name for name, texts in texts_by_name.items() if any(map(is_missing, texts))]
    texts = [text for name in names for text in texts_by_name[name] if is_missing(text)]
    if not texts:
        return []
    return [
        f"Read {len(texts):,} cell(s) with {' or '.join(map(quote_cell, sorted(set(texts))))} in column(s) "
        f"{quote_cells(names, 4)} as missing; if that is a category, rename it."
    ]
