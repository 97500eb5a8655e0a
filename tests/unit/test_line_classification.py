"""Each line of a file is the header, data, or counted as skipped. An ambiguous line is an error."""

from time import process_time

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from input_data import (
    LONG_VALUES,
    VALUES,
    format_rows,
    load_single_dataset,
    read_input_table,
)
from mixcount.errors import MixcountError
from mixcount.io import files
from mixcount.io.options import DataOptions
from mixcount.preprocessing.loading import read_datasets

LABELED_TABLE = "name,len\n" + format_rows("s{i},{x}")
MEAN = np.mean(VALUES)
SD = np.std(VALUES, ddof=1)
SUMMARY_REASON = "summary row(s)"
MISSING_REASON = "row(s) with no usable value"


VALID_FILES = {
    "short rows with a hash": (
        "name,len,note\n" + format_rows("#A{i},{x}", VALUES[:30]) + format_rows("#B{i},{x},ok", VALUES[30:]),
        {},
    ),
    "mean and sd": (LABELED_TABLE + f"Mean,{MEAN:.2f}\nSD,{SD:.2f}\nCV%,10.1\n", {SUMMARY_REASON: 3}),
    "statistics, no mean": (
        LABELED_TABLE + f"n,60\nMin,{min(VALUES)}\nMax,{max(VALUES)}\n",
        {SUMMARY_REASON: 3},
    ),
    "in another language": (
        LABELED_TABLE + f"Keskiarvo,{MEAN:.2f}\nKeskihajonta,{SD:.2f}\n",
        {SUMMARY_REASON: 2},
    ),
    "unlabeled mean": ("len\n" + format_rows("{x}") + f"{MEAN}\n", {SUMMARY_REASON: 1}),
    "after a blank line": (LABELED_TABLE + f"\n,{MEAN:.1f}\n", {SUMMARY_REASON: 1, "blank line(s)": 1}),
    "total in thousands": (LABELED_TABLE + f',"{sum(VALUES):,.2f}"\n', {SUMMARY_REASON: 1}),
    "total in the first row": (
        f"name,len\nTotal,{sum(VALUES):.2f}\n" + format_rows("s{i},{x}"),
        {SUMMARY_REASON: 1},
    ),
    "leading missing values": (
        "id,len\n" + format_rows("{j},{x}", [""] * 520 + VALUES),
        {MISSING_REASON: 520},
    ),
    "concatenated files": (
        "".join("name,len\n" + format_rows("s,{x}", x) for x in (VALUES[:30], VALUES[30:])),
        {"repeated header(s)": 1},
    ),
    "Max is a name": ("name,len\n" + format_rows("s{i},{x}", VALUES[:-1]) + f"Max,{VALUES[-1]}\n", {}),
    "total in a note": (
        "len,note\n" + format_rows("{x},", VALUES[:-1]) + f"{VALUES[-1]},total length guessed\n",
        {},
    ),
    "days are labels": ("when,len\n" + format_rows("{j} May,{x}"), {}),
    "doses are labels": (
        "dose,len\n" + format_rows("10 mg,{x}", VALUES[:30]) + format_rows("20 mg,{x}", VALUES[30:]),
        {},
    ),
}


@pytest.mark.parametrize("case", VALID_FILES)
def test_values_are_read_and_other_lines_are_counted(write_csv, case):
    text, expected_counts = VALID_FILES[case]
    dataset = load_single_dataset(write_csv(text))
    assert (dataset.columns, dataset.values[:, 0].tolist()) == (("len",), VALUES)
    assert dict(dataset.skipped_line_counts) == expected_counts


def format_sites(format_subtotal):
    """Return a table of two sites, each followed by the line `format_subtotal(site, values)`."""
    first, second = LONG_VALUES[:600], LONG_VALUES[600:]
    return (
        "site,len\n"
        + format_rows("A,{x}", first)
        + format_subtotal("A", first)
        + format_rows("B,{x}", second)
        + format_subtotal("B", second)
    )


SELECT_LEN = {"column": "len"}


AMBIGUOUS_FILES = [
    ("id,len\n" + format_rows("{j},{x} mm"), {}, "'len' has values such as.*units in the header"),
    ("tag,len\n" + format_rows("{tag},{x}mm"), {}, "'len' has values such as"),
    ("tag,len\n" + format_rows("{tag},{x} mm"), SELECT_LEN, "units in the header"),
    ("fish,len\n" + format_rows("{j},long"), {}, "'fish', may contain row numbers"),
    ("site,NO,temp\n" + format_rows("a,{tag},{x}"), {}, "several columns contain numbers: 'NO', 'temp'"),
    (
        "a,b\n" + format_rows("{x},", LONG_VALUES[:600]) + format_rows("{x},{x}"),
        {},
        "several columns contain numbers: 'a', 'b'",
    ),
    ("len,n\n" + format_rows("{i}-{j},{tag}"), {}, "--column 'len' --count 'n'"),
    ("len;mass\n" + format_rows("{x};{x}1;{i}"), SELECT_LEN, "line 1 names 2 columns.*have 3"),
    ("name;len\n" + format_rows("s{i};{x};{i}"), SELECT_LEN, "line 1 names 2 columns.*have 3"),
    ("site,len\nA,54.5\n" + format_rows('",{x}'), {}, "line 3.*quotation mark"),
    ("len,site\n54.5,A\n" + format_rows('{x},"'), {}, "line 3.*quotation mark"),
    ("site,sex,len\nA,f,54.5\n" + format_rows('",",{x}'), {}, "line 3 has 2 cell"),
    (format_sites(lambda site, x: f"{site} Total,{sum(x):.2f}\n"), {}, "line 602.*subtotal"),
    (format_sites(lambda site, x: f"Mean,{np.mean(x):.2f}\n"), {}, "line 602.*mean of the rows"),
    (format_sites(lambda site, x: f",{sum(x):.2f}\n"), {}, "line 602 is a subtotal"),
    (LABELED_TABLE + f"Mean,{MEAN:.2f}\nSkew,0.3\n", {}, "line 62.*'Mean'.*among the data"),
    ("site,len,note\n" + format_rows("a,{x},").replace(".", ","), SELECT_LEN, "line 2.*may be one number"),
    (
        "site,len\n" + format_rows("Lake,{x}") + format_rows("LAKE ,{x}"),
        {"by": "site"},
        "line 62.*letter case",
    ),
    ("site,len\nA,50\n" + format_rows(",{x}"), {"by": "site"}, "60 row.s. have no group"),
    ("q1,q2\n" + format_rows("yes,no"), {}, "no column contains numbers.*--column"),
]


@pytest.mark.parametrize(
    ("text", "options", "cause"), AMBIGUOUS_FILES, ids=[cause for *_, cause in AMBIGUOUS_FILES]
)
def test_ambiguous_files_are_rejected(write_csv, text, options, cause):
    with pytest.raises(MixcountError, match=cause):
        load_single_dataset(write_csv(text), **options)


def test_a_mistyped_first_value_is_reported(write_csv):
    dataset = load_single_dataset(write_csv("5o.1\n" + format_rows("{x}")))
    assert dataset.values[:, 0].tolist() == VALUES
    assert "'5o.1' on line 1 was read as the header" in dataset.notes[0]


@pytest.mark.parametrize(
    "preamble", ["gain,sd\n312,8\ndensity,sd\n18000,120\n", "312,8\n", "a,b\n1,2\n3,4\n\n"]
)
@pytest.mark.parametrize("column", ["*", ["x", "y"]])
def test_a_numeric_preamble_is_skipped(write_csv, rng, measurements, preamble, column):
    table = pd.DataFrame({"x": measurements, "y": rng.permutation(measurements)})
    dataset = load_single_dataset(write_csv(preamble + table.to_csv(index=False)), column=column)
    assert dataset.columns == ("x", "y") and np.array_equal(dataset.values, table)
    assert sum(count for _, count in dataset.skipped_line_counts) == preamble.count("\n")


@pytest.mark.parametrize("delimiter", ",;\t")
@pytest.mark.parametrize("preamble", ["q1,q2\n", "Votes of 1984\n\nq1,q2\n", ""])
def test_a_text_table_is_read_with_or_without_a_header(write_csv, delimiter, preamble):
    table = read_input_table(
        write_csv((preamble + "y,n\nn,?\nn,y\ny,n\n" * 3).replace(",", delimiter)), column="*"
    )
    assert [column.cells.tolist() for column in table.value_columns] == [list("ynny") * 3, list("n?yn") * 3]
    assert table.value_columns[0].name == ("q1" if preamble else "column 1")


def test_random_observations_are_not_flagged_as_summary_rows(write_csv):
    rng = np.random.default_rng(2)
    samplers = [rng.poisson, rng.lognormal, rng.normal, lambda _, size: rng.binomial(1, 0.5, size)]
    for trial in range(100):
        values = samplers[trial % 4](2, size=int(rng.integers(5, 80))).round(trial % 3)
        table = read_input_table(write_csv("name,len\n" + format_rows("s{i},{x}", values)))
        assert len(table.ids) == len(values)
    assert len(read_input_table(write_csv("mic\n" + format_rows("{x}", 2.0 ** np.arange(-6, 9)))).ids) == 15


@pytest.mark.parametrize(
    "annotations", [[f"Mean,{MEAN}"], [f"Mean,{MEAN}", f"SD,{SD}"], ["Mean,SD", f"{MEAN},{SD}"]]
)
def test_statistics_in_annotation_columns_remove_no_row(write_csv, annotations):
    lines = [f"{x},,{annotations[i] if i < len(annotations) else ','}" for i, x in enumerate(VALUES)]
    dataset = load_single_dataset(write_csv("len,,,\n" + "\n".join(lines)), column="len")
    assert dataset.values[:, 0].tolist() == VALUES


def test_a_transposed_column_is_rejected_quickly(write_csv):
    start = process_time()
    with pytest.raises(MixcountError, match="20,700 values side by side; put them in a column"):
        load_single_dataset(write_csv(",".join(map(str, LONG_VALUES * 23))))
    assert process_time() - start < 2


UNAMBIGUOUS_FEATURES = [
    "title",
    "comments",
    "blanks",
    "missing",
    "leading missing",
    "hash",
    "short",
    "repeated header",
    "footer",
    "total first",
    "quoted",
]
AMBIGUOUS_FEATURES = [
    "units",
    "subtotal",
    "ditto",
    "unnamed",
    "decimal comma",
    "wrong mean",
    "unlabeled total",
]


def generate_lines(values, features, delimiter, id_name, column_order):
    """Return the lines of a table with `values` in its column len, and with the irregularities in `features`."""
    has_decimal_comma = delimiter == ";" or "decimal comma" in features

    def format_line(name, value, note="ok"):
        text = (
            value
            if isinstance(value, str)
            else f"{value:.2f}".replace(".", "," if has_decimal_comma else ".")
        )
        cells = [name, text][::column_order] + ([] if note is None else [note])
        return delimiter.join(f'"{cell}"' if "quoted" in features else cell for cell in cells)

    body = []
    for i, x in enumerate([""] * 505 * ("leading missing" in features) + values):
        name = str(i + 1) if id_name == "id" else '"' if "ditto" in features and i else f"s{i}"
        name = f"#{name}" if "hash" in features and id_name != "id" else name
        value = f"{x} mm" if "units" in features and x else x
        body.append(
            format_line(name, value, None if "short" in features and i % 2 else "" if i % 3 else "ok")
        )
    half = len(values) // 2
    header = format_line(id_name, "len", None if "unnamed" in features else "note")
    inserted_lines = {
        "subtotal": format_line("A Total", sum(values[:-half]), ""),
        "missing": format_line("9999", "NA"),
        "comments": "# batch 2",
        "blanks": "",
        "repeated header": header,
    }
    body[-half:-half] = [text for feature, text in inserted_lines.items() if feature in features]
    lines_above = ["Survey of 2024", ""] * ("title" in features) + [header]
    lines_above += [format_line("Total", sum(values), "")] * ("total first" in features)
    lines_below = [format_line("", sum(values), "")] * ("unlabeled total" in features)
    if "footer" in features:
        lines_below += [format_line("Mean", np.mean(values), ""), format_line("SD", np.std(values), "")]
    return lines_above + body + lines_below + [format_line("Average", 1.5, "")] * ("wrong mean" in features)


@settings(derandomize=True, max_examples=150, deadline=None)
@given(
    start=st.integers(0, 800),
    row_count=st.integers(12, 40),
    unambiguous=st.sets(st.sampled_from(UNAMBIGUOUS_FEATURES)),
    ambiguous=st.sets(st.sampled_from(AMBIGUOUS_FEATURES), max_size=2),
    delimiter=st.sampled_from(",;\t"),
    id_name=st.sampled_from(["id", "name"]),
    column_order=st.sampled_from([1, -1]),
    is_column_named=st.booleans(),
    use_arrow=st.booleans(),
)
def test_combined_irregularities_give_the_exact_values_or_an_error(
    tmp_path_factory,
    start,
    row_count,
    unambiguous,
    ambiguous,
    delimiter,
    id_name,
    column_order,
    is_column_named,
    use_arrow,
):
    values = LONG_VALUES[start : start + row_count]
    lines = generate_lines(values, unambiguous | ambiguous, delimiter, id_name, column_order)
    path = tmp_path_factory.getbasetemp() / "irregular.csv"
    path.write_text("\n".join(lines) + "\n")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(files, "ARROW_MIN_BYTES", 0 if use_arrow else 10**9)
        try:
            (dataset,) = read_datasets(path, DataOptions(column="len" if is_column_named else None), "t")
        except MixcountError:
            assert ambiguous
            return
    assert (dataset.columns, dataset.values[:, 0].tolist()) == (("len",), values)
    assert 1 + len(values) + sum(count for _, count in dataset.skipped_line_counts) == len(lines)
