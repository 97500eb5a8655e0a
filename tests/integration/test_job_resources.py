"""Cluster jobs request memory by the size of their data."""

import re

import numpy as np

from mixcount.execution.snakemake.job_inputs import MEMORY_BYTES_PER_VALUE
from projects import create_project


def get_requested_memory_mb(project, *targets):
    return sorted(
        map(int, re.findall(r"\bmem_mb=(\d+)", project.run_snakemake(*targets, "--dry-run").stdout))
    )


def test_fit_requests_the_backend_memory_plus_a_term_for_each_value(tmp_path):
    project = create_project(tmp_path)
    project.write_backend("tiny", about="memory_mb=500")
    np.savetxt(
        project / "large.csv",
        np.random.default_rng(0).normal(size=(50_000, 2)),
        delimiter=",",
        header="a,b",
        comments="",
    )
    datasets = {
        "small": {"path": "data/galaxy_data.csv"},
        "large": {"path": "large.csv", "column": ["a", "b"]},
    }
    project.write_config(datasets=datasets, backends=["tiny"])
    assert get_requested_memory_mb(project) == [500, 500 + MEMORY_BYTES_PER_VALUE // 10]


def test_study_batch_requests_more_memory_for_a_larger_family(tmp_path):
    project = create_project(tmp_path)
    project.write_config(study={"methods": ["em"], "families": ["single", "shaped-large"], "replicates": 1})
    small_mb, large_mb = get_requested_memory_mb(project, "study")
    assert large_mb - small_mb == MEMORY_BYTES_PER_VALUE // 10
