"""Delimiters, encodings, headers and number formats of text files, and the errors for invalid ones."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from input_data import (
    ROW_COUNT,
    SHORT_VALUES,
    VALUES,
    format_rows,
    format_short_rows,
    load_single_dataset,
    read_input_table,
)
from mixcount.errors import MixcountError
from mixcount.io import files

VALID_FILES = {
    "no header": (format_short_rows("{x}"), "column 1"),
    "no header, labels": (format_short_rows("s{i},{x}"), "column 2"),
    "name with a space": ("Body length\n" + format_short_rows("{x}"), "Body length"),
    "name with a comma": ("Length, mm\n" + format_short_rows("{x}"), "Length, mm"),
    "name with digits": ("Air quality\nPM2.5\n" + format_short_rows("{x}"), "PM2.5"),
    "name of two lines": ('id,"Length\n(mm)"\n' + format_short_rows("s{i},{x}"), "Length (mm)"),
    "sodium": ("Na\n" + format_short_rows("{x}"), "Na"),
    "year": ("site,2019\n" + format_short_rows("s{i},{x}"), "2019"),
    "CR line endings": (("id,x\n" + format_short_rows("s{i},{x}")).replace("\n", "\r"), "x"),
    "doubled CR line endings": (("x\n" + format_short_rows("{x}")).replace("\n", "\r\r\n"), "x"),
    "tabs": ("id\tx\n" + format_short_rows("pond {i}, north\t{x}"), "x"),
    "semicolons in text": ("id,x\n" + format_short_rows("a;{i};b,{x}"), "x"),
    "semicolons": ("id;x;\n" + format_short_rows("s{i};{x};", ",") + ";;\n;;\n", "x"),
    "decimal commas, one column": ("x\n" + format_short_rows("{x}", ","), "x"),
    "quoted decimal commas": ("id,x\n" + format_short_rows('s{i},"{x}"', ","), "x"),
    "aligned": ("  id      x\n" + format_short_rows("  s{i}   {x}"), "x"),
    "spaces and decimal commas": ("id x\n" + format_short_rows("s{i} {x}", ","), "x"),
    "spaces in labels": ("id,x\n" + format_short_rows("Sample {i},{x}"), "x"),
    "pandas index": (",x\n" + format_short_rows("{i},{x}"), "x"),
    "pandas Series": (",0\n" + format_short_rows("{i},{x}"), "0"),
    "pandas Series, no index": ("0\n" + format_short_rows("{x}"), "0"),
    "R write.csv": ('"","x"\n' + format_short_rows('"{j}",{x}'), "x"),
    "R write.table": ('"x"\n' + format_short_rows('"{j}" {x}'), "x"),
    "numeric ids": ("Sample ID,x\n" + format_short_rows("10{j},{x}"), "x"),
    "numpy header": ("# made in 2024\n# x\n" + format_short_rows("{x}"), "x"),
    "comments": ("x\n# batch 1\n" + format_short_rows("{x}") + "# end, 7 rows\n", "x"),
    "ids with a hash": ("id,x\n" + format_short_rows("#{j},{x}"), "x"),
    "title": ("Survey of 2024\n\nid,x\n" + format_short_rows("s{i},{x}"), "x"),
    "padded title": ("Survey,,\nid,x,note\n" + format_short_rows("s{i},{x},"), "x"),
    "metadata preamble": ("Device,B7\nSamples,7\n\nid,x\n" + format_short_rows("s{i},{x}"), "x"),
    "metadata, wide table": ("Gain,2.5\nid,x,note\n" + format_short_rows("s{i},{x},ok"), "x"),
    "units": ("x\n(mm)\n" + format_short_rows("{x}"), "x"),
    "units, no label": ("id,x\n,furlongs\n" + format_short_rows("s{i},{x}"), "x"),
    "summary": ("id,x\n" + format_short_rows("s{i},{x}") + "\nN,7\nMean,14.5\nSD,5.8\n", "x"),
    "Total as a category": (
        "fraction,x\n"
        + format_short_rows("dissolved,{x}")
        .replace("dissolved,8", "Total,8")
        .replace("dissolved,21", "Total,21"),
        "x",
    ),
    "percent": ("x\n" + format_short_rows("{x}%"), "x"),
    "currency": ("id;x\n" + format_short_rows("s{i};{x} €", ","), "x"),
}


@pytest.mark.parametrize("case", VALID_FILES)
def test_common_file_variants_give_the_same_values(write_csv, case):
    text, name = VALID_FILES[case]
    dataset = load_single_dataset(write_csv(text))
    assert dataset.values[:, 0].tolist() == SHORT_VALUES
    assert dataset.columns == (name,)
    assert dataset.ids.tolist() == list(range(1, 8))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_encodings_and_letter_case(write_csv, encoding):
    path = write_csv("Probe;Länge;Größe\n" + format_short_rows("Bäche {i};{x};{j}", ","), encoding)
    dataset = load_single_dataset(path, column="LÄNGE", id="probe")
    assert (dataset.columns, dataset.ids[0], dataset.values[:, 0].tolist()) == (
        ("Länge",),
        "Bäche 0",
        SHORT_VALUES,
    )


GROUPED_NUMBERS = [987, 1234, 2500, 640, 12000]


@pytest.mark.parametrize(
    ("text", "options", "expected"),
    [
        ('x\n987\n"1,234"\n"2,500"\n640\n"12,000"\n', {"decimal": "."}, GROUPED_NUMBERS),
        ("x\n987\n1.234\n2.500\n640\n12.000\n", {"decimal": ","}, GROUPED_NUMBERS),
        ("x\n987.0\n1,234.0\n2,500.0\n640.0\n12,000.0\n", {}, GROUPED_NUMBERS),
        ("id;x\na;987,0\nb;1.234,0\nc;2.500,0\nd;640,0\ne;12.000,0\n", {}, GROUPED_NUMBERS),
        ("x\n987\n1 234\n2\N{NO-BREAK SPACE}500\n640\n12'000\n", {}, GROUPED_NUMBERS),
        (format_short_rows("{x}", ","), {"decimal": ","}, SHORT_VALUES),
        (format_short_rows("{i}.5 {x}"), {"column": "2"}, SHORT_VALUES),
        ("x\n" + format_short_rows("\N{MINUS SIGN}{x}"), {}, [-x for x in SHORT_VALUES]),
        ("x\n" + "".join(f"{x}\n" for x in range(1, 12)) + "66\n", {}, list(range(1, 12))),
    ],
)
def test_number_formats_are_parsed(write_csv, text, options, expected):
    assert load_single_dataset(write_csv(text), **options).values[:, 0].tolist() == expected


def test_missing_values_preserve_row_indices(write_csv):
    dataset = load_single_dataset(
        write_csv("x\nNA\n\n" + format_short_rows("{x}") + "NaN\nn/a\nNULL\n#N/A\n-\n.\n\n\n")
    )
    assert (len(dataset.ids), dataset.input_indices.tolist()) == (15, list(range(2, 9)))


def test_inequalities_are_censored_values(write_csv):
    dataset = load_single_dataset(
        write_csv("x\n<1.5\n< 0.5\n<=2\n≤3\n>500\n≥ 40\n" + format_short_rows("{x}"))
    )
    assert dataset.values[:6, 0].tolist() == [1.5, 0.5, 2, 3, 500, 40]
    assert dataset.censored.tolist() == [-1] * 4 + [1] * 2 + [0] * 7


@pytest.mark.parametrize("name", ["CO₂", "δ13C", "µg/L", "Größe"])
def test_non_ascii_column_names_are_decoded(write_csv, name):
    dataset = load_single_dataset(write_csv(f"site,{name}\n" + format_rows("A,{x}") + "A,≤3\n"), column=name)
    assert (dataset.columns, dataset.values[-1, 0]) == ((name,), 3)


@pytest.mark.parametrize("separators", [["\t"], ["\t", "   "], ["\t", "\t\t", " \t"], ["\t"] * 9 + [" "]])
def test_mixed_tabs_and_spaces(write_csv, rng, measurements, separators):
    lines = [f"{value}{rng.choice(separators)}{index % 7}\n" for index, value in enumerate(measurements)]
    dataset = load_single_dataset(write_csv("x    dose\n" + "".join(lines)), column=["x", "dose"])
    assert np.array_equal(dataset.values, np.c_[measurements, np.arange(ROW_COUNT) % 7])


def test_empty_cells_and_spaces_in_names_keep_the_tab_delimiter(write_csv, measurements):
    indexed = pd.DataFrame({"body length": measurements}).to_csv(sep="\t")
    assert load_single_dataset(write_csv(indexed)).columns == ("body length",)
    lines = [f"s{index}\t" + "\t" * (index % 2) + f"{value}\n" for index, value in enumerate(measurements)]
    dataset = load_single_dataset(write_csv("name\ta\tb\n" + "".join(lines)), column="b")
    assert np.array_equal(dataset.values[:, 0], measurements[1::2])


INVALID_FILES = [
    ("site,x\nA,1.5\nA,2.25\nA Total,3.75\n" + format_short_rows("B,{x}"), {}, "line 4 .*is a subtotal"),
    ("", {}, "empty"),
    ("id,x\n", {}, "no rows of data"),
    ("a,b\n" + format_short_rows("{x},{x}1"), {}, "'a', 'b'.*--column"),
    ("eggs,nests\n" + format_short_rows("{j},{i}0"), {}, "--column 'eggs' --count 'nests'"),
    ("eggs,nests\n1,40\n2,10\n3,60\n4,20\n5,50\n6,30\n", {}, "several columns.*'eggs', 'nests'"),
    ("x\n" + format_short_rows("{x}"), {"column": "y"}, "no column 'y'.*'x'"),
    ("x,x\n" + format_short_rows("{x},{x}"), {"column": "x"}, "2 columns are called 'x'"),
    ("x\nabout 3.5\n" + format_short_rows("{x}"), {}, "line 2, column 'x': 'about 3.5' is not a number"),
    ("x\n1.5\nlost\n" + format_short_rows("{x}"), {}, "line 3.*'lost'"),
    ("id,x\ns9,lost\n" + format_short_rows("s{i},{x}"), {}, "line 2.*'lost'"),
    ("Males\n1.5\n2.5\n\nFemales\n" + format_short_rows("{x}"), {}, "line 5.*'Females'"),
    ("x\n" + format_short_rows("{x}") + "1_2\n", {}, "line 9.*'1_2'"),
    ("x\n" + format_short_rows("{x}") + "10²\n", {}, "line 9"),
    ("x\n" + format_short_rows("{x}") + "5%\n", {}, "line 9.*% sign"),
    ("x\n" + format_short_rows("{x} mm"), {}, "units in the header"),
    ("x\n" + format_short_rows("{x}") + "-Inf\n", {}, "line 9.*infinite"),
    ("x\n1.5\n" + format_short_rows("({x})"), {}, "line 3.*minus sign"),
    ("x\nND\n" + format_short_rows("{x}"), {}, "line 2.*detection limit"),
    ("x\n" + format_short_rows("{x}") + "<LOD\n", {}, "line 9.*detection limit"),
    ("id;x\n" + format_short_rows("s{i};{x}") + "s7;1,5\n", {}, "line 9.*'1,5'.*decimal"),
    ("id,x\n" + format_short_rows("s{i},{x}") + "s7,1,5\n", {}, "line 9 has 3 cell"),
    ("id,x\n" + format_short_rows("s{i},{x}", ","), {"column": "x"}, "line 2 has 3 cell"),
    ("a b c\n" + format_short_rows("{x} {x} {x}") + "1.5 2.5\n", {"column": "b"}, "line 9 has 2 cell"),
    (
        "x,note\n" + format_short_rows("{x},ok") + '1.5,"tall\n' + format_short_rows("{x},ok"),
        {},
        "line 9.*quotation mark",
    ),
    ('x\n987\n"1,234"\n"2,500"\n640\n"12,000"\n', {}, "line 3.*'1,234'.*--decimal"),
    ("id;x\na;987\nb;1.234\nc;2.500\nd;640\ne;12.000\n", {}, "line 3.*'1.234'.*--decimal"),
    (format_short_rows("{x}", ","), {}, "'20,5'.*--decimal"),
    ("x\n" + format_short_rows("{x}") + "0\n", {"transform": "log"}, "line 9.*no logarithm"),
    ("x,n\n" + format_short_rows("{x},{i}") + "3,-1\n", {"count": "n"}, "line 9, column 'n'.*negative"),
    ("x,n\n" + format_short_rows("{x},{x}"), {"count": "n"}, "line 2.*not an integer"),
    ("x,e\n" + format_short_rows("{x},-{x}"), {"error": "e"}, "line 2.*negative"),
    ("x,e\n" + format_short_rows("{x},5%"), {"error": "e"}, "line 2.*% sign"),
    ("x\n" + format_short_rows("<{x}"), {}, "every value.*is censored"),
    ("x\n" + format_short_rows("{x}"), {"sheet": "a"}, "--sheet"),
    ("PK\x03\x04\0\0\0\0\x08\0", {}, "save it as CSV"),
]


@pytest.mark.parametrize(
    ("text", "options", "cause"), INVALID_FILES, ids=[cause for *_, cause in INVALID_FILES]
)
def test_errors_name_the_file_and_the_cause_in_one_line(write_csv, text, options, cause):
    with pytest.raises(MixcountError, match=f"^my data é.csv: .*{cause}") as error:
        load_single_dataset(write_csv(text, name="my data é.csv"), **options)
    assert "\n" not in str(error.value)


@settings(derandomize=True, max_examples=100, deadline=None)
@given(
    values=st.lists(st.none() | st.floats(-1e12, 1e12), max_size=20),
    style=st.sampled_from([",.", ";.", ";,", "\t.", "\t,", "|.", " .", " ,"]),
    title=st.sampled_from(["", "Results\n", "Run 12 of 30\n\n", "# 3 notes, 2 lost\n"]),
    line_ending=st.sampled_from(["\n", "\r\n", "\r"]),
    quote=st.sampled_from(["", '"']),
)
def test_written_values_round_trip_exactly(tmp_path_factory, values, style, title, line_ending, quote):
    values, (delimiter, mark) = [*values, *SHORT_VALUES], style
    cells = ["NA" if x is None else repr(x).replace(".", mark) for x in values]
    lines = [("id", "x"), *((f"s{i}", cell) for i, cell in enumerate(cells))]
    text = title + "".join(delimiter.join(quote + cell + quote for cell in line) + "\n" for line in lines)
    path = tmp_path_factory.getbasetemp() / "round_trip.csv"
    path.write_bytes(text.replace("\n", line_ending).encode())
    dataset = load_single_dataset(path)
    assert dataset.values[:, 0].tolist() == [x for x in values if x is not None]
    assert dataset.input_indices.tolist() == [i for i, x in enumerate(values) if x is not None]


@pytest.mark.parametrize(("delimiter", "mark"), [",.", ";,", " ."])
def test_regular_rows_are_read_with_arrow(write_csv, monkeypatch, delimiter, mark):
    monkeypatch.setattr(files, "ARROW_MIN_BYTES", 0)
    text = "Survey\nid|len\n" + format_rows("00{i}|{x}", ["NA", *VALUES]) + "\n\n"
    table = read_input_table(write_csv(text.replace(".", mark).replace("|", delimiter)), id="id")
    assert table.value_columns[0].cells.dtype == float and table.value_columns[0].cells[1:].tolist() == VALUES
    assert (table.auxiliary_columns["id"].cells[7], table.value_columns[0].locations[7]) == ("007", 10)
