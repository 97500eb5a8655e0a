"""The study's trials, and its workflow with backends whose results are known."""

from pathlib import Path

import numpy as np
import pandas as pd

import mixcount
from mixcount.study.families import simulate
from mixcount.study.planning import Batch
from mixcount.study.scores import score_trials
from mixcount.study.worker import run_trial
from projects import create_project


def create_batch(backend, family, distribution="auto"):
    return Batch(
        method=backend,
        backend=backend,
        options={},
        family=family,
        seed=1,
        replicates=[],
        distribution=distribution,
        timeout=60,
        project=Path.cwd(),
    )


def read_scores(project):
    return pd.read_csv(project.results / "study/samples.csv").set_index(["method", "replicate"])


def write_labeled_file(path, k, rng):
    labels = np.repeat(np.arange(k), 60)
    table = pd.DataFrame(rng.normal(20 * labels[:, None], size=(len(labels), 2)), columns=["x", "y"])
    table.assign(**{"class": labels}).to_csv(path, index=False)


def test_study_verdict_equals_verdict_of_compare():
    backends = ["em", "mfm"]
    row = score_trials([run_trial(create_batch(name, "overlapping"), 0) for name in backends]).iloc[0]
    expected = mixcount.compare(simulate("overlapping", 1, 0).data, backends).verdict
    assert (row.method, row.k, row.k_set) == ("verdict", expected.k, " ".join(map(str, expected.plausible)))
    assert row.not_one == (1 not in expected.plausible)


def test_trial_uses_requested_distribution():
    overdispersed_replicate = next(
        replicate
        for replicate in range(50)
        if simulate("single-counts", 1, replicate).values.var(axis=0).min() > 200
    )
    k_by_distribution = {
        name: run_trial(create_batch("em", "single-counts", name), overdispersed_replicate).record.k
        for name in ("negative_binomial", "poisson")
    }
    assert k_by_distribution["negative_binomial"] == 1 < k_by_distribution["poisson"]


def test_study_scores_user_backends_and_continues_after_crash(tmp_path):
    project = create_project(tmp_path)
    samples = [simulate("separated", 1, replicate) for replicate in range(4)]
    constant_k = min(samples[0].k, 5)
    crash_trigger = samples[1].values[0, 0]
    project.write_backend("constant")
    project.write_backend(
        "crashing", f"if data.original[0, 0] == {crash_trigger}: os.abort()", top="import os"
    )
    arguments = ["--family", "separated", "--replicates", 4, "--backend", "constant", "--backend", "crashing"]
    stdout = project.run_mixcount("study", *arguments, "--set", f"constant.k={constant_k}", code=1).stdout
    assert "crashing: failed on 1 samples" in stdout

    scores = read_scores(project)
    assert list(scores.loc["crashing"].status) == ["ok", "failed", "ok", "ok"]
    assert list(scores.loc["constant"].true_k) == [sample.k for sample in samples]
    expected_accuracy = np.mean([sample.k == constant_k for sample in samples])
    assert f"| constant | {expected_accuracy:.1%} (" in stdout
    assert "separated: paired with the best other method" in stdout
    assert "crashing" in (project.results / "study/study.svg").read_text("utf-8")


def test_study_scores_labeled_files_and_reruns_after_change(tmp_path):
    project = create_project(tmp_path)
    rng = np.random.default_rng(0)
    (project / "sets").mkdir()
    write_labeled_file(project / "sets/one.csv", 1, rng)
    write_labeled_file(project / "sets/several.csv", 3, rng)
    stdout = project.run_mixcount("study", "--labelled", "sets", "--backend", "em").stdout
    assert "one population: 1 set" in stdout
    assert "several continuous columns: 1 set" in stdout
    verdict_scores = read_scores(project).loc["verdict"]
    assert list(verdict_scores.k) == [1, 3]
    assert list(verdict_scores.not_one) == [0, 1]
    assert verdict_scores.rand["several.csv"] == 1

    write_labeled_file(project / "sets/several.csv", 2, rng)
    project.write_config(study={"labelled": "sets", "methods": ["em"]})
    project.run_snakemake("study")
    assert list(read_scores(project).loc["verdict"].k) == [1, 2]
