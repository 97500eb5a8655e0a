"""mixcount's rules inside a user's Snakemake workflow, by `include:` or as a module."""

import pytest

from mixcount.execution.output_directory import REPORT_FILES
from projects import Project, create_project

TABLES = [name for name in REPORT_FILES if name.endswith(".csv")]
UPSTREAM_AND_DOWNSTREAM_RULES = """
rule clean:
    input: "raw.csv"
    output: "generated/clean.csv"
    shell: "cp {input} {output}"

rule user:
    default_target: True
    input: TABLE_PATHS
    output: "user.txt"
    params: word=config["word"]
    shell: "(echo {params.word}; cat {input}) > {output}"
"""
LOCK_LISTING_RULE = """
rule user:
    output: "user.txt"
    shell: "ls .snakemake/locks > {output}"
"""
MODULE_SNAKEFILE = """
from mixcount.paths import ROOT

configfile: "settings/all.yaml"

module groups:
    snakefile: str(ROOT / "Snakefile")
    config: config["counting"]
    prefix: "step2"

use rule * from groups as groups_*

use rule fit from groups as groups_fit with:
    priority: 5
"""
# YAML 1.1 would parse the column name NO as false.
MIXCOUNT_KEYS = "datasets: {d: {path: generated/clean.csv, by: NO}}, backends: [tiny]"


@pytest.fixture
def project(tmp_path):
    project = create_project(tmp_path)
    project.write_backend("tiny")
    return project


def format_user_rules(output_directory):
    table_paths = [f"{output_directory}/{name}" for name in TABLES]
    return UPSTREAM_AND_DOWNSTREAM_RULES.replace("TABLE_PATHS", str(table_paths))


def write_raw_data(project, groups):
    project.write_table("raw.csv", groups)
    (project / "raw.csv").write_text((project / "raw.csv").read_text().replace("site", "NO"))


def write_module_config(project, text):
    (project / "settings").mkdir()
    (project / "settings/all.yaml").write_text(text)


def test_user_rules_generate_the_data_and_read_the_tables(project):
    snakefile = (project / "Snakefile").read_text()
    (project / "Snakefile").write_text(
        'configfile: "config.yaml"\n' + snakefile + format_user_rules("results")
    )
    (project / "config.yaml").write_text(f"{{{MIXCOUNT_KEYS}, word: hello}}")
    write_raw_data(project, ["x"])
    project.run_snakemake("user")
    assert (project / "user.txt").read_text().startswith("hello")
    assert list(project.load_datasets()) == ["d/x"]
    assert "Nothing to be done" in project.run_snakemake("user").stderr

    # The plan must be based on the regenerated file, not on the stale one that exists when Snakemake starts.
    write_raw_data(project, ["y", "z"])
    assert "results/earlier/" in project.run_snakemake("user").stderr
    assert list(project.load_datasets()) == ["d/y", "d/z"]
    assert "d/z" in (project / "user.txt").read_text()


def test_module_with_a_prefix_and_a_config_section(project):
    (project / "Snakefile").write_text(MODULE_SNAKEFILE + format_user_rules("step2/results"))
    write_module_config(project, f"word: hello\ncounting: {{{MIXCOUNT_KEYS}}}\n")
    write_raw_data(project, ["x"])
    process = project.run_snakemake("user", "groups_all")
    assert list(project.load_datasets("step2/results")) == ["d/x"]
    assert "d/x" in (project / "user.txt").read_text()
    assert "Report: step2/results/report.html" in process.stdout
    assert not project.results.exists()


def test_commands_ignore_the_users_default_profile(project):
    (project / "user_profile").mkdir()
    (project / "user_profile/config.yaml").write_text(
        f"executor: cluster-generic\njobs: 1\ncluster-generic-submit-cmd: touch {project / 'submitted'}; false\n"
    )
    project.environment["SNAKEMAKE_PROFILE"] = str(project / "user_profile")
    project.run_in_process("run", "--backend", "tiny")
    project.run_in_process("study", "--backend", "tiny", "--family", "separated", "--replicates", 1)
    assert not (project / "submitted").exists()


@pytest.mark.parametrize(
    ("preceding_rules", "expected_target"),
    [(LOCK_LISTING_RULE, "user"), ("", "groups_all")],
    ids=["user_rule_first", "module_first"],
)
def test_module_is_the_default_target_only_if_no_rule_precedes_it(project, preceding_rules, expected_target):
    (project / "Snakefile").write_text(preceding_rules + MODULE_SNAKEFILE)
    write_module_config(project, "counting: {datasets: {d: {path: data/galaxy_data.csv}}, backends: [tiny]}")
    stdout = project.run_snakemake("--dry-run").stdout
    assert {name for name in ("user", "groups_all") if f"rule {name}:" in stdout} == {expected_target}


def test_snakemake_lock_stays_enabled_for_user_rules(project):
    project.write_config(backends=["tiny"])
    (project / "Snakefile").write_text((project / "Snakefile").read_text() + LOCK_LISTING_RULE)
    project.run_snakemake("user", "results/fits/galaxy/tiny/record.json")
    assert "output.lock" in (project / "user.txt").read_text()


def test_init_marks_every_option_that_is_specific_to_the_galaxy_data(tmp_path):
    assert "prior: fixed" in Project(tmp_path).run_in_process("init")
    lines = [line for line in (tmp_path / "config.yaml").read_text().splitlines() if "prior: fixed" in line]
    assert lines and all("galaxies" in line for line in lines)
