"""The traits and prior variants that backends declare in `About`."""

import pytest

from mixcount.backends.loading import load_backend
from mixcount.interface import About
from mixcount.storage.migrations import migrate
from mixcount.storage.schema import FitRecord


@pytest.mark.parametrize(
    ("backend", "options", "expected_traits"),
    [
        ("mfm", {}, ["adaptive_prior"]),
        ("dp_gibbs", {"prior": "fixed"}, ["fixed_prior", "dirichlet_process"]),
        ("mclust", {"starts": 0}, ["stock_search"]),
        ("mclust", {}, []),
        ("rjmcmc", {}, []),
    ],
)
def test_traits_follow_the_options_in_new_and_migrated_records(backend, options, expected_traits):
    method = load_backend(backend)
    options = method.parse_options(options).model_dump()
    assert method.about.traits_of(options) == expected_traits
    stored = {"backend": backend, "status": "ok", "seed": 1, "options": options}
    assert FitRecord.model_validate(migrate("record", stored)).traits == expected_traits


def test_option_names_alone_imply_no_trait():
    options = {"alpha": 0.05, "prior": "fixed", "starts": 0}
    traits = About(title="mine", counts="selected").traits_of(options)
    record = FitRecord(backend="mine", status="ok", seed=1, options=options, traits=traits)
    assert FitRecord.model_validate_json(record.model_dump_json()).traits == []


@pytest.mark.parametrize("backend", ["mfm", "dp_gibbs", "rjmcmc"])
def test_prior_variants_scale_the_requested_width(backend):
    about = load_backend(backend).about
    widths = [about.variant(name, {"width": 6.0})["width"] for name in about.variants]
    assert widths == pytest.approx([2.0, 18.0])
