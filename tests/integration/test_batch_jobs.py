"""Many fits in one cluster job."""

from projects import create_project


def test_cluster_jobs_run_batches_of_fits(tmp_path):
    project = create_project(tmp_path)
    project.write_backend("tiny")
    project.write_numbered_groups("many.csv", group_count=30)
    project.write_config(datasets={"many": {"path": "many.csv", "by": "site"}}, backends=["tiny"])
    (project / "submit").write_text('#!/bin/sh\necho job >>submitted\nsh "$1" >job.log 2>&1 &\necho $!\n')
    (project / "submit").chmod(0o755)
    project.run_command(
        "snakemake",
        *("--executor", "cluster-generic", "--jobs", 2, "--seconds-between-status-checks", 1),
        *("--cluster-generic-submit-cmd", "./submit"),
    )
    assert (project / "submitted").read_text() == "job\n" * 2
    assert [entry["fits"]["tiny"]["status"] for entry in project.load_datasets().values()] == ["ok"] * 30
    assert "Nothing to be done" in project.run_snakemake().stderr
    assert "Nothing to do" in project.run_in_process("run")

    # A single fit is also a valid target, and `--forcerun fit` applies to batches.
    record_file = next(project.results.glob("fits/*/tiny/record.json"))
    record_file.unlink()
    project.run_snakemake(record_file.relative_to(project.directory))
    assert record_file.exists()
    assert project.run_snakemake("--dry-run", "--forcerun", "fit").stdout.count("rule fit_batch:") == 2
