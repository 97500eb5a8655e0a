"""The report's tables, figures and text on the groups, the runner-up and the preprocessing."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from mixcount.execution import verdict_store
from mixcount.execution.evaluation import evaluate_analysis
from mixcount.io.options import DataOptions
from mixcount.postprocessing.dataset_summary import describe_dataset
from mixcount.preprocessing.loading import load_datasets
from mixcount.report import views
from mixcount.report.colors import GROUP_PALETTE
from mixcount.report.number_format import format_probability, format_short_percent
from mixcount.report.page import build_page, render_page
from mixcount.report.writer import write_report
from mixcount.selection.verdict.rule import decide_verdict
from mixcount.storage.analysis import Analysis
from reports import ParsedPage, analyze_dataset, evaluate_all, extract_svg_text, load_case, read_csv_rows


@pytest.fixture(scope="module")
def em_analysis():
    return analyze_dataset(load_case("two_groups"), "em")


def test_page_terminal_and_csv_files_agree_on_the_groups(em_analysis, tmp_path):
    (terminal_text,) = write_report(evaluate_all([em_analysis]), tmp_path).values()
    text = ParsedPage((tmp_path / "report.html").read_text("utf-8")).text
    lines = [line for line in terminal_text.splitlines() if re.match(r"  \d ", line)]
    assert len(lines) == 3 and all(" ".join(re.sub("[()]", "", line).split()) in text for line in lines)
    terminal_rows = [re.sub(r"\(.*?\)|%", "", line).split() for line in lines]
    for cells, row in zip(terminal_rows[:2], read_csv_rows(tmp_path / "groups.csv"), strict=True):
        stored = [float(row[name]) for name in ("group", "share", "size", "mean", "sd")]
        for cell, value in zip(cells[:-1], np.multiply(stored, [1, 100, 1, 1, 1]), strict=True):
            assert cell == f"{value:.{len(cell.partition('.')[2])}f}"
        assert f"{cells[-1]}%" == format_short_percent(float(row["stability"]))
    assert (
        [row["group"] for row in read_csv_rows(tmp_path / "memberships.csv")].count("1")
        == int(terminal_rows[0][2])
        == 60
    )
    assert (
        terminal_rows[2][3]
        in extract_svg_text((tmp_path / "figures/two_groups-groups.svg").read_text("utf-8")).split()
    )


def test_calibrated_probabilities_are_shown_in_place_of_scores(em_analysis):
    report = build_page(evaluate_all([em_analysis]))
    figures, text = report.figures[0], ParsedPage(report.html).text
    assert "scores" not in figures and "calibrated" in figures["support"].caption
    assert f"em groups 2 {format_probability(report.views[0].verdict.support[2])}" in text


def test_paper_paragraph_names_the_model_and_lists_each_work_that_it_cites(em_analysis):
    html = render_page(evaluate_all([em_analysis]))
    paragraph, references = re.search(r'"paper">(.*?)</div>(.*?)</ul>', html, re.S).groups()
    assert re.search(
        r"normal \(Gaussian\).* (un)?equal variances.* EM algorithm.* conditional logit", paragraph
    )
    citations = re.findall(r"\(([A-Z][A-Za-z, ]+) (\d{4})\)", paragraph)
    assert len(citations) == references.count("<li>") >= 3
    assert all(f"{authors} ({year}), " in references for authors, year in citations)


def test_stabilities_and_splits_are_stored_with_the_verdict(em_analysis, tmp_path):
    verdict = decide_verdict(em_analysis).model_copy(update={"plausible": [2, 3, 4]})
    result = evaluate_analysis(em_analysis, verdict)
    assert len(result.splits) >= 2 and len(result.grouped_mixture.stabilities) == 2
    verdict_store.save_result(result, tmp_path, "")
    record = verdict_store.find_verdict_record(tmp_path, "two_groups")
    loaded = verdict_store.load_result(record, tmp_path, em_analysis, result.grouped_mixture.dataset)
    assert loaded.splits == result.splits
    assert loaded.grouped_mixture.stabilities == result.grouped_mixture.stabilities
    assert "K = 2 (" in extract_svg_text(build_page([loaded]).figures[0]["splits"].to_svg(""))


def test_requested_k_is_described_and_the_verdict_is_plotted_as_runner_up():
    report = build_page(evaluate_all([analyze_dataset(load_case("two_groups", k=3), "em")]))
    figures = report.figures[0]
    assert "the figures and tables describe 3 groups, modelled as normal" in report.html
    assert all(color in figures["groups"].to_svg("") for color in GROUP_PALETTE[:3])
    assert "The answer: 2 groups" in extract_svg_text(figures["rival"].to_svg(""))
    assert not any(color in figures["rival"].to_svg("") for color in GROUP_PALETTE)


def test_runner_up_is_the_k_with_the_second_highest_support(em_analysis):
    verdict = decide_verdict(em_analysis).model_copy(update={"support": {1: 0.3, 2: 0.6, 3: 0.1}})
    figures = build_page([evaluate_analysis(em_analysis, verdict)]).figures[0]
    assert "The runner-up: 1 group" in extract_svg_text(figures["rival"].to_svg(""))
    assert {"30%", "60%", "10%"} <= set(extract_svg_text(figures["support"].to_svg("")).split())


def test_criteria_have_a_scored_row_for_each_number_of_groups(em_analysis):
    fit = views.FitView("em", "", em_analysis.fits["em"])
    rows = [row for row in fit.select_criteria_rows(2) if row.groups]
    assert len(rows) >= 3
    assert sorted((row.groups, row.score) for row in rows) == sorted(fit.record.k_scores.items())[:5]


def test_fit_selected_for_two_group_counts_shows_its_criteria_once(em_analysis):
    fit = em_analysis.fits["em"]
    selection = fit.details.selection_summary
    changes = {
        "selection_summary": selection.model_copy(
            update={"selected_models": selection.selected_models | {1: selection.selected_models[2]}}
        ),
        "criteria": [row for row in fit.details.criteria if row.groups != 1],
    }
    fit = replace(fit, details=fit.details.model_copy(update=changes))
    rows = views.FitView("em", "", fit).select_criteria_rows(2)
    assert [row.k for row in rows] == sorted(row.k for row in rows)
    best = next(row for row in rows if row.groups == 2)
    html = render_page(evaluate_all([replace(em_analysis, fits={"em": fit})]))
    table = ParsedPage(re.search(r'<table class="criteria.*?</table>', html, re.S)[0]).text
    assert table.count(f"{best.aic:.1f} {best.bic:.1f}") == 1
    assert f"{best.model} 1 {format_probability(selection.probabilities[1])} the same fit" in table


def test_dropped_rows_and_incomplete_rows_are_counted_separately():
    values = np.random.default_rng(1).normal(np.repeat([0, 9], 30)[:, None], size=(60, 2))
    values[:5, 0], values[3:5, 1] = np.nan, np.nan
    text = ParsedPage(
        render_page(evaluate_all([analyze_dataset(load_datasets(values, DataOptions())[0], "em")]))
    ).text
    assert "2 left out" in text and "include 3 with some values missing" in text


def test_share_by_adds_a_figure_a_table_and_a_homogeneity_test():
    rng, band = np.random.default_rng(1), np.repeat(["young", "old"], 100)
    titre = rng.normal(10.0 * np.r_[np.arange(100) < 20, np.arange(100) < 70])
    (dataset,) = load_datasets(pd.DataFrame({"titre": titre, "band": band}), DataOptions(share_by="band"))
    report = build_page(evaluate_all([analyze_dataset(dataset, "em")]))
    text = ParsedPage(report.html).text
    assert re.search(r"young 100 80% \d+ to \d+ 20%", text) and "The shares differ between levels" in text
    assert {"band", "young", "old"} <= set(extract_svg_text(report.figures[0]["shares"].to_svg("")).split())


@pytest.mark.parametrize(
    ("data_type", "options", "expected_caption"),
    [
        ("counts", {}, "set of dots"),
        ("angles", {"period": 360}, "clockwise"),
        ("responses", {"column": ["*"]}, 'probability of "yes" in every column'),
        ("successes", {"column": ["successes"], "trials": "trials"}, "coloured by each row"),
        ("mixed", {"column": ["*"]}, "best separate the groups"),
    ],
)
def test_figure_of_groups_matches_the_data_type(data_type, options, expected_caption):
    rng, is_second_group = np.random.default_rng(1), np.arange(200) < 80
    responses = {f"q{j}": np.where((rng.random(200) < 0.9) == is_second_group, "yes", "no") for j in range(5)}
    trials = rng.integers(20, 60, 200)
    tables = {
        "counts": {"n": rng.poisson(np.where(is_second_group, 15, 2))},
        "angles": {"degrees": rng.normal(np.where(is_second_group, 170, 0), 15) % 360},
        "responses": responses,
        "successes": {
            "successes": rng.binomial(trials, np.where(is_second_group, 0.7, 0.2)),
            "trials": trials,
        },
        "mixed": {
            "x": rng.normal(8.0 * is_second_group),
            "n": rng.poisson(np.where(is_second_group, 9, 3)),
            "q": responses["q0"],
        },
    }
    (dataset,) = load_datasets(pd.DataFrame(tables[data_type]), DataOptions(k=2, **options))
    figure = build_page(evaluate_all([analyze_dataset(dataset, "em")])).figures[0]["groups"]
    assert expected_caption in figure.caption
    assert [color in figure.to_svg("") for color in GROUP_PALETTE[:3]] == [True, True, False]


@pytest.mark.parametrize(
    ("name", "options", "expected_text"),
    [
        ("missing_rows", {}, "3 left out"),
        ("rounded", {}, "interval"),
        ("length_counts", {"column": "mid_cm", "count": "count"}, "frequency table"),
        ("detection_limit", {"transform": "log"}, "100 values"),
        ("skewed", {"transform": "log"}, "log scale"),
        ("ages_with_errors", {"error": "err_2s_Ma", "error_sigmas": 2}, "known measurement error"),
    ],
)
def test_page_describes_the_preprocessing(name, options, expected_text):
    html = render_page(evaluate_all([Analysis(describe_dataset(load_case(name, **options)), {})]))
    assert expected_text in ParsedPage(html).text
