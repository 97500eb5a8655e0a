"""The study's calls to other packages."""

from pathlib import Path

import numpy as np
import pytest

from mixcount.errors import UnavailableError
from mixcount.study.families import simulate
from mixcount.study.peers import fit_peer
from mixcount.study.rscript import run_r
from mixcount.study.sample import LabeledSample


@pytest.mark.parametrize(
    ("peer", "kind"),
    [
        ("sklearn_bic", "measurements"),
        ("teigen_icl", "measurements"),
        ("flexmix", "counts"),
        ("flexmix", "answers"),
        ("stepmix", "answers"),
    ],
)
def test_peer_recovers_separated_groups_with_missing_value(peer, kind):
    rng = np.random.default_rng(0)
    labels = np.repeat([0, 1], 60)
    values = {
        "measurements": rng.normal(20 * labels)[:, None],
        "counts": rng.poisson(2 + 40 * labels)[:, None],
        "answers": (labels[:, None] + (rng.random((120, 10)) < 0.1) * rng.integers(1, 3, (120, 10))) % 3,
    }[kind].astype(float)
    values[0, 0] = np.nan
    sample = LabeledSample(values, labels, kind=kind)
    try:
        fit = fit_peer(peer, sample, 1, max_k=3)
    except UnavailableError as error:
        pytest.skip(str(error))
    assert fit.k == 2
    assert sample.compute_adjusted_rand(fit.labels) == 1


@pytest.mark.parametrize(("peer", "family"), [("flexmix", "regressions"), ("lcmm", "trajectories")])
def test_peer_recovers_separated_linear_models(peer, family):
    samples = (simulate(family, 1, replicate) for replicate in range(100))
    sample = next(each for each in samples if each.k == 2 and len(each.labels) < 250)
    try:
        fit = fit_peer(peer, sample, 1, max_k=2)
    except UnavailableError as error:
        pytest.skip(str(error))
    assert fit.k == 2
    assert sample.compute_adjusted_rand(fit.labels) > 0.5


def test_missing_r_package_raises_unavailable_error():
    with pytest.raises(UnavailableError, match="noSuchPackage"):
        run_r(Path("peers.R"), "noSuchPackage", np.zeros(3))
