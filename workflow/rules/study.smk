from mixcount.study.planning import StudyDirectory
from mixcount.study.session import StudySession

STUDY = StudyDirectory(OUT)
STUDY_SESSION = StudySession(SESSION)
STUDY_JOB = build_job_command("mixcount.study.jobs")


rule study_batch:
    """Fit a few simulated samples with one method. The name is a digest of all that the outcomes depend on."""
    input:
        request=ancient(STUDY.batches / "{name}.request"),
    output:
        outcomes=STUDY.batches / "{name}.outcomes",
    log:
        STUDY.batches / "{name}.log",
    resources:
        mem_mb=STUDY_SESSION.get_memory_mb,
        runtime=STUDY_SESSION.get_runtime_minutes,
    shell:
        f"{STUDY_JOB} batch {{input.request:q}}"


rule study_batches:
    """Run every batch. This is the target of `mixcount study`, which builds the tables itself."""
    input:
        STUDY_SESSION.list_outcome_files,
    localrule: True


rule study:
    """Tabulate how often each method recovers the true K."""
    input:
        STUDY_SESSION.list_outcome_files,
    localrule: True
    params:
        out=str(SESSION.out.path),
    shell:
        f"{STUDY_JOB} table {{params.out:q}}"
