"""Rendering of the HTML report, and of one fit for a notebook."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from importlib.metadata import version
from itertools import islice
from pathlib import Path

import platformdirs
from jinja2 import Environment, FileSystemBytecodeCache, PackageLoader, StrictUndefined
from jinja2.bccache import Bucket

from mixcount.formatting import format_count, format_level, format_list
from mixcount.postprocessing.dataset_result import DatasetResult
from mixcount.report import number_format, tables, text
from mixcount.report.colors import assign_fit_colors, choose_text_color, get_group_color
from mixcount.report.figures.figure import Figure
from mixcount.report.figures.registry import DetailLevel, plot_dataset, plot_fit
from mixcount.report.figures.stack import group_stackable_mixtures, plot_stack
from mixcount.report.model_description import list_references
from mixcount.report.views import DatasetView, FitView, select_representative_fits
from mixcount.storage.analysis import FitSummary

MAX_PAGE_BYTES = 4_900_000
# In order of preference. With more datasets a level would exceed MAX_PAGE_BYTES, and be slow to try.
MAX_DATASETS_BY_DETAIL_LEVEL: dict[DetailLevel, float] = {"full": 10, "brief": 100, "table": float("inf")}
MAX_STACKS = 10


@dataclass(frozen=True)
class DatasetStack:
    """The combined figure and table of the datasets that were split from one input."""

    name: str
    dataset_names: list[str]
    confidence: float
    figure: Figure
    table: tables.TextTable | None  # None if there are too many datasets


@dataclass(frozen=True)
class Page:
    """The rendered report, with the view and the figures of each dataset."""

    html: str
    views: list[DatasetView]
    figures: list[dict[str, Figure]]
    stacks: list[DatasetStack]


def render_page(results: list[DatasetResult]) -> str:
    """Return the report of `results` as one self-contained HTML document."""
    return build_page(results).html


def build_views(results: Iterable[DatasetResult]) -> Iterator[DatasetView]:
    """Yield the view of each result. A fit's label has the same color in all of them."""
    colors: dict[str, str] = {}
    for result in results:
        if result.analysis.fits.keys() - colors.keys():
            colors = assign_fit_colors([*colors, *result.analysis.fits])
        yield DatasetView.from_result(result, colors)


def build_page(results: list[DatasetResult]) -> Page:
    """Return the page of `results` at the highest detail level that stays within `MAX_PAGE_BYTES`."""
    views = list(build_views(results))
    stacks = _build_stacks(views)
    template = get_template_environment().get_template("page.html")
    for detail_level, max_datasets in MAX_DATASETS_BY_DETAIL_LEVEL.items():
        if len(views) > max_datasets:
            continue
        figures = [plot_dataset(view, detail_level) for view in views]
        html = template.render(
            views=views,
            figures_by_dataset=figures,
            stacks=stacks,
            detail_level=detail_level,
            version=version("mixcount"),
        )
        if len(html.encode()) <= MAX_PAGE_BYTES:
            break
    return Page(html, views, figures, stacks)


def _build_stacks(views: list[DatasetView]) -> list[DatasetStack]:
    mixtures_by_name = group_stackable_mixtures(
        [view.grouped_mixture for view in views if view.grouped_mixture]
    )
    include_tables = len(views) <= MAX_DATASETS_BY_DETAIL_LEVEL["brief"]
    return [
        DatasetStack(
            name,
            [mixture.dataset.name for mixture in mixtures],
            mixtures[0].dataset.confidence,
            plot_stack(mixtures),
            tables.build_stack_table(name, mixtures) if include_tables else None,
        )
        for name, mixtures in islice(mixtures_by_name.items(), MAX_STACKS)
    ]


def render_fit(label: str, summary: FitSummary) -> str:
    """Return an HTML fragment that shows one fit. Its styles apply only within the fragment."""
    fit = FitView(label, assign_fit_colors([label])[label], summary)
    return get_template_environment().get_template("fit.html").render(fit=fit, panel=plot_fit(fit))


class _TemplateCache(FileSystemBytecodeCache):
    """Compiled templates on disk, since compiling takes longer than rendering. A damaged entry is compiled again."""

    def load_bytecode(self, bucket: Bucket) -> None:
        with suppress(Exception):
            super().load_bytecode(bucket)

    def dump_bytecode(self, bucket: Bucket) -> None:
        with suppress(OSError):
            Path(self.directory).mkdir(parents=True, exist_ok=True)
            super().dump_bytecode(bucket)


@cache
def get_template_environment() -> Environment:
    """Return the Jinja environment, which escapes all text and raises on an undefined name."""
    environment = Environment(
        loader=PackageLoader("mixcount.report"),
        bytecode_cache=_TemplateCache(str(platformdirs.user_cache_path("mixcount") / "templates")),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    filters: list[Callable[..., str]] = [
        number_format.format_fixed,
        number_format.format_probability,
        number_format.format_duration,
        number_format.format_ratio,
        number_format.format_integer_set,
        number_format.format_measurement,
        number_format.format_interval,
        format_count,
        format_level,
        format_list,
        get_group_color,
        choose_text_color,
    ]
    environment.filters.update({function.__name__: function for function in filters})
    environment.globals.update(
        text=text,
        tables=tables,
        list_references=list_references,
        collect_k_values=number_format.collect_k_values,
        select_representative_fits=select_representative_fits,
    )
    return environment
