"""The contents of summary.json and summary.csv."""

from typing import Any

import numpy as np
from pydantic_core import to_json

from mixcount.report.views import DatasetView, FitView
from mixcount.storage.migrations import FORMAT

FIT_FIELDS = ("backend", "status", "counts", "k", "k_mean")
DIAGNOSTIC_FIELDS = ("converged", "ess", "rhat", "mcse", "divergences")


def format_summary_json(views: list[DatasetView]) -> str:
    """Return the text of summary.json. It is strict JSON: NaN and infinity are written as null."""
    datasets = {
        view.dataset.name: {
            "n": view.dataset.n,
            "verdict": view.verdict,
            "fits": {label: fit.record for label, fit in view.fits.items()},
        }
        for view in views
    }
    summary = {"format": FORMAT, "datasets": datasets}
    return to_json(summary, indent=2, inf_nan_mode="null").decode() + "\n"


def build_summary_columns(views: list[DatasetView]) -> dict[str, np.ndarray]:
    """Return the columns of summary.csv, which has one row per fit."""
    rows = [_build_row(view, fit) for view in views for fit in view.fits.values()]
    # With the object dtype, a missing value does not convert an integer column to floats.
    return {name: np.array([row[name] for row in rows], object) for name in (rows[0] if rows else ())}


def _build_row(view: DatasetView, fit: FitView) -> dict[str, Any]:
    record = fit.record
    return {
        "dataset": view.dataset.name,
        "n": view.dataset.n,
        "label": fit.label,
        **{name: getattr(record, name) for name in FIT_FIELDS},
        "k_probability": (record.k_posterior or {}).get(record.k or 0),
        "k_set": _format_k_values(record.k_set or []),
        "k_tied": _format_k_values(record.k_tied),
        **{name: _replace_nan_with_none(record.diagnostics[name]) for name in DIAGNOSTIC_FIELDS},
        "treated_as_exact": record.treated_as_exact,
        "seconds": record.seconds,
        "seed": record.seed,
        "reason": record.reason,
        "verdict_k": view.verdict.k,
        "verdict_plausible": _format_k_values(view.verdict.plausible),
    }


def _replace_nan_with_none(value: Any) -> Any:
    return value if value == value else None


def _format_k_values(k_values: list[int]) -> str:
    """Return `k_values` separated by spaces, since a spreadsheet would parse the range "3-7" as a date."""
    return " ".join(map(str, k_values))
