"""`em` counts the groups of overdispersed successes, correlated angles, and gamma and beta values."""

import numpy as np
import pandas as pd
import pytest

from known_groups import fit_em
from mixcount.errors import MixcountError

each_seed = pytest.mark.parametrize("seed", range(3))


def draw_successes(rng, probabilities):
    depth = rng.integers(200, 3000, len(probabilities))
    return pd.DataFrame({"alt": rng.binomial(depth, probabilities), "depth": depth})


def draw_angle_pairs(rng):
    """Return two groups with opposite correlations, of which the second wraps around at 180 degrees."""
    first = rng.multivariate_normal([-60, -45], [[225, -180], [-180, 225]], 150)
    second = rng.multivariate_normal([-115, 165], [[324, 260], [260, 324]], 150)
    return pd.DataFrame((np.r_[first, second] + 180) % 360 - 180, columns=["phi", "psi"]).round(1)


@each_seed
@pytest.mark.parametrize("means", [[0.3], [0.15, 0.5]])
def test_overdispersed_successes_add_no_groups(seed, means):
    rng = np.random.default_rng(seed)
    p = np.repeat(means, 150)
    table = draw_successes(rng, rng.beta(80 * p, 80 * (1 - p)))
    fit = fit_em(table, column="alt", trials="depth")
    assert fit.k == len(means)
    assert fit.components()["probability"].tolist() == pytest.approx(means, abs=0.02)


@each_seed
def test_close_binomial_groups_are_not_explained_by_overdispersion(seed):
    table = draw_successes(np.random.default_rng(seed), np.repeat([0.3, 0.36, 0.42], 100))
    assert fit_em(table, column="alt", trials="depth").k == 3


@each_seed
@pytest.mark.parametrize("distribution", ["auto", "von_mises"])
def test_correlated_angles_add_no_groups(seed, distribution):
    table = draw_angle_pairs(np.random.default_rng(seed))
    fit = fit_em(table, column=["phi", "psi"], period=360, distribution=distribution)
    # Under a named distribution BIC counts components, and may fit one to a few nearly collinear rows.
    components = fit.components().query("weight > 0.03" if distribution == "von_mises" else "weight > 0")
    assert sorted(components["direction[psi]"]) == pytest.approx([165, 315], abs=6)


@each_seed
def test_an_angle_that_is_correlated_with_a_measurement_is_one_group(seed):
    values = np.random.default_rng(seed).multivariate_normal([0, 900], [[900, 1300], [1300, 2500]], 400)
    table = pd.DataFrame({"heading": values[:, 0] % 360, "distance": values[:, 1]})
    assert fit_em(table, column=["heading", "distance"], period=360).k == 1


@each_seed
@pytest.mark.parametrize("distribution", ["gamma", "beta"])
def test_gamma_and_beta_components_are_counted(seed, distribution):
    rng, means = np.random.default_rng(seed), np.repeat([0.1, 0.7], 200)
    values = rng.gamma(6, means / 6) if distribution == "gamma" else rng.beta(15 * means, 15 * (1 - means))
    fit = fit_em(values, distribution=distribution)
    assert fit.k == 2
    assert fit.components()["mean"].tolist() == pytest.approx([0.1, 0.7], rel=0.2)


@pytest.mark.parametrize(("distribution", "outside"), [("gamma", -0.1), ("beta", 1.1)])
def test_a_value_outside_the_support_is_rejected(distribution, outside):
    with pytest.raises(MixcountError, match=distribution):
        fit_em(np.r_[np.random.default_rng(0).random(50), outside], distribution=distribution)
