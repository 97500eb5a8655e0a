REPORT_THREADS = 4  # with more, writing the merged tables is the bottleneck


rule page:
    """Build the report and its tables once every fit has a record, whatever its status."""
    input:
        fits=SESSION.list_fit_outputs,
        plan=SESSION.get_plan_input,
    output:
        SESSION.report_files,
    localrule: True
    threads: REPORT_THREADS
    params:
        out=str(SESSION.out.path),
    shell:
        f"{JOB} report {{params.out:q}} {{threads}}"


rule answer:
    """Print the verdicts. A failed fit fails this rule, and so the run, but only after the report is built."""
    input:
        SESSION.report_files,
    output:
        touch(OUT.state / "answered"),
    localrule: True
    params:
        out=str(SESSION.out.path),
    shell:
        f"{JOB} answer {{params.out:q}}"


rule report:
    """Rebuild the report from stored fits, without running any fit."""
    input:
        contents=SESSION.write_stored_contents,
    localrule: True
    threads: REPORT_THREADS
    params:
        out=str(SESSION.out.path),
    shell:
        f"{JOB} report {{params.out:q}} {{threads}} {{input.contents:q}}"
