"""mixcount.fit and mixcount.compare, with real backends."""

import inspect
import signal
import subprocess
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
import pytest

import mixcount

CASES = Path(__file__).parents[1] / "cases"
SHORT_CHAIN_OPTIONS = {"draws": 500, "burn": 200}


@pytest.fixture(scope="module")
def values():
    return pd.read_csv(CASES / "two_groups.csv").x


def assert_means(fit, means):
    table = fit.components()
    assert fit.k == len(means)
    assert (abs(table["mean"] - means) < table.sd / np.sqrt(table["size"])).all()


def test_importing_loads_no_numerical_library():
    code = "import sys, mixcount; sys.exit(bool({'numpy', 'pydantic', 'pandas'} & set(sys.modules)))"
    subprocess.run([sys.executable, "-c", code], check=True)


def test_fit_recovers_two_groups(values):
    fit = mixcount.fit(values, "mfm")
    assert_means(fit, [10, 20])
    assert fit.components()["size"].round().tolist() == [60, 40]
    assert fit.k_posterior[2] == pytest.approx(np.mean(fit.k_draws == 2))
    assert fit.diagnostics.converged is True
    assert fit.diagnostics["converged"] is True
    assert dict(fit.diagnostics)["converged"] is True
    assert fit.membership([9, 21]).component.tolist() == [1, 2]
    x = np.linspace(-20, 50, 700)
    assert np.trapezoid(fit.density(x), x) == pytest.approx(1, abs=0.002)
    assert "K = 2" in repr(fit)
    assert "<table" in fit._repr_html_()


def test_dropped_rows_keep_their_index():
    fit = mixcount.fit(CASES / "missing_rows.csv", "mfm", id="id")
    table = fit.memberships()
    assert (fit.record.n, fit.k, len(table)) == (97, 2, 100)
    assert table.index[table.isna().all(axis=1)].tolist() == ["s002", "s040", "s077"]
    assert table.component.dropna().tolist() == np.where(table.x.dropna() > 15, 2, 1).tolist()
    pd.testing.assert_series_equal(fit.partition, table.cluster)


def test_fit_parses_decimal_commas():
    assert_means(mixcount.fit(str(CASES / "decimal_comma.csv"), "mfm"), [0.5, 1.0])


def test_memberships_are_invariant_to_row_order(values):
    forward, backward = (
        mixcount.fit(x.to_numpy(), "mfm", **SHORT_CHAIN_OPTIONS) for x in (values, values[::-1])
    )
    assert forward.memberships().p_1.to_numpy() == pytest.approx(backward.memberships().p_1.to_numpy()[::-1])


@pytest.mark.parametrize(
    ("call", "keywords", "expected_text"),
    [
        (mixcount.fit, {"drawz": 5}, "drawz"),
        (mixcount.fit, {"backend": "unknown_backend"}, "unknown_backend"),
        (mixcount.fit, {"transform": "sqrt"}, "transform"),
        (mixcount.fit, {"by": "site"}, "groupby"),
        (mixcount.fit, {"cores": 0}, "cores"),
        (mixcount.compare, {"seed": -1}, "seed"),
        (mixcount.compare, {"draws": 5}, "draws"),
        (mixcount.compare, {"backends": ["unknown_backend"]}, "unknown_backend"),
        (mixcount.compare, {"backends": []}, "backends"),
        (mixcount.compare, {"backends": {"mfm": {"option": {}}}}, "option"),
    ],
)
def test_an_invalid_argument_is_named_in_the_error(values, call, keywords, expected_text):
    with pytest.raises(mixcount.MixcountError, match=expected_text):
        call(values, **keywords)


def test_plot_of_one_method_is_the_figure_of_the_groups(values):
    from matplotlib import pyplot

    figure = mixcount.compare(values, ["em"], k=2).plot()
    pyplot.close(figure)
    (axes,) = figure.axes
    assert axes.get_xlim() == pytest.approx((values.min(), values.max()), abs=np.ptp(values) / 4)


def test_compare_matches_fit_and_isolates_a_failure(values, tmp_path):
    backends = {"mfm": None, "<b>bad": {"backend": "mfm", "options": {"drawz": 1}}}
    comparison = mixcount.compare(values, backends, seed=7, cores=2)
    assert [fit.status for fit in comparison.fits.values()] == ["ok", "failed"]
    assert (comparison.verdict.k, comparison.fits["<b>bad"].k) == (2, None)

    compared, direct = comparison.fits["mfm"], mixcount.fit(values, "mfm", seed=7)
    assert np.array_equal(compared.k_draws, direct.k_draws)
    pd.testing.assert_frame_equal(compared.memberships(), direct.memberships())

    page = comparison.to_html(tmp_path / "new" / "report.html").read_text(encoding="utf-8")
    assert "drawz" in page
    assert "<b>bad" not in page
    assert comparison._repr_html_().count("<") == 2


@pytest.fixture
def interrupt_handler():
    """Install Python's handler of SIGINT, since a shell starts background jobs with that signal ignored."""
    previous_handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, previous_handler)


@pytest.mark.usefixtures("interrupt_handler")
@pytest.mark.parametrize("fit_count", [2, 3], ids=["cold start", "warm start"])
def test_an_interrupt_stops_the_fits_of_compare(values, fit_count):
    def send_interrupt():
        # A fit is running once it has its log open.
        while not any(
            file.path.endswith("fit.log")
            for child in list_new_descendants()
            for file in list_open_files(child)
        ):
            time.sleep(0.05)
        children.extend(list_new_descendants())
        psutil.Process().send_signal(signal.SIGINT)

    def list_open_files(child):
        with suppress(psutil.Error):
            return child.open_files()
        return []

    def list_new_descendants():
        return set(psutil.Process().children(recursive=True)) - existing_children

    existing_children, children = set(psutil.Process().children(recursive=True)), []
    threading.Thread(target=send_interrupt, daemon=True).start()
    slow_config = {"backend": "mfm", "options": {"burn": 10**7, "draws": 4, "chains": 16}}
    start = time.monotonic()
    with pytest.raises(KeyboardInterrupt):
        mixcount.compare(values, {f"fit{number}": slow_config for number in range(fit_count)}, timeout=120)
    assert time.monotonic() - start < 120
    psutil.wait_procs(children, timeout=5)
    assert not any(child.is_running() and child.status() != "zombie" for child in children)


@pytest.mark.parametrize("owner", [mixcount, mixcount.Comparison, mixcount.Fit])
def test_every_public_signature_can_be_inspected(owner):
    public_functions = [
        member for name, member in inspect.getmembers(owner, inspect.isfunction) if name[0] != "_"
    ]
    assert public_functions
    for function in public_functions:
        assert inspect.signature(function).return_annotation is not inspect.Signature.empty
