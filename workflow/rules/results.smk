# From features to scores. Training resumes from its checkpoint, so its files are not outputs for Snakemake to delete.


rule train:
    """PyTorch: a set's streams and the labels -> one seed's weights and predictions, or the trials of a search."""
    input:
        jobs.upstream,
    output:
        touch(receipt("train")),
    params:
        plan=jobs.plan,
    log:
        TRAINING_LOG,
    threads: jobs.threads
    resources:
        mem_mb=jobs.memory(4000),
        runtime=jobs.minutes,
        gpu=jobs.gpus,
    shell:
        RUN_JOB


rule baseline:
    """The same for a model that needs no GPU: `mean`, or `linear` by scikit-learn."""
    input:
        jobs.upstream,
    output:
        touch(receipt("baseline")),
    params:
        plan=jobs.plan,
    log:
        TRAINING_LOG,
    threads: 1
    resources:
        mem_mb=jobs.memory(2500),
        runtime=jobs.minutes,
        gpu=0,
    shell:
        RUN_JOB


rule score:
    """The seeds' predictions -> a result's scores, and a table of its predictions."""
    localrule: True
    input:
        jobs.for_result,
    output:
        "results/{dataset}/{name}.json",
        "results/{dataset}/{name}.parquet",
    wildcard_constraints:
        dataset=NAME,
        name=r"[^/]+",
    params:
        plan=jobs.plan,
    log:
        "logs/results/{dataset}/{name}/score.log",
    threads: 1
    resources:
        mem_mb=1000,
        runtime=10,
        gpu=0,
    shell:
        RUN_JOB


rule winner:
    """A search's trials -> its best settings, as a model entry."""
    localrule: True
    input:
        jobs.for_search,
    output:
        "results/{dataset}/searches/{name}.yaml",
    wildcard_constraints:
        dataset=NAME,
        name=r"[^/]+",
    params:
        plan=jobs.plan,
    log:
        "logs/results/{dataset}/searches/{name}.log",
    threads: 1
    resources:
        mem_mb=2000,
        runtime=10,
        gpu=0,
    shell:
        RUN_JOB
