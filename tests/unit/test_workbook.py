"""Sheet selection, merged cells and number formats of workbooks."""

import zipfile
from datetime import time, timedelta

import numpy as np
import openpyxl
import pandas as pd
import pytest
import xlwt

from input_data import ROW_COUNT, SHORT_VALUES, TAGS, VALUES, join_notes, load_single_dataset
from mixcount.errors import MixcountError
from mixcount.io.options import DataOptions
from mixcount.preprocessing.loading import read_datasets


@pytest.fixture
def write_sheets(tmp_path):
    def save_book(**sheets):
        book = openpyxl.Workbook()
        for name, lines in sheets.items():
            sheet = book.create_sheet(name)
            for line in lines:
                sheet.append(line)
        book.save(tmp_path / "book.XLSX")
        return tmp_path / "book.XLSX"

    return save_book


def test_sheets_are_selected_and_errors_give_the_row(write_sheets):
    lines = [
        [],
        [None, "Survey"],
        [],
        [None, "id", "x"],
        *([None, 100 + i, x] for i, x in enumerate(SHORT_VALUES)),
    ]
    dataset = load_single_dataset(
        write_sheets(About=[["Version", 2]], Data=[*lines, [None, "Total", sum(SHORT_VALUES)]]), id="id"
    )
    assert (dataset.values[:, 0].tolist(), dataset.ids[0]) == (SHORT_VALUES, "100")
    numeric_cells = [987, 1.234, 2.345, 640, 3.456]
    two_sheet_path = write_sheets(A=lines, B=[["x"], *([x] for x in numeric_cells)])
    assert load_single_dataset(two_sheet_path, sheet="b").values[:, 0].tolist() == numeric_cells
    with pytest.raises(MixcountError, match="--sheet: 'A', 'B'"):
        load_single_dataset(two_sheet_path)
    with pytest.raises(MixcountError, match="row 12, column 'x': 'lost'"):
        load_single_dataset(write_sheets(A=[*lines, [None, 200, "lost"]]))
    two_sheet_path.write_text("not a workbook")
    with pytest.raises(MixcountError, match="cannot be opened"):
        load_single_dataset(two_sheet_path)


def test_merged_cells_and_formulas_with_no_stored_values(tmp_path):
    book, path = openpyxl.Workbook(), tmp_path / "book.xlsx"
    for line in [
        [],
        [None, "Survey"],
        [None, "site", "len"],
        *([None, "AB"[i // 30], x] for i, x in enumerate(VALUES)),
    ]:
        book.active.append(line)
    for cells in ("B2:C2", "B4:B33", "B34:B63"):
        book.active.merge_cells(cells)
    for name, ids in {"id": range(60), "tag": TAGS[:60]}.items():
        sheet = book.create_sheet(name)
        for line in [[name, "len"], *([i, "=A1*2"] for i in ids)]:
            sheet.append(line)
    book.save(path)
    sites = read_datasets(path, DataOptions(by="site", sheet="Sheet"), "t")
    assert {site.name: site.values[:, 0].tolist() for site in sites} == {
        "t/A": VALUES[:30],
        "t/B": VALUES[30:],
    }
    for name in ("id", "tag"):
        with pytest.raises(MixcountError, match="no values in 'len'; if those are formulas"):
            read_datasets(path, DataOptions(sheet=name), "t")


def write_workbook(path, cells, number_format):
    book = openpyxl.Workbook()
    book.active["C3"] = "x"
    for row, cell in enumerate(cells, start=4):
        book.active.cell(row, 3, cell).number_format = number_format
    book.save(path)
    return path


def test_durations_are_hours_and_not_times_of_day(tmp_path, rng):
    seconds = rng.integers(600, 3000, ROW_COUNT)
    durations = [timedelta(seconds=int(second)) for second in seconds]
    for data, expected in [
        (write_workbook(tmp_path / "a.xlsx", durations, "[h]:mm:ss"), seconds / 3600),
        (
            write_workbook(tmp_path / "b.xlsx", [50 * duration for duration in durations], "[h]:mm:ss"),
            seconds / 72,
        ),
        (write_workbook(tmp_path / "c.xlsx", durations, "mm:ss"), seconds / 3600),
        (pd.Series(durations), seconds / 3600),
    ]:
        dataset = load_single_dataset(data)
        assert dataset.period is None and dataset.values[:, 0] == pytest.approx(expected)
        assert "converted to hours" in join_notes(dataset)
    times = [time(*divmod(int(second) % 1440, 60)) for second in seconds]
    assert load_single_dataset(write_workbook(tmp_path / "d.xlsx", times, "h:mm"), column="x").period == 24


@pytest.mark.parametrize("decimal", [None, ","])
def test_workbook_percentages_agree_with_text(tmp_path, write_csv, measurements, decimal):
    expected = load_single_dataset(write_csv({"x": [f"{value}%" for value in measurements]})).values
    percentages = write_workbook(tmp_path / "a.xlsx", measurements / 100, "0.0%")
    literal_signs = write_workbook(tmp_path / "b.xlsx", measurements, '0.0"%"')
    for path in (percentages, literal_signs):
        assert np.array_equal(load_single_dataset(path, decimal=decimal).values, expected)


def test_xls_and_ods_percentages_agree_with_text(tmp_path, measurements):
    book, style = xlwt.Workbook(), xlwt.easyxf(num_format_str="0.0%")
    sheet = book.add_sheet("data")
    for row, value in enumerate(measurements.repeat(2), start=2):
        sheet.write(row, 2, value / 100, style)
    book.save(tmp_path / "book.xls")

    rows = "".join(
        '<table:table-row table:number-rows-repeated="2"><table:table-cell table:number-columns-repeated="2"/>'
        f'<table:table-cell office:value-type="percentage" office:value="{value / 100}"/></table:table-row>'
        for value in measurements
    )
    namespaces = (
        f'xmlns:{name}="urn:oasis:names:tc:opendocument:xmlns:{name}:1.0"' for name in ("office", "table")
    )
    with zipfile.ZipFile(tmp_path / "book.ods", "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("META-INF/manifest.xml", "<manifest/>")
        archive.writestr(
            "content.xml",
            f'<office:document-content {" ".join(namespaces)}><table:table table:name="data">'
            '<table:table-row table:number-rows-repeated="2"><table:table-cell/></table:table-row>'
            f"{rows}</table:table></office:document-content>",
        )
    for name in ("book.xls", "book.ods"):
        assert np.array_equal(load_single_dataset(tmp_path / name).values[:, 0], measurements.repeat(2))
