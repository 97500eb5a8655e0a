"""Validation and storage of groupings and grouped mixtures."""

import io
from dataclasses import replace

import numpy as np
import pytest

from fitted_mixtures import (
    build_comparison,
    fit_from_labels,
    fit_levels,
    fit_normal_groups,
)
from known_mixtures import make_known_fit
from mixcount import Fit, MixcountError
from mixcount.backends.validation import InvalidFitError, validate_raw_fit
from mixcount.interface import About, RawFit
from mixcount.interface.observations import create_observations
from mixcount.model.em import EMOptimizer
from mixcount.postprocessing import tables
from mixcount.postprocessing.fit_selection import build_grouped_mixture
from mixcount.postprocessing.grouped_mixture import GroupedMixture
from mixcount.preprocessing.rows import Rows
from mixcount.storage import store

BUILDERS = {
    "best fit": lambda: GroupedMixture(*fit_normal_groups(), label="é"),
    "two columns": lambda: GroupedMixture(*fit_normal_groups(means=[[0, 0], [4, 4]])),
    "levels": lambda: GroupedMixture(*fit_levels(0, [0.2, 0.7])),
    "posterior": lambda: build_grouped_mixture(make_known_fit([200, 100], [10, 0], [1, 2]).result, 2),
}


def build_new_rows(grouped):
    return Rows.from_values(np.linspace(-9, 19, 15)[:, None].repeat(len(grouped.dataset.columns), axis=1))


def collect_outputs(grouped):
    new_rows = build_new_rows(grouped)
    return [
        tables.build_group_columns(grouped),
        tables.build_membership_columns(grouped),
        tables.build_cutoff_columns(grouped),
        tables.build_share_columns(grouped),
        grouped.predict_memberships(new_rows),
        grouped.compute_group_densities(0, new_rows.values[:, 0]),
        grouped.mixture.parameters,
        (grouped.label, grouped.notes, grouped.interval_method, grouped.k),
    ]


@pytest.mark.parametrize("name", BUILDERS)
def test_round_trip_needs_no_refit(name, monkeypatch):
    original = BUILDERS[name]()
    original.notes += ("a note",)
    buffer = io.BytesIO()
    np.savez(buffer, **original.to_arrays())
    expected = collect_outputs(original)
    buffer.seek(0)
    monkeypatch.delattr(EMOptimizer, "run_em")
    restored = GroupedMixture.from_arrays(np.load(buffer, allow_pickle=False), original.dataset)
    np.testing.assert_equal(collect_outputs(restored), expected)
    monkeypatch.undo()  # the test of unusual rows repeats its bootstrap
    np.testing.assert_equal(*(each.flag_unusual_rows(build_new_rows(each)) for each in (restored, original)))


def test_groupings_round_trip_through_fit_directory(tmp_path):
    dataset, grouping = fit_normal_groups()
    single_group = replace(fit_from_labels(dataset, np.zeros(200, int), "skewed"), notes=("é",))
    comparison = build_comparison(dataset, grouping)
    store.save_fit(
        replace(comparison.fits["known"].result, groupings={1: single_group, 2: grouping}), tmp_path
    )
    loaded = Fit(store.load_fit(tmp_path, dataset))
    assert loaded.result.groupings[1].notes == ("é",)
    assert loaded.result.groupings[1].mixture.distribution == single_group.mixture.distribution
    assert loaded.components().mean_low.tolist() == comparison.groups().mean_low.tolist()
    assert loaded.components(1)["size"].tolist() == [200]
    assert loaded.partition.tolist() == comparison.memberships().group.tolist()
    (tmp_path / "groupings.npz").write_bytes(b"PK\x03\x04 truncated")
    with pytest.raises(MixcountError, match=r"groupings\.npz"):
        store.load_fit(tmp_path, dataset)


@pytest.mark.parametrize(
    ("k", "groups", "message"),
    [(3, (1, 2), "best K"), (2, (1, 3), "groups 1 to 2"), (2, (1, 2, 2), "each component")],
)
def test_inconsistent_groupings_are_rejected(k, groups, message):
    dataset, grouping = fit_normal_groups()
    raw = RawFit(k_scores={2: 0.0}, groupings={k: replace(grouping, groups=groups)})
    with pytest.raises(InvalidFitError, match=message):
        validate_raw_fit(raw, About(title="Known", counts="selected"), create_observations(dataset))
