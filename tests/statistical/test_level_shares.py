"""Mixing proportions by the levels of --share-by."""

import numpy as np
import pytest

from fitted_mixtures import build_comparison, fit_levels
from mixcount import MixcountError
from mixcount.io.options import DataOptions
from mixcount.preprocessing.loading import load_datasets


def test_shares_by_level_are_fitted_jointly():
    dataset, grouping = fit_levels(0, [0.0, 0.5, 0.9], level_size=[8, 300, 300])
    dataset.levels[-5:] = -1
    comparison = build_comparison(dataset, grouping)
    table = comparison.shares().query("group == 2")
    assert table.level.tolist() == ["band 0", "band 1", "band 2"]
    assert table.n.tolist() == [8, 300, 295]
    assert table.share.tolist() == pytest.approx([0, 0.5, 0.9], abs=0.1)
    assert table.share_high.iloc[0] > 0.1  # eight rows cannot show that a group is absent
    assert table.degrees.iloc[0] == 2
    assert table.p_value.iloc[0] < 1e-10
    # Memberships use the proportions of the row's level, so at the optimum they average to those proportions.
    mean_memberships = comparison.memberships().p_2.groupby(dataset.levels).mean()
    assert mean_memberships[[0, 1, 2]].tolist() == pytest.approx(table.share.tolist(), abs=0.002)


@pytest.mark.parametrize("seed", range(3))
def test_continuous_column_is_rejected_and_binned_column_is_accepted(seed):
    rng = np.random.default_rng(seed)
    values, ages = rng.normal(size=300), rng.uniform(20, 70, 300).round(1)
    options = DataOptions(column="x", share_by="age")
    with pytest.raises(MixcountError, match="too few rows for each level"):
        load_datasets({"x": values, "age": ages}, options)
    age_bins = np.append(ages[:-6] // 25, np.arange(6) + 10)
    (dataset,) = load_datasets({"x": values, "age": age_bins}, options)
    assert len(dataset.level_names) == 9
