"""The conformance checks pass on correct backends, and each one detects an injected fault."""

import re
import sys
from pathlib import Path
from string import Template

import pytest

from mixcount.backends.conformance import CHECKS, check_backend
from mixcount.errors import UnavailableError
from mixcount.paths import PACKAGE, PROJECT_MARKER, ROOT

TEMPLATE = Template((PACKAGE / "templates" / "backend.py.txt").read_text()).substitute(name="custom")

SAMPLER = """
import numpy as np
from mixcount.interface import About, RawFit

ABOUT = About(title="Draws", counts="clusters")

def fit(data, options, run):
    rng, p = np.random.default_rng(run.seed), 0.2
    return RawFit(k_draws=3 + (rng.random((4, 1000)) < p))
"""

# Each fault is a correct backend's source, a substring, its replacement, and the check that must then fail.
FAULTS = {
    "raises": (TEMPLATE, "scores, mixtures = {}, []", "raise KeyError('oops')", "valid output"),
    "no_scores": (TEMPLATE, "k_scores=scores, ", "", "valid output"),
    "users_units": (TEMPLATE, "(data.y, k)", "(np.sort(data.original, axis=0), k)", "valid output"),
    "unseeded_scores": (
        TEMPLATE,
        "- 2 * k *",
        "+ np.random.rand() / 1e6 - 2 * k *",
        "same seed, same answer",
    ),
    "unseeded_draws": (SAMPLER, "default_rng(run.seed)", "default_rng()", "same seed, same answer"),
    "absolute_floor": (
        TEMPLATE,
        "(data.y, k)",
        "(data.y + run.generators(1)[0].normal(0, 1e-3, data.y.shape) / data.scaling.scale, k)",
        "units do not matter",
    ),
    "absolute_prior": (SAMPLER, "0.2", "0.2 + 0.1 * (data.original.std() < 1)", "units do not matter"),
    "first_rows_only": (
        TEMPLATE,
        "(data.y, k)",
        "(data.scaling.standardise(data.original[:40]), k)",
        "row order does not matter",
    ),
    "smaller_is_better": (TEMPLATE, "= 2 * (log_l", "= -2 * (log_l", "finds separated groups"),
    "chains_disagree": (SAMPLER, "0.2", "np.array([[0.1], [0.1], [0.1], [0.5]])", "finds separated groups"),
}


@pytest.fixture
def check_source(tmp_path, monkeypatch):
    """A function that writes a backend's source to a new project, and returns `get_failures` for it."""
    monkeypatch.chdir(tmp_path)
    Path(PROJECT_MARKER).touch()
    Path("backends").mkdir()

    def write_and_check(source):
        Path("backends/custom.py").write_text(source)
        return get_failures("custom")

    yield write_and_check
    sys.modules.pop("mixcount.backend_modules.custom", None)


def get_failures(name):
    """Return {check name: explanation} for the checks that backend `name` fails."""
    results = list(check_backend(name))
    assert all(result.explanation for result in results)
    assert [result.name for result in results] == list(CHECKS) or not results[0].passed
    return {result.name: result.explanation for result in results if not result.passed}


@pytest.mark.parametrize("name", ["dp_gibbs", "mfm", "rjmcmc", "mclust", "pymc_dp"])
def test_built_in_backends_pass_with_their_defaults(name):
    assert get_failures(name) == {}


@pytest.mark.parametrize("source", [TEMPLATE, SAMPLER], ids=["template", "sampler"])
def test_backends_without_a_fault_pass(check_source, source):
    assert check_source(source) == {}


def test_documented_example_passes(check_source):
    guide = (ROOT / "docs" / "adding-a-backend.md").read_text()
    (example,) = re.findall(r"```python\n(.*?)```", guide, re.DOTALL)
    assert check_source(example) == {}


@pytest.mark.parametrize("fault", FAULTS)
def test_fault_fails_the_expected_check(check_source, fault):
    source, original, replacement, expected_check = FAULTS[fault]
    assert source.count(original) == 1
    assert expected_check in check_source(source.replace(original, replacement))


def test_every_check_has_a_fault():
    assert {check_name for *_, check_name in FAULTS.values()} == set(CHECKS)


def test_explanation_includes_the_exception(check_source):
    assert "KeyError: 'oops'" in check_source(TEMPLATE.replace(*FAULTS["raises"][1:3]))["valid output"]


def test_missing_software_is_not_a_failure(check_source):
    with pytest.raises(UnavailableError, match="pip install no-such-package"):
        check_source(SAMPLER.replace('"clusters"', '"clusters", requires=("no-such-package",)'))
