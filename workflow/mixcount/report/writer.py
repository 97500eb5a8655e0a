"""Writing of the page, the figure files, the CSV tables and the summary files."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from math import ceil
from pathlib import Path

from mixcount.postprocessing.dataset_result import DatasetResult
from mixcount.postprocessing.tables import build_dataset_tables, write_tables
from mixcount.report.figure_files import ExportFunction, write_exports, write_figures
from mixcount.report.figures.figure import Figure
from mixcount.report.figures.registry import EXPORTED_FIGURES
from mixcount.report.page import MAX_DATASETS_BY_DETAIL_LEVEL, Page, build_page
from mixcount.report.summary import build_summary_columns, format_summary_json
from mixcount.report.terminal import format_terminal_summary
from mixcount.storage.files import make_safe_filename, write_csv_chunks, write_text
from mixcount.storage.tables import Columns

MAX_TERMINAL_DATASETS = 10  # more summaries would scroll the first ones off the screen
MAX_STACKED_DATASETS = 2000  # more rows of the stack figure would be drawn on the same pixels


def write_report(
    results: Iterable[DatasetResult],
    output_directory: Path,
    dataset_count: int | None = None,
    export: ExportFunction = write_exports,
) -> dict[str, str]:
    """Write report.html, figures/, the CSV tables and the summaries; return the terminal text by dataset name.

    Given `dataset_count`, `results` is consumed lazily, and at most `MAX_STACKED_DATASETS` of them stay in memory
    in full. The returned dict is empty if there are more than `MAX_TERMINAL_DATASETS`. `export` writes the PDF and
    PNG files.
    """
    if dataset_count is None:
        dataset_count = len(results := list(results))
    condensed_results: list[DatasetResult] = []

    def iterate_tables() -> Iterator[dict[str, Columns]]:
        for index, result in enumerate(results):
            result = condense_result(result, index, dataset_count) if result.tables is None else result
            yield result.tables or {}
            condensed_results.append(replace(result, tables=None))

    write_tables(output_directory, iterate_tables())
    page = build_page(condensed_results)
    write_figures(_iterate_figures(page), output_directory / "figures", export)
    write_text(format_summary_json(page.views), output_directory / "summary.json")
    write_csv_chunks([build_summary_columns(page.views)], output_directory / "summary.csv")
    write_text(page.html, output_directory / "report.html")
    if dataset_count > MAX_TERMINAL_DATASETS:
        return {}
    return {view.dataset.name: format_terminal_summary(view) for view in page.views}


def condense_result(result: DatasetResult, index: int, dataset_count: int) -> DatasetResult:
    """Return `result` with its tables, and with only the data that a page of `dataset_count` datasets shows."""
    result = replace(result, tables=build_dataset_tables(result.analysis, result.grouped_mixture))
    if dataset_count > MAX_DATASETS_BY_DETAIL_LEVEL["brief"]:
        result = replace(result, analysis=result.analysis.drop_bulk_data(), runner_up=None, splits=[])
    if index % ceil(dataset_count / MAX_STACKED_DATASETS):
        result = replace(result, grouped_mixture=None, failure_reason="")
    return result


def _iterate_figures(page: Page) -> Iterator[tuple[str, Figure, bool]]:
    """Yield (file stem, figure, whether to export it). The stacks and the unstacked result figures are exported."""
    stacked_names = {name for stack in page.stacks for name in stack.dataset_names}
    for stack in page.stacks:
        yield f"{make_safe_filename(stack.name)}-stack", stack.figure, True
    has_few_datasets = len(page.views) <= MAX_DATASETS_BY_DETAIL_LEVEL["full"]
    for view, figures in zip(page.views, page.figures, strict=True):
        prefix = make_safe_filename(view.dataset.name)
        export_results = has_few_datasets and view.dataset.name not in stacked_names
        for name, figure in figures.items():
            yield f"{prefix}-{name}", figure, export_results and name in EXPORTED_FIGURES
