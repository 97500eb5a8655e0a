"""The summary that is printed at the end of a run."""

import csv
import json
from collections import Counter
from pathlib import Path

from mixcount.backends.failures import FAILURE_STATUSES
from mixcount.execution.manifests import ReportContents
from mixcount.execution.output_directory import OutputDirectory
from mixcount.formatting import format_count, format_list, sanitize_text
from mixcount.storage.analysis import Analysis
from mixcount.storage.store import LOG

# Replaced at printing, since the results may have been moved. `sanitize_text` removes this character from user text.
OUTPUT_DIRECTORY_PLACEHOLDER = "\0"
MAX_LISTED_ITEMS = 5  # notes, and unsuccessful fits, in the summary of many datasets


def format_terminal_summary(
    analyses: list[Analysis], answers: dict[str, str], contents: ReportContents, output: OutputDirectory
) -> str:
    """Return the summary of a run, followed by the cross-checks that were skipped.

    `answers` maps each dataset's name to its verdict as text. If it is empty, datasets are counted by K instead.
    """
    if answers:
        entries = json.loads((output.path / "summary.json").read_bytes())["datasets"]
        paragraphs = []
        for analysis in analyses:
            name = analysis.dataset.name
            warnings = entries[name]["verdict"]["warnings"]
            paragraphs.append(_format_dataset(analysis, answers[name], warnings, contents))
    else:
        paragraphs = [_format_overview(analyses, contents, output)]
    skipped_labels = [
        label for label in contents.labels if any(label in records for records in contents.skipped.values())
    ]
    if skipped_labels:
        hint = f"Add one with `--also {skipped_labels[0]}`."
        paragraphs.append([f"Cross-checks not run: {format_list(skipped_labels)}. {hint}"])
    return "\n\n".join("\n".join(lines) for lines in paragraphs)


def _format_dataset(
    analysis: Analysis, answer: str, warnings: list[str], contents: ReportContents
) -> list[str]:
    """Return the lines for one dataset: its input, notes, verdict, warnings and unsuccessful fits."""
    dataset = analysis.dataset
    lines = [dataset.input_summary] if dataset.input_summary else []
    lines += [f"  Note: {note}" for note in dataset.notes]
    lines += answer.split("\n")
    lines += [f"  Warning: {warning}" for warning in warnings]
    failure_lines = [line for failure in _format_failures(analysis, contents) for line in failure]
    return [*map(sanitize_text, lines), *failure_lines]


def _format_overview(
    analyses: list[Analysis], contents: ReportContents, output: OutputDirectory
) -> list[str]:
    """Return the lines for many datasets: their counts by K, the most common notes and the first failures."""
    with (output.path / "summary.csv").open(encoding="utf-8", newline="") as file:
        k_by_dataset = {row["dataset"]: int(row["verdict_k"] or 0) for row in csv.DictReader(file)}
    dataset_counts = Counter(k_by_dataset.values())  # K = 0 means no verdict

    lines = [f"{format_count(len(analyses), 'dataset')}; summary.csv has the answer for each. The first:"]
    lines.append(sanitize_text(f"  {analyses[0].dataset.input_summary}"))
    for k in sorted(dataset_counts, key=lambda k: (not k, k)):
        answer = format_count(k, "group") if k else "no answer"
        lines.append(f"  {answer}: {format_count(dataset_counts[k], 'dataset')}")
    if dropped_counts := [analysis.dataset.dropped for analysis in analyses if analysis.dataset.dropped]:
        rows = format_count(sum(dropped_counts), "row")
        datasets = format_count(len(dropped_counts), "dataset")
        lines.append(f"  Left out {rows} of {datasets}; memberships.csv shows which.")

    note_counts = Counter(note for analysis in analyses for note in analysis.dataset.notes)
    for note, count in note_counts.most_common(MAX_LISTED_ITEMS):
        lines.append(sanitize_text(f"  Note on {format_count(count, 'dataset')}: {note}"))

    failures = [
        failure
        for analysis in analyses
        for failure in _format_failures(analysis, contents, include_name=True)
    ]
    failures.sort(key=len, reverse=True)  # those with a log come first
    lines += [line for failure in failures[:MAX_LISTED_ITEMS] for line in failure]
    if len(failures) > MAX_LISTED_ITEMS:
        lines.append(
            f"  {len(failures) - MAX_LISTED_ITEMS:,} more fits gave no answer; summary.csv says why."
        )
    return lines


def _format_failures(
    analysis: Analysis, contents: ReportContents, include_name: bool = False
) -> list[list[str]]:
    """Return a list of lines for each fit that was run and whose status is not "ok"."""
    name = analysis.dataset.name
    prefix = f"{name}, " if include_name else ""
    placeholder = OutputDirectory(Path(OUTPUT_DIRECTORY_PLACEHOLDER))
    failures = []
    for label, fit in analysis.fits.items():
        record = fit.record
        if record.status != "ok" and label not in contents.skipped.get(name, ()):
            lines = [sanitize_text(f"  {prefix}{label}: {record.status}. {record.reason}")]
            if record.status in FAILURE_STATUSES:
                lines.append(f"    Log: {placeholder.get_fit_directory(name, label) / LOG}")
            failures.append(lines)
    return failures
