"""The report of synthetic fit records: failures, non-convergence, ties and disagreement."""

import json

import pytest

from mixcount.postprocessing.dataset_summary import describe_dataset
from mixcount.report.page import build_page, render_page
from mixcount.report.writer import write_report
from mixcount.storage.analysis import Analysis
from mixcount.storage.schema import BayesFactor, Diagnostics
from reports import (
    ParsedPage,
    evaluate_all,
    load_case,
    make_posterior_fit,
    make_scored_fit,
    make_unsuccessful_fit,
)


@pytest.fixture(scope="module")
def dataset_record():
    return describe_dataset(load_case("two_groups"))


def test_summary_json_writes_non_finite_numbers_as_null(dataset_record, tmp_path):
    unconverged = make_posterior_fit(
        diagnostics=Diagnostics(converged=False, rhat=float("inf"), ess=float("nan"))
    )
    write_report(evaluate_all([Analysis(dataset_record, {"unconverged": unconverged})]), tmp_path)
    summary = json.loads((tmp_path / "summary.json").read_text("utf-8"), parse_constant=pytest.fail)
    assert summary["datasets"]["two_groups"]["fits"]["unconverged"]["diagnostics"]["rhat"] is None


def test_report_is_built_when_no_fit_succeeded(dataset_record, tmp_path):
    statuses = ("skipped", "unavailable", "failed", "timeout")
    fits = {status: make_unsuccessful_fit(status, "File <stdin>, line 1") for status in statuses}
    write_report(evaluate_all([Analysis(dataset_record, fits)]), tmp_path)
    text = ParsedPage((tmp_path / "report.html").read_text("utf-8")).text
    assert "no answer" in text and "Not run: skipped" in text and "File <stdin>, line 1" in text
    assert all(f"reason for {status}" in text for status in statuses)


def test_scores_are_never_shown_as_probabilities(dataset_record):
    report = build_page(
        evaluate_all([Analysis(dataset_record, {"aic": make_scored_fit(degenerate_scores={"V": {3: -2.5}})})])
    )
    text = ParsedPage(report.html).text
    assert set(report.figures[0]) - {"support"} == {"scores", "density"}
    assert "A score aic normal components 2" in text and "P(K)" not in text
    assert "degenerate: -2.500" in text


def test_ties_notes_bounds_and_disagreement_are_shown(dataset_record):
    factors = {1: BayesFactor(value=0.002, bound=True), 3: BayesFactor(value=0.31, error=0.02)}
    first = make_posterior_fit(
        {"model": "same", "bayes_factors": factors}, k_tied=[3], notes=["Binned finely."]
    )
    second = make_posterior_fit({"model": "same"}, k_posterior={2: 0.55, 3: 0.45})
    text = ParsedPage(render_page(evaluate_all([Analysis(dataset_record, {"a": first, "b": second})]))).text
    for expected in (
        "2 (ties with 3)",
        "Binned finely.",
        "K = 1 ≤ 0.0020",
        "0.31 ± 0.02",
        "a and b differ by",
    ):
        assert expected in text
