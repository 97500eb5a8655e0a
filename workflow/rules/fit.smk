checkpoint data:
    """Wait for the data files that other rules generate, since the plan depends on their contents."""
    input:
        SESSION.list_generated_data_files,
    output:
        touch(OUT.state / "data-generated"),
    localrule: True


rule fit:
    """Fit one dataset with one backend. Its request file triggers it only if the stored fit is stale."""
    input:
        SESSION.list_fit_inputs,
    output:
        record=update(OUT.path / "fits/{dataset}/{label}/record.json"),
    priority: SESSION.get_priority
    threads: SESSION.get_thread_count
    resources:
        mem_mb=SESSION.get_memory_mb,
        runtime=SESSION.get_runtime_minutes,
    params:
        out=str(SESSION.out.path),
    shell:
        f"{JOB} fit {{params.out:q}} {{input[0]:q}} {{threads}}"


rule fit_batch:
    """Fit many datasets with one backend, reusing the worker processes."""
    input:
        SESSION.list_batch_inputs,
    output:
        touch(OUT.batches / "{batch}.done"),
    threads: SESSION.get_thread_count
    resources:
        mem_mb=SESSION.get_memory_mb,
        runtime=SESSION.get_runtime_minutes,
    params:
        out=str(SESSION.out.path),
    shell:
        f"{JOB} fit {{params.out:q}} {{input[0]:q}} {{threads}}"
