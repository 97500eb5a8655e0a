"""The report of multiple datasets."""

import pytest

from mixcount.report import page, writer
from mixcount.report.writer import write_report
from reports import ParsedPage, analyze_dataset, evaluate_all, load_case, read_csv_rows, rename_dataset


@pytest.fixture(scope="module")
def em_analysis():
    return analyze_dataset(load_case("two_groups"), "em")


def test_datasets_of_one_input_share_one_figure_and_one_table(em_analysis, tmp_path):
    terminal_texts = write_report(
        evaluate_all([rename_dataset(em_analysis, f"site/{index}") for index in range(11)]), tmp_path
    )
    parsed_page = ParsedPage((tmp_path / "report.html").read_text("utf-8"))
    assert "Of the 11 datasets, 11 have 2 groups" in parsed_page.text and not terminal_texts
    assert "in 11 datasets, one above another" in parsed_page.images[0]["alt"]
    assert (
        parsed_page.text.index("10 1 60%")
        < parsed_page.text.index("site/10 100 2")
        < parsed_page.text.index("small enough")
    )
    assert {file.name for file in tmp_path.glob("figures/*.p*")} == {"site-stack.pdf", "site-stack.png"}


def test_many_datasets_are_subsampled_in_the_figure_and_complete_in_the_tables(
    em_analysis, tmp_path, monkeypatch
):
    monkeypatch.setattr(writer, "MAX_STACKED_DATASETS", 2)
    monkeypatch.setattr(page, "MAX_DATASETS_BY_DETAIL_LEVEL", {"brief": 0, "full": 0, "table": 9})
    write_report(
        evaluate_all(rename_dataset(em_analysis, f"site/{index}") for index in range(4)), tmp_path, 4
    )
    parsed_page = ParsedPage((tmp_path / "report.html").read_text("utf-8"))
    assert "in 2 datasets" in parsed_page.images[0]["alt"] and "sample of the datasets" in parsed_page.text
    assert "site/3 100 2" in parsed_page.text and em_analysis.fits["em"].details.method in parsed_page.text
    assert [len(read_csv_rows(tmp_path / name)) for name in ("groups.csv", "summary.csv")] == [8, 4]
