rule train:
    """Train one seed, or run a search. Both resume, so their files are not outputs for Snakemake to delete."""
    input:
        needs.of_job,
        plan=".underspeech/plans/{stage}/{dataset}/{name}/{job}.json",
    output:
        touch(".underspeech/plans/{stage,results}/{dataset}/{name}/{job}.done"),
    log:
        "logs/{stage}/{dataset}/{name}/{job}.log",
    threads: needs.threads
    resources:
        mem_mb=needs.memory_mb,
        runtime=needs.minutes,
        gpu=needs.gpus,
    shell:
        "{PYTHON:q} train {input.plan:q} {log:q}"


rule score:
    """Score the seeds' predictions."""
    localrule: True
    input:
        needs.of_result,
    output:
        "results/{dataset}/{name}.json",
        "results/{dataset}/{name}.parquet",
    params:
        plan=needs.scoring_plan,
    log:
        "logs/results/{dataset}/{name}/score.log",
    threads: 1
    resources:
        mem_mb=1000,
        runtime=10,
        gpu=0,
    shell:
        "{PYTHON:q} train {params.plan:q} {log:q}"


rule winner:
    """Write a search's best settings as a model entry."""
    localrule: True
    input:
        needs.of_search,
    output:
        "results/{dataset}/searches/{name}.yaml",
    params:
        plan=needs.winner_plan,
    log:
        "logs/results/{dataset}/searches/{name}.log",
    threads: 1
    resources:
        mem_mb=2000,
        runtime=10,
        gpu=0,
    shell:
        "{PYTHON:q} train {params.plan:q} {log:q}"
