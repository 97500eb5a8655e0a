"""`save_fit` and `load_fit`, and the files that they write."""

import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from known_mixtures import make_known_fit
from mixcount.api.fit import Fit
from mixcount.errors import MixcountError
from mixcount.storage import store
from mixcount.storage.migrations import FORMAT
from mixcount.storage.schema import FitRecord


@pytest.fixture(scope="module")
def fit():
    ids = np.array(["=1+1", "dropped", 'a,"b"\n', *(f"é{i}" for i in range(48))])
    input_indices = np.delete(np.arange(51), 1)
    return make_known_fit(
        [30, 20], [0, 20], [1, 1], ids=ids, input_indices=input_indices, id_name="@id", columns=("cluster",)
    )


def test_stored_memberships_keep_every_input_row(fit, tmp_path):
    store.save_fit(fit.summarizer.build_summarized_fit(), tmp_path)
    table = pd.read_csv(tmp_path / "memberships.csv")
    assert list(table) == ["'@id", "cluster_", "p_1", "p_2", "component", "cluster"]
    assert table["'@id"].tolist()[:3] == ["'=1+1", "dropped", 'a,"b"\n']
    assert table.iloc[1, 1:].isna().all()
    assert table.cluster.dropna().tolist() == table.component.dropna().tolist() == [1] * 30 + [2] * 20
    assert fit.memberships().p_1.to_numpy() == pytest.approx(table.p_1.to_numpy(), abs=1e-4, nan_ok=True)
    assert pd.read_csv(tmp_path / "components.csv")["size"].tolist() == [30, 20]


def test_a_fit_round_trips(fit, tmp_path):
    store.save_fit(fit.summarizer.build_summarized_fit(), tmp_path)
    loaded = Fit(store.load_fit(tmp_path, fit.dataset))
    assert loaded.summary == fit.summary
    assert np.array_equal(loaded.k_draws, fit.k_draws)
    pd.testing.assert_frame_equal(loaded.components(), fit.components())


def test_arviz_opens_the_draws(fit, tmp_path):
    import arviz

    store.save_fit(fit.summarizer.build_summarized_fit(), tmp_path)
    k_draws = arviz.from_netcdf(tmp_path / "draws.nc").posterior["K"]
    assert k_draws.dims == ("chain", "draw")
    assert np.array_equal(k_draws, fit.k_draws)


def test_a_failed_record_replaces_the_previous_fit_and_loads_the_log_tail(fit, tmp_path):
    store.save_fit(fit.summarizer.build_summarized_fit(), tmp_path)
    (tmp_path / "fit.log").write_bytes(b"x" * 100_000 + b"\xff the end")
    store.save_record(FitRecord(backend="b", status="failed", reason="It broke.", seed=1), tmp_path)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["fit.log", "record.json"]
    loaded = Fit(store.load_fit(tmp_path, fit.dataset))
    assert loaded.summary.log.endswith("the end")
    assert len(loaded.summary.log) <= store.LOG_TAIL_BYTES
    with pytest.raises(MixcountError, match="It broke"):
        loaded.components()


@pytest.mark.parametrize(
    ("text", "message"), [(json.dumps({"format": FORMAT + 1}), "upgrade"), ("{", "damaged")]
)
def test_an_unreadable_file_raises_an_error_with_the_cause(fit, tmp_path, text, message):
    store.save_fit(fit.summarizer.build_summarized_fit(), tmp_path)
    (tmp_path / "details.json").write_text(text)
    with pytest.raises(MixcountError, match=message):
        store.load_summary(tmp_path)


def test_a_fit_without_mixtures_round_trips(fit, tmp_path):
    details = fit.details.model_copy(update={"mixture": None})
    store.save_fit(replace(fit.result, details=details, mixture=None), tmp_path)
    loaded = Fit(store.load_fit(tmp_path, fit.dataset))
    assert (loaded.k, loaded.details.mixture) == (2, None)
    with pytest.raises(MixcountError, match="no mixtures"):
        loaded.density([0])
