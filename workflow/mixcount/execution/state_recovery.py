"""Rebuild the state files of results that were copied without their hidden files."""

from mixcount.execution.manifests import FIT_MANIFEST, DatasetReference, FitManifest, ReportContents
from mixcount.execution.output_directory import OutputDirectory
from mixcount.storage import store
from mixcount.storage.schema import FitRecord


def restore_state(output: OutputDirectory) -> None:
    """Rebuild a missing contents file from summary.json, along with any missing plan and fit manifests.

    A restored manifest has no method digest, so the report includes its fit but the planner considers it stale.
    """
    if ReportContents.try_load(output.contents_file) or not (output.path / store.SUMMARY).exists():
        return
    datasets = []
    labels: dict[str, None] = {}  # an ordered set
    skipped: dict[str, dict[str, FitRecord]] = {}
    for name, entry in store.load_summary_entries(output.path).items():
        file = output.get_dataset_file(name, ".npz")
        # `build_report` reports a missing file.
        checksum = store.compute_checksum(file) if file.exists() else ""
        datasets.append(
            DatasetReference(
                name=name, entry=name.partition("/")[0], file=file.relative_to(output.path), digest=checksum
            )
        )
        labels |= dict.fromkeys(entry["fits"])
        for label, fields in entry["fits"].items():
            record = FitRecord.model_validate(fields)
            directory = output.get_fit_directory(name, label)
            if record.status == "skipped" and not directory.exists():
                skipped.setdefault(name, {})[label] = record
            elif directory.exists() and not (directory / FIT_MANIFEST).exists():
                FitManifest(data=checksum, method="", status=record.status).save(directory / FIT_MANIFEST)
    contents = ReportContents(datasets=datasets, labels=list(labels), skipped=skipped)
    contents.save(output.contents_file)
    if not output.plan_file.exists():
        contents.save(output.plan_file)
