"""The format number of stored results, and the migrations from every earlier format.

A reader decodes a file to a document (nested dicts, lists and arrays) and passes it through `migrate`, so no
other module knows an earlier format. A migration never modifies its input or a file.

To change a released format, increment `FORMAT`, add a function to `_MIGRATIONS`, and add results of the old format
to tests/stored. Format 1 has two variants: version 0.2.0 extended that of 0.1.0 and kept its number.
"""

import json
from collections.abc import Callable
from typing import Any, Literal

FORMAT = 2

type Document = dict[str, Any]
type DocumentKind = Literal[
    "summary",  # summary.json
    "verdict_record",  # verdict.json
    "verdict",  # within those two
    "groups",  # groups.npz
    "record",  # record.json, and within summary.json and verdict.json
    "details",  # details.json
    "draws",  # draws.nc
    "mixtures",  # mixtures.npz
    "groupings",  # groupings.npz
    "mixture_settings",  # the JSON of `Mixture.to_arrays`, within those two
    "description",  # datasets/NAME.json
    "dataset",  # datasets/NAME.npz
]

# By kind of document, {path in format 1: key in format 2}. A path is keys joined by dots, where `*` matches any
# key or index and `**` any number of levels. They are applied in order, after the rest of the migration.
RENAMED_IN_FORMAT_2: dict[DocumentKind, dict[str, str]] = {
    "details": {
        "distinct": "nonlocal_posterior",
        "distinctness": "nonlocal_mean_weights",
        "distinct_errors": "nonlocal_relative_errors",
        "fewest_groups": "separated_group_counts",
        "set_aside": "degenerate_scores",
        "counting.readings.*.words": "display_name",
        "counting.readings.*.plain": "is_base_model",
        "counting.readings.*.strays": "outliers",
        "counting.readings.*.stray_rows": "outlier_row_count",
        "counting.readings.*.set_aside": "unassigned_count",
        "counting.readings.*.piles": "point_masses",
        "counting.readings": "selected_models",
        "counting.groups": "counts_groups",
        "counting": "selection_summary",
        "mixture.components.*.*.described": "parameters",
        "mixture.components.*.*.centre": "center",
        "mixture.checks.*.shares": "empirical_cdf",
        "mixture.checks.*.gaps": "cdf_differences",
    },
    "description": {"account": "input_summary"},
    "dataset": {
        "kept": "input_indices",
        "left_out": "skipped_line_counts",
        "piles": "point_masses",
        "read_with": "reader_options",
        "stated_limits": "has_explicit_limits",
    },
    "mixture_settings": {"distribution.**.sharpest": "max_concentrations"},
}

# The names that version 0.1.0 wrote in the output directory. There, any other name is a user's file.
OUTPUT_NAMES_0_1 = ("report.html", "summary.json", "summary.csv", "figures", "fits", "datasets")


class NewerFormatError(Exception):
    """The document's format, which is the only argument, is above `FORMAT`."""


def migrate(kind: DocumentKind, document: Document) -> Document:
    """Return `document` in the current format. One with no `format` key has format 1."""
    stored_format = int(document.get("format", 1))
    if stored_format > FORMAT:
        raise NewerFormatError(stored_format)
    for source_format in range(stored_format, FORMAT):
        document = _MIGRATIONS[source_format](kind, document)
    return document | {"format": FORMAT}


def is_summary_of_version_0_1(summary: Document) -> bool:
    """Return whether version 0.1.0 wrote this summary.json, which has not been migrated."""
    verdicts = [entry["verdict"] for entry in summary["datasets"].values()]
    return summary["format"] == 1 and not any("headline" in verdict for verdict in verdicts)


def rename_key(node: Any, path: list[str], new_key: str) -> Any:
    """Return a copy of `node` in which every key at `path` is `new_key`. See `RENAMED_IN_FORMAT_2`."""
    first, *rest = path
    if first == "**":
        return rename_key(rename_key(node, rest, new_key), ["*", *path], new_key)
    if isinstance(node, list):
        return [rename_key(item, rest, new_key) for item in node] if first == "*" else node
    if not isinstance(node, dict):
        return node
    if not rest:
        return {new_key if key == first else key: value for key, value in node.items()}
    return {
        key: rename_key(value, rest, new_key) if first in ("*", key) else value for key, value in node.items()
    }


def _migrate_1_to_2(kind: DocumentKind, document: Document) -> Document:
    if convert := _CONVERTERS_1_TO_2.get(kind):
        document = convert(document)
    for path, new_key in RENAMED_IN_FORMAT_2.get(kind, {}).items():
        document = rename_key(document, path.split("."), new_key)
    return document


def _convert_summary(summary: Document) -> Document:
    datasets = {
        name: entry
        | {
            "verdict": _migrate_1_to_2("verdict", entry["verdict"]),
            "fits": {label: _migrate_1_to_2("record", record) for label, record in entry["fits"].items()},
        }
        for name, entry in summary["datasets"].items()
    }
    return summary | {"datasets": datasets}


def _add_traits(record: Document) -> Document:
    """Version 0.1.0 stored no `traits`, and inferred them from the names of the options."""
    options = record.get("options", {})
    inferred = {
        "fixed_prior": options.get("prior") == "fixed",
        "adaptive_prior": options.get("prior") == "adaptive",
        "dirichlet_process": "alpha" in options,
        "stock_search": options.get("starts") == 0,
    }
    return {"traits": [trait for trait, applies in inferred.items() if applies]} | record


def _add_described_parameters(details: Document) -> Document:
    """Version 0.1.0 stored no `described`: every component was normal, with a mean and an sd in each column."""
    if not (mixture := details.get("mixture")):
        return details

    def list_parameters(component: Document) -> list[list[Any]]:
        columns = range(len(component["mean"]))
        return [[name, column, component[name][column]] for column in columns for name in ("mean", "sd")]

    tables = {
        k: [{"described": list_parameters(component)} | component for component in table]
        for k, table in mixture["components"].items()
    }
    return details | {"mixture": mixture | {"components": tables}}


def add_interval_bounds(dataset: Document) -> Document:
    """Version 0.1.0 stored no `lower` and `upper`: `rounded`, `step` and `censored` implied them."""
    import numpy as np

    from mixcount.preprocessing.intervals import apply_censoring_bounds

    rounded, censored = dataset.get("rounded", False), dataset.get("censored")
    if "lower" in dataset or (not rounded and censored is None):
        return dataset
    values, half_step = dataset["values"][:, 0], dataset["step"][0] / 2 * rounded
    censoring_sides = np.zeros(len(values)) if censored is None else censored
    lower, upper = apply_censoring_bounds(values, censoring_sides, values - half_step, values + half_step)
    return dataset | {"lower": lower[:, None], "upper": upper[:, None]}


def _expand_errors_and_trials(dataset: Document) -> Document:
    """Format 1 had one error and one number of trials for each row, each read from one named column."""
    is_successes = [kind == "successes" for kind in dataset.get("kinds", ())]
    options, arrays = dict(dataset.get("read_with", ())), {}
    for option, field, is_paired in (("error", "errors", [True]), ("trials", "trials", is_successes)):
        if dataset.get(field) is not None:
            arrays[field] = dataset[field][:, None] * is_paired
        if option in options:
            options[option] = [options[option] if has_pair else "" for has_pair in is_paired]
    return dataset | arrays | {"read_with": [list(item) for item in options.items()]}


def _expand_median_trials(settings: Document) -> Document:
    """A binomial distribution of format 1 had one number of trials for all its columns."""

    def expand(distribution: Document) -> Document:
        if "parts" in distribution:
            return distribution | {"parts": [expand(part) for part in distribution["parts"]]}
        if "trials" not in distribution:
            return distribution
        return distribution | {"trials": [distribution["trials"]] * len(distribution["columns"])}

    return settings | {"distribution": expand(settings["distribution"])}


def _add_confidence(document: Document) -> Document:
    """Every interval of format 1 is a 90% interval."""
    return document | {"confidence": 0.9}


def _convert_mixtures(mixtures: Document) -> Document:
    """Format 1 had no `layout`: a mixture of any distribution but the normal had `settings`."""
    if "settings" not in mixtures:
        return mixtures | {"layout": "normal"}
    return mixtures | {"layout": "general", "settings": _convert_mixture_settings(mixtures["settings"])}


def _convert_groupings(groupings: Document) -> Document:
    settings = [
        entry | {"mixture": _convert_mixture_settings(entry["mixture"])} for entry in groupings["settings"]
    ]
    return groupings | {"settings": settings}


def _convert_mixture_settings(encoded: object) -> str:
    return json.dumps(_migrate_1_to_2("mixture_settings", json.loads(str(encoded))))


_CONVERTERS_1_TO_2: dict[DocumentKind, Callable[[Document], Document]] = {
    "summary": _convert_summary,
    "record": _add_traits,
    "details": _add_described_parameters,
    "description": _add_confidence,
    "dataset": lambda dataset: _add_confidence(_expand_errors_and_trials(add_interval_bounds(dataset))),
    "mixture_settings": _expand_median_trials,
    "mixtures": _convert_mixtures,
    "groupings": _convert_groupings,
}
_MIGRATIONS = {1: _migrate_1_to_2}  # by the format that each converts to the next
