"""The report of several named methods, from synthetic fit records."""

import matplotlib.text
import pytest
from matplotlib import pyplot

from mixcount.interface.declaration import CrossCheck
from mixcount.postprocessing.dataset_summary import describe_dataset
from mixcount.report.figures.export import create_pyplot_figure
from mixcount.report.page import build_page
from mixcount.storage.analysis import Analysis, FitSummary
from plotted_mixtures import list_texts
from reports import (
    ParsedPage,
    evaluate_all,
    load_case,
    make_posterior_fit,
    make_scored_fit,
    make_unsuccessful_fit,
)


def build_report(fits):
    return build_page(evaluate_all([Analysis(describe_dataset(load_case("two_groups")), fits)]))


def make_cross_check(**cross_check):
    fit = make_posterior_fit()
    about = fit.details.about.model_copy(update={"cross_check": CrossCheck(**cross_check)})
    return FitSummary(fit.record, fit.details.model_copy(update={"about": about}))


def make_dirichlet_fit(**record):
    return make_posterior_fit({"model": "same"}, traits=["dirichlet_process"], **record)


@pytest.mark.parametrize(
    ("other_fits", "expected"),
    [
        ({}, False),
        ({"b": make_unsuccessful_fit("failed")}, False),
        ({"b": make_posterior_fit()}, True),
        ({"b": make_cross_check(quick_values=2000), "c": make_unsuccessful_fit("skipped")}, False),
        ({"b": make_cross_check(), "c": make_unsuccessful_fit("skipped")}, True),
    ],
    ids=["one method", "one result", "all named", "default methods", "added cross-check"],
)
def test_comparison_opens_the_page_only_if_several_methods_were_named(other_fits, expected):
    page = ParsedPage(build_report({"a": make_scored_fit()} | other_fits).html)
    assert page.images[0]["alt"].startswith("Each method's answer") is expected
    assert page.text.count("Method Fit What it counts") == 1


@pytest.mark.parametrize(("probability", "result"), [(0.74, "agree"), (0.55, "differ")])
def test_figure_has_every_answer_the_test_of_agreement_and_the_criterion(probability, result):
    second = make_dirichlet_fit(k_posterior={2: probability, 3: 1 - probability})
    report = build_report({"a": make_dirichlet_fit(), "b": second, "c": make_scored_fit()})
    figure = report.figures[0]["comparison"]
    answers, overlay, criterion = (panel.alt for panel in figure.panels)
    assert f"A sampler: K = 2 (75%). A sampler: K = 2 ({probability:.0%}). A score: K = 2." in answers
    assert f"posteriors {result}" in overlay and f"difference {0.75 - probability:.3f}" in overlay
    assert criterion.startswith("AIC of scorer")


def test_pyplot_figure_has_the_same_texts_and_axes_in_data_coordinates():
    figure = build_report({"a": make_posterior_fit(), "b": make_scored_fit()}).figures[0]["comparison"]
    plotted = create_pyplot_figure(figure.panels, figure.column_count)
    pyplot.close(plotted)
    texts = [artist for artist in plotted.artists if isinstance(artist, matplotlib.text.Text)]
    assert [text.get_text() for text in texts] == list_texts(figure)
    tick_labels = [text for text in texts if text.get_text() == "3"]
    for axes, label in zip(plotted.axes, tick_labels, strict=True):
        label_x = label.get_transform().transform(label.get_position())[0]
        assert axes.transData.transform((3, 0))[0] == pytest.approx(label_x)
