"""Format a study's scores as Markdown tables."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from mixcount.backends.failures import FAILURE_STATUSES
from mixcount.formatting import align_columns, format_count, sanitize_text
from mixcount.storage.files import write_csv, write_text
from mixcount.study.accuracy import CONFIDENCE, PairedComparison, compare_with_best_other, estimate_rate
from mixcount.study.design import FAMILIES, LABELED_FAMILY
from mixcount.study.figure import plot_accuracy
from mixcount.study.planning import StudyDirectory, StudyPlan
from mixcount.study.records import read_trial_results
from mixcount.study.scores import score_trials

TABLES_FILE_NAME = "study.md"
FIGURE_FILE_NAME = "study.svg"
_LEGEND = (
    "`right`, `over` and `under` compare a method's K with the true K; `none` is no estimate, or one from chains "
    "that did not converge. `covers` is how often its set (the 90% credible set, the near-ties of a score, or the "
    "verdict's plausible set) contains the true K, and `size` is that set's mean size. `not one` is how often the set "
    "excludes 1, which is when the verdict says that there is clearly more than one group. `rand` is the mean adjusted "
    "Rand index on labelled sets of several classes, with 0 for no estimate. `as verdict` is how often the verdict "
    "would be right if it had only this fit. Time is CPU seconds per sample; the verdict's is that of all its fits. "
    f"Ranges are {CONFIDENCE:.0%} Wilson intervals. A paired table compares each method with the most accurate other "
    "one on the same samples: `wins` and `losses` count those on which only one of the two is right, `difference` is "
    "in percentage points, with the interval of Agresti and Min (2005), and `p` is from McNemar's exact test. Neither "
    "allows for the choice of the best method. The verdict is not compared with the method that it is based on."
)
# A file name must not be interpreted as Markdown.
_MARKDOWN_ESCAPES = str.maketrans({character: f"\\{character}" for character in "\\|<[`*"})
TableRows = list[dict[str, str]]


def write_study_tables(directory: StudyDirectory) -> int:
    """Write study.md, study.svg and samples.csv, print the main tables, and return 1 if any trial failed, else 0."""
    plan = StudyPlan.load(directory.plan_file)
    results = [result for file in directory.list_outcome_files() for result in read_trial_results(file)]
    scores = score_trials(results)
    setting_names = list(dict.fromkeys(name for result in results for name in result.truth.settings))
    main_sections: list[str] = []
    detail_sections: list[str] = []
    scores_by_family: dict[str, pd.DataFrame] = {}
    for family, family_scores in scores.groupby("family", sort=False):
        # A method that ran on none of the family's samples is omitted from its tables, and gets a status line below.
        has_run = ~family_scores.status.isin(("skipped", "unavailable"))
        rows = family_scores[family_scores.method.isin(family_scores.method[has_run])]
        if rows.empty:
            continue
        scores_by_family[str(family)] = rows
        if family == LABELED_FAMILY:
            main_sections += _format_labeled_sections(rows)
            detail_sections += (
                _format_section(f"{method} on each labelled set", _tabulate_files(method_rows))
                for method, method_rows in _group_by_method(rows)
            )
        else:
            title = f"{family}: {rows.replicate.nunique()} samples"
            main_sections.append(_format_section(title, _tabulate_methods(rows)))
            by_setting = _tabulate_accuracy_by_setting(str(family), rows, setting_names)
            detail_sections.append(_format_section(f"{family}: right, by setting", by_setting))
        paired_table = [_describe_comparison(*item) for item in compare_with_best_other(rows).items()]
        main_sections.append(_format_section(f"{family}: paired with the best other method", paired_table))
    for (method, status), rows in scores[scores.reason.notna()].groupby(["method", "status"]):
        main_sections.append(
            sanitize_text(f"{method}: {status} on {len(rows)} samples. {rows.reason.iloc[0]}")
        )
    if plan.unlabeled_files:
        file_names = ", ".join(plan.unlabeled_files)
        main_sections.append(sanitize_text(f"Skipped, since they have no column `class`: {file_names}."))
    figure_link = _write_figure(scores_by_family, directory.results / FIGURE_FILE_NAME)
    sections = [f"# Study with seed {plan.seed}", figure_link, _LEGEND, *main_sections, *detail_sections]
    write_text("\n\n".join(filter(None, sections)) + "\n", directory.results / TABLES_FILE_NAME)
    write_csv(scores, directory.results / "samples.csv")
    print(*filter(None, main_sections), f"Tables: {directory.results / TABLES_FILE_NAME}", sep="\n\n")
    return int(scores.status.isin(FAILURE_STATUSES).any())


def _write_figure(scores_by_family: dict[str, pd.DataFrame], file: Path) -> str:
    """Write the figure of accuracies and return its Markdown link; with no scores, delete it and return ""."""
    if not scores_by_family:
        file.unlink(missing_ok=True)
        return ""
    figure = plot_accuracy(scores_by_family)
    write_text(figure.to_svg(file.name), file)
    return f"![{figure.caption}]({file.name})"


def _describe_comparison(method: str, comparison: PairedComparison) -> dict[str, str]:
    value, low, high = (f"{100 * number:+z.1f}" for number in comparison.difference)
    return {
        "method": method,
        "against": comparison.other,
        "wins": str(comparison.win_count),
        "losses": str(comparison.loss_count),
        "difference": f"{value} ({low} to {high})",
        "p": f"{comparison.p_value:.2g}",
    }


def _group_by_method(rows: pd.DataFrame) -> Iterator[tuple[str, pd.DataFrame]]:
    return ((str(method), method_rows) for method, method_rows in rows.groupby("method", sort=False))


def _format_value(value: Any, format_spec: str) -> str:
    return "" if pd.isna(value) else format(value, format_spec)


def _tabulate_methods(rows: pd.DataFrame, as_counts: bool = False) -> TableRows:
    """Return a row for each method, of percentages or, for labeled files, of counts."""

    def format_frequency(flags: pd.Series, format_spec: str = ".0%") -> str:
        return f"{flags.sum():.0f}" if as_counts else _format_value(flags.mean(), format_spec)

    def format_with_interval(flags: pd.Series) -> str:
        rate = estimate_rate(flags)
        unit = "%" if as_counts else ""
        return f"{format_frequency(flags, '.1%')} ({100 * rate.low:.1f} to {100 * rate.high:.1f}{unit})"

    table = []
    for method, scores in _group_by_method(rows):
        is_correct = scores.k == scores.true_k
        has_sets = scores.set_size.notna().any()
        has_verdicts = scores.verdict_k.notna().any()
        has_all_rand_indices = not scores.rand[scores.true_k > 1].hasnans
        table.append(
            {
                "method": method,
                "right": format_with_interval(is_correct),
                "over": format_frequency(scores.k > scores.true_k),
                "under": format_frequency(scores.k < scores.true_k),
                "none": format_frequency(scores.k.isna()),
                "covers": format_with_interval(scores.covers) if has_sets else "",
                "size": _format_value(scores.set_size.mean(), ".2f"),
                "not one": format_frequency(scores.not_one, ".1%") if has_sets else "",
                "rand": _format_value(scores.rand.mean(skipna=has_all_rand_indices), ".3f"),
                "as verdict": format_frequency(scores.verdict_k == scores.true_k) if has_verdicts else "",
                "seconds": _format_value(scores.seconds.mean(), ".2f"),
            }
        )
    return table


def _tabulate_accuracy_by_setting(family: str, rows: pd.DataFrame, setting_names: list[str]) -> TableRows:
    """Return each method's accuracy at each level of each setting that varies."""
    rows = rows.assign(is_correct=rows.k == rows.true_k, K=rows.true_k)
    size_column = "n"
    if FAMILIES[family].is_row_count_log_uniform:
        size_column = "n at least"
        rows[size_column] = 10 ** np.log10(rows.n).astype(int)
    return [
        {"setting": f"{name} = {level:g}" if isinstance(level, float) else f"{name} = {level!s}"}
        | {method: f"{scores.is_correct.mean():.0%}" for method, scores in _group_by_method(level_rows)}
        for name in (size_column, "K", "columns", *setting_names)
        if rows[name].nunique() > 1
        for level, level_rows in rows.groupby(name)
    ]


def _format_labeled_sections(rows: pd.DataFrame) -> list[str]:
    """Return a section with each method's K on each labeled file, followed by sections of totals."""
    k_table = [
        _describe_file(file_rows.iloc[0])
        | {row.method: _format_value(row.k, ".0f") for _, row in file_rows.iterrows()}
        for _, file_rows in rows.groupby("replicate", sort=False)
    ]
    is_multivariate_mixture = (rows.true_k > 1) & (rows["columns"] > 1) & (rows.kind == "measurements")
    subsets = {
        "labelled": rows,
        "labelled, one population": rows[rows.true_k == 1],
        "labelled, classes in several continuous columns": rows[is_multivariate_mixture],
    }
    sections = [_format_section("labelled: each method's K", k_table)]
    for title, subset in subsets.items():
        if len(subset):
            heading = f"{title}: {format_count(subset.replicate.nunique(), 'set')}"
            sections.append(_format_section(heading, _tabulate_methods(subset, as_counts=True)))
    return sections


def _describe_file(row: pd.Series) -> dict[str, str]:
    return {"file": row.replicate, "n": str(row.n), "columns": str(row["columns"]), "true K": str(row.true_k)}


def _tabulate_files(rows: pd.DataFrame) -> TableRows:
    """Return a row for each labeled file, from the scores of one method."""
    return [
        _describe_file(row)
        | {
            "K": _format_value(row.k, ".0f"),
            "set": row.k_set,
            "right": "yes" if row.k == row.true_k else "no",
            "covers": {1: "yes", 0: "no"}.get(row.covers, ""),
            "size": _format_value(row.set_size, ".0f"),
            "rand": _format_value(row.rand, ".3f"),
            "seconds": _format_value(row.seconds, ".2f"),
        }
        for _, row in rows.iterrows()
    ]


def _format_section(title: str, table: TableRows) -> str:
    """Return a heading and a Markdown table without its empty columns, or "" if `table` has no rows."""
    if not table:
        return ""
    names = [name for name in table[0] if any(row[name] for row in table)]
    cells = [[sanitize_text(row[name]).translate(_MARKDOWN_ESCAPES) for name in names] for row in table]
    lines = align_columns([names, ["---"] * len(names), *cells])
    return f"## {title}\n\n" + "\n".join(f"| {' | '.join(line)} |" for line in lines)
