"""`--transform arcsinh`, from the option to the stored results."""

import numpy as np
import pandas as pd
import pytest

from known_groups import fit_em
from mixcount.distributions.normal import Normal
from mixcount.errors import MixcountError
from mixcount.interface.observations import create_observations
from mixcount.model.mixture import Mixture
from mixcount.storage.arrays import load_mixture, save_mixture
from monte_carlo import load_dataset


def draw_intensities(seed, cofactor=150):
    rng = np.random.default_rng(seed)
    return cofactor * np.sinh(np.r_[rng.normal(0, 1, 600), rng.normal(5, 0.6, 400)])


@pytest.mark.parametrize("seed", range(3))
def test_a_cofactor_is_estimated_per_column(seed):
    table = pd.DataFrame({"a": draw_intensities(seed, 5), "b": draw_intensities(seed + 10, 150)})
    dataset = load_dataset(table, column=["a", "b"], transform="arcsinh")
    assert np.log(dataset.cofactors) == pytest.approx(np.log([5, 150]), abs=0.7)
    assert f"{dataset.cofactors[1]:g} for" in dataset.notes[-1]
    observations = create_observations(dataset)
    assert observations.original == pytest.approx(np.arcsinh(table.to_numpy() / dataset.cofactors))
    assert observations.scaling.restore(observations.y) == pytest.approx(dataset.values[observations.order])


@pytest.mark.parametrize("seed", range(3))
def test_normal_components_are_reported_in_the_original_units(seed):
    values = draw_intensities(seed)
    fit = fit_em(values, distribution="normal", transform="arcsinh", cofactor=150, max_k=3)
    assert fit.k == 2
    expected = [0, 150 * np.exp(0.6**2 / 2) * np.sinh(5)]
    assert fit.components()["mean"].tolist() == pytest.approx(expected, rel=0.12, abs=50)


def test_a_stored_mixture_preserves_its_cofactors(tmp_path):
    scaling = create_observations(
        load_dataset(draw_intensities(0), transform="arcsinh", cofactor=150)
    ).scaling
    mixture = Mixture(Normal((0,), scaling.scales()), np.ones((1, 1)), np.array([[[0.0, 1.0]]]))
    save_mixture(mixture, scaling, tmp_path / "mixtures.npz")
    assert load_mixture(tmp_path / "mixtures.npz")[0].distribution.scales[0].cofactor == 150


def test_a_cofactor_without_the_transform_is_rejected():
    with pytest.raises(MixcountError, match="needs --transform arcsinh"):
        fit_em(draw_intensities(0), cofactor=150)
