"""Read an SPSS, Stata or SAS file as a `RawTable`."""

from pathlib import Path
from typing import Any

import pandas as pd
import pyreadstat

from mixcount.errors import MixcountError
from mixcount.io.cells import fold_text
from mixcount.io.objects import open_frame
from mixcount.io.ordinal_scales import sort_by_scale
from mixcount.io.table import RawTable

READERS_BY_SUFFIX: dict[str, Any] = {
    ".sav": pyreadstat.read_sav,
    ".zsav": pyreadstat.read_sav,
    ".por": pyreadstat.read_por,
    ".dta": pyreadstat.read_dta,
    ".sas7bdat": pyreadstat.read_sas7bdat,
    ".xpt": pyreadstat.read_xport,
}


def read_statistical_file(path: Path) -> RawTable:
    """Return all variables. pyreadstat reads declared missing codes as NaN."""
    try:
        frame, metadata = READERS_BY_SUFFIX[path.suffix.lower()](path)
        label_sets = metadata.value_labels or _read_sas_catalog(path)
    except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError, UnicodeError) as error:
        raise MixcountError(
            f"this {path.suffix} file cannot be opened ({error}); export it as CSV."
        ) from None
    for name, label_set in metadata.variable_to_label.items():
        if labels := label_sets.get(label_set):
            frame[name] = _apply_value_labels(frame[name], labels, metadata.variable_measure.get(name))
    return open_frame(frame)


def _read_sas_catalog(path: Path) -> dict[str, dict[Any, str]]:
    """Return the value labels by format name. SAS stores them in a separate file."""
    if path.suffix.lower() == ".sas7bdat":
        for catalog in (path.with_suffix(".sas7bcat"), path.with_name("formats.sas7bcat")):
            if catalog.exists():
                return pyreadstat.read_sas7bcat(catalog)[1].value_labels
    return {}


def _apply_value_labels(codes: pd.Series, labels: dict[Any, str], measure: str | None) -> pd.Series:
    """Return a categorical if every code has a label; else `codes`, as for a scale with labeled endpoints.

    It is ordered by code if `measure` is ordinal or scale, or if the labels are those of a known scale.
    """
    observed = sorted(codes.dropna().unique())
    if not observed or not all(code in labels for code in observed):
        return codes
    categories = list(dict.fromkeys(labels[code] for code in observed))
    scale = sort_by_scale(keys := [fold_text(name) for name in categories])
    is_ordered = measure in ("ordinal", "scale") or scale in (keys, keys[::-1])
    return codes.map(labels).astype(pd.CategoricalDtype(categories, is_ordered))
