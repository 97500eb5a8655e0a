# How many groups are in this data? Fits what the config lists and writes one report.
# Run it as it is, `include:` it, or use it as a `module`.

from mixcount.execution.snakemake.session import WorkflowSession, build_job_command

SESSION = WorkflowSession.get_or_create(workflow, config, checkpoints)
OUT = SESSION.declared_out
JOB = build_job_command("mixcount.execution.snakemake.jobs")


# The default target by position. `default_target: True` would override that of a workflow that uses this module.
rule all:
    input:
        OUT.state / "answered",


include: "workflow/rules/fit.smk"
include: "workflow/rules/report.smk"
include: "workflow/rules/study.smk"
