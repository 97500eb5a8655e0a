"""The function `load`."""

from pathlib import Path

from mixcount.api.comparison import Comparison
from mixcount.api.fit import Fit
from mixcount.errors import MixcountError
from mixcount.execution import verdict_store
from mixcount.formatting import format_list, sanitize_text
from mixcount.storage import store
from mixcount.storage.analysis import FitResult
from mixcount.storage.datasets import load_dataset

_MAX_LISTED_NAMES = 10


def load(folder: Path | str, dataset: str | None = None) -> Comparison:
    """Return the comparison that `mixcount run` stored in the directory `folder`.

    `dataset` is required if the directory contains several.
    """
    results = Path(folder).expanduser()
    if not (results / store.SUMMARY).is_file():
        raise MixcountError(
            f"{results} contains no summary.json: give a directory that `mixcount run` wrote."
        )
    name = _resolve_dataset_name(list(store.load_summary_entries(results)), dataset, results)
    stored = verdict_store.find_verdict_record(results, name)
    assert stored is not None
    data_file = store.get_dataset_path(results, name, ".npz")
    data = store.read_checked(load_dataset, data_file)
    fits = {
        label: Fit(
            FitResult(record, dataset=data)
            if record.status == "skipped"  # a cross-check that was not run has no directory
            else store.load_fit(store.get_fit_directory(results, name, label), data)
        )
        for label, record in stored.fits.items()
    }
    verdict_store.check_data_checksum(stored, results, name, store.compute_checksum(data_file))
    if stored.fits != {label: fit.record for label, fit in fits.items()}:
        raise store.StoredFileError(
            verdict_store.MIXED_RUNS_MESSAGE.format(results=results, name=sanitize_text(name))
        )
    description = store.load_description(data_file.with_suffix(".json"))
    comparison = Comparison(data, fits, description, stored.verdict)
    comparison.stored_result = verdict_store.load_result(stored, results, comparison.analysis, data)
    return comparison


def _resolve_dataset_name(names: list[str], requested: object, results: Path) -> str:
    """Return the one of `names` that equals `requested` or ends in "/`requested`", as a level of --by does."""
    if not names:
        raise MixcountError(
            f"{results / store.SUMMARY} lists no dataset: give a directory that `mixcount run` wrote."
        )
    if str(requested) in names:
        return str(requested)
    matches = [name for name in names if requested is None or name.endswith(f"/{requested}")]
    if len(matches) == 1:
        return matches[0]
    candidates = matches or names
    choices = candidates[:_MAX_LISTED_NAMES]
    if omitted_count := len(candidates) - len(choices):
        choices.append(f"{omitted_count:,} more")
    problem = "several datasets" if matches else f"no dataset {str(requested)!r}"
    alternatives = sanitize_text(format_list(choices, "or"))
    raise MixcountError(
        f"{results} contains {problem}: choose {alternatives} with --dataset (dataset= in Python)."
    )
