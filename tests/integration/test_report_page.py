"""The page, figure files and summary files, from fits by several backends."""

import base64
import json
import re
import shutil
from dataclasses import replace

import numpy as np
import pytest

from mixcount.execution.output_directory import REPORT_FILES
from mixcount.interface.declaration import COUNTS_DESCRIPTIONS
from mixcount.io.options import DataOptions
from mixcount.preprocessing.loading import load_datasets
from mixcount.report import page
from mixcount.report.colors import BUILTIN_FIT_COLORS
from mixcount.report.page import build_page, render_fit, render_page
from mixcount.report.writer import write_report
from mixcount.selection.verdict.rule import decide_verdict
from mixcount.storage.analysis import Analysis, FitSummary
from mixcount.storage.schema import Diagnostics, FitRecord
from reports import (
    ParsedPage,
    analyze_dataset,
    evaluate_all,
    extract_svg_text,
    load_case,
    make_posterior_fit,
    make_scored_fit,
    make_unsuccessful_fit,
    read_csv_rows,
    rename_dataset,
)


@pytest.fixture(scope="module")
def analysis():
    return analyze_dataset(load_case("two_groups"), "em", "dp_gibbs", "mfm", "mclust")


@pytest.fixture(scope="module")
def report_directory(analysis, tmp_path_factory):
    directory = tmp_path_factory.mktemp("report")
    write_report(evaluate_all([analysis]), directory)
    return directory


@pytest.fixture(scope="module")
def parsed_page(report_directory):
    return ParsedPage((report_directory / "report.html").read_text(encoding="utf-8"))


def test_sections_are_in_order_and_details_are_collapsed(analysis, report_directory, parsed_page):
    verdict = decide_verdict(analysis)
    section_texts = [
        verdict.headline or verdict.text,
        "Method Fit What it counts",
        "Group Share Size Mean SD",
        "Cut-off",
    ]
    section_texts += ["How sure", "Log likelihood", "In more detail", "Diagnostics", "Made with mixcount"]
    indices = [parsed_page.text.index(text) for text in section_texts]
    assert indices == sorted(indices)
    assert parsed_page.images[0]["alt"].startswith("Each method's answer")
    html = (report_directory / "report.html").read_text("utf-8")
    for title in ("Diagnostics", "Bayes factors", "Prior sensitivity"):
        assert f'<details class="collapsible"><summary>{title}</summary>' in html
    assert "same model agree" not in html and "<details open" not in html


def test_page_shows_the_estimates_and_method_of_each_fit(analysis, parsed_page):
    for label, fit in analysis.fits.items():
        assert fit.details.method.rstrip(".") in parsed_page.text
        assert fit.details.about.citation in parsed_page.text
        assert all(f"{name} {version}" in parsed_page.text for name, version in fit.record.versions.items())
        if fit.record.k_posterior:
            row = f"{re.escape(fit.details.about.title)} {label} occupied normal components 2 .{{0,20}} "
            assert re.search(f"{row}{fit.record.k_mean:.1f}", parsed_page.text)
    assert f"{analysis.fits['mclust'].record.k_scores[2]:.3f}" in parsed_page.text
    rows = re.search(r"Weight Size Mean SD (.*?) In the original units", parsed_page.text)[1]
    values = np.array(re.sub(r"\S+ to \S+", "", rows).split(), float).reshape(2, 5)
    np.testing.assert_allclose(values[:, :4], [[1, 0.6, 60, 10], [2, 0.4, 40, 20]], rtol=0.03)


def test_page_is_self_contained_and_images_have_alt_text(parsed_page):
    links = [
        attributes[key] for _, attributes in parsed_page.tags for key in ("src", "href") if key in attributes
    ]
    assert links and all(link.startswith(("data:", "#")) for link in links)
    for image in parsed_page.images:
        assert len(image["alt"]) > 20
        assert extract_svg_text(base64.b64decode(image["src"].partition(",")[2])).strip()


def test_figure_files_use_the_color_of_each_fit(report_directory):
    figures = {
        file.stem.removeprefix("two_groups-"): file.read_text("utf-8")
        for file in report_directory.glob("figures/*.svg")
    }
    assert {"posterior", "scores", "counts", "sensitivity", "density", "predictive", "traces"} <= set(figures)
    for name in ("posterior", "counts", "sensitivity", "density", "traces"):
        assert BUILTIN_FIT_COLORS["dp_gibbs"] in figures[name]
        assert COUNTS_DESCRIPTIONS["clusters"] in extract_svg_text(figures[name])
    assert all(count in extract_svg_text(figures["counts"]) for count in ("modes", "non-local"))
    assert "alpha" in extract_svg_text(figures["parameters"])


def test_summary_files_contain_the_fit_records(analysis, report_directory):
    summary = json.loads((report_directory / "summary.json").read_text("utf-8"))
    entry = summary["datasets"]["two_groups"]
    assert (summary["format"], entry["n"], entry["verdict"]["k"]) == (2, 100, 2)
    assert {label: FitRecord(**fit) for label, fit in entry["fits"].items()} == {
        label: fit.record for label, fit in analysis.fits.items()
    }
    rows = read_csv_rows(report_directory / "summary.csv")
    assert [(row["label"], row["k"], row["verdict_k"]) for row in rows] == [
        (label, "2", "2") for label in analysis.fits
    ]


def test_rendering_is_deterministic(analysis, report_directory):
    assert render_page(evaluate_all([analysis])) == (report_directory / "report.html").read_text("utf-8")


def test_stale_generated_figures_are_deleted_but_copies_are_not(analysis, report_directory, tmp_path):
    shutil.copytree(report_directory / "figures", directory := tmp_path / "figures")
    generated_files = [directory / f"two_groups-groups.{suffix}" for suffix in ("svg", "pdf", "png")]
    copies = [shutil.copy(file, directory / f"paper{file.suffix}") for file in generated_files]
    write_report(evaluate_all([Analysis(analysis.dataset, {"a": make_posterior_fit()})]), tmp_path)
    assert all(copy.exists() for copy in copies) and not any(file.exists() for file in generated_files)


@pytest.mark.parametrize(
    ("changes", "flag"),
    [
        ({"diagnostics": Diagnostics(converged=False)}, "not converged"),
        ({"treated_as_exact": True}, "treated as exact"),
    ],
)
def test_flag_follows_every_occurrence_of_the_fit_label(analysis, changes, flag):
    fit = analysis.fits["dp_gibbs"]
    flagged = FitSummary(fit.record.model_copy(update=changes), fit.details)
    report = build_page(evaluate_all([Analysis(analysis.dataset, {"flagged": flagged})]))
    assert all(
        flag in extract_svg_text(figure.to_svg(""))
        for figure in (report.figures[0] | {"support": None}).values()
        if figure
    )
    texts_after_label = re.findall(
        r"</i>flagged</span>(.{0,60})", report.html.partition('class="methods"')[0]
    )
    assert len(texts_after_label) >= 5 and all(flag in text for text in texts_after_label)
    assert flag in render_fit("flagged", flagged)


@pytest.mark.filterwarnings("error")
def test_user_supplied_names_are_escaped(analysis, tmp_path):
    name = "=<b>$\\frac$ 1.23456 長さ/../&"
    renamed_analysis = rename_dataset(analysis, name, columns=(name + "\x0b",), source=name)
    fit = renamed_analysis.load_fit("mfm")
    relabeled = replace(renamed_analysis, fits={name: analysis.fits["mfm"]}, load_fit=lambda _: fit)
    write_report(evaluate_all([relabeled]), tmp_path)
    html = (tmp_path / "report.html").read_text("utf-8")
    assert name in ParsedPage(html).text and "<b>$" not in html
    assert {file.name for file in tmp_path.iterdir()} == {*REPORT_FILES, "figures"}
    for figure in ("density", "groups"):
        (file,) = tmp_path.glob(f"figures/*-{figure}.svg")
        assert name in extract_svg_text(file.read_text("utf-8"))
    assert (tmp_path / "summary.csv").read_text("utf-8").splitlines()[1].startswith("'=")


def test_multivariate_data_get_pair_plots():
    values = np.random.default_rng(1).normal(np.repeat([0, 9], 40)[:, None], size=(80, 6))
    (dataset,) = load_datasets(values, DataOptions())
    (figures,) = build_page(evaluate_all([analyze_dataset(dataset, "mclust")])).figures
    assert {"groups", "profile", "markers"} <= set(figures)
    assert (len(figures["pairs"].panels), len(figures["density"].panels)) == (10, 5)
    assert "5 of the 6 columns" in figures["pairs"].full_caption


def test_oversized_page_falls_back_to_a_lower_detail_level(analysis, report_directory, monkeypatch):
    monkeypatch.setattr(page, "MAX_PAGE_BYTES", (report_directory / "report.html").stat().st_size // 2)
    html = render_page(evaluate_all([analysis]))
    assert len(html.encode()) <= page.MAX_PAGE_BYTES and "small enough to send" in html


def test_fit_renders_as_a_notebook_fragment(analysis):
    for fit in (analysis.fits["mfm"], analysis.fits["mclust"], make_posterior_fit(), make_scored_fit()):
        fragment = ParsedPage(render_fit("custom", fit))
        assert "custom: K = 2" in fragment.text and len(fragment.images) == 1
    assert "reason for failed" in render_fit("custom", make_unsuccessful_fit("failed"))
