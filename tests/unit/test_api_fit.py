"""The methods of `Fit`, on mixtures with known parameters."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from known_mixtures import make_fit, make_known_fit
from mixcount.api.fit import Fit
from mixcount.errors import MixcountError
from mixcount.interface import Mixtures


def test_a_criterion_fit_is_summarized_at_its_selected_k():
    fit = make_known_fit([30, 20], [0, 20], [1, 1])
    draws = Mixtures.of_general(fit.result.mixture)
    one_component = (np.ones(1), np.zeros(1), np.ones(1))
    two_components = (draws.weights[0], draws.means[0], draws.covariances[0])
    expected = make_fit(fit.dataset, [two_components])
    mixtures = Mixtures.stack([one_component, two_components]).general(fit.result.scaling)
    actual = Fit(replace(expected.result, mixture=mixtures))
    assert actual.density([0, 10, 20]) == pytest.approx(expected.density([0, 10, 20]))
    assert list(actual.components(1)) == ["weight", "size", "mean", "sd"]
    with pytest.raises(MixcountError, match=r"choose from \[1, 2\]"):
        actual.components(3)


def test_new_points_are_matched_by_column_name():
    fit = make_known_fit([40, 40], [[0, 10], [10, 0]], [1, 1])
    points = pd.DataFrame({"x1": [10, 0, None], "note": "a", "x0": [0, 10, 1]}, index=list("abc"))
    assert fit.membership(points).component.to_dict() == {"a": 1, "b": 2, "c": None}
    assert fit.density([0, 10]) == pytest.approx(fit.density(points)[0])
    assert len(fit.membership(points[:0])) == len(fit.density(points[:0])) == 0
    for invalid_points in ([1, 2, 3], points.drop(columns="x0"), "text"):
        with pytest.raises(MixcountError, match="x0, x1"):
            fit.density(invalid_points)
