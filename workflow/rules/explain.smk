# What a trained model's score depends on. Nothing here trains.


rule explain:
    """PyTorch: a network and changed copies of its test clips -> their scores. `linear` uses rule baseline."""
    input:
        jobs.upstream,
    output:
        touch(receipt("explain")),
    params:
        plan=jobs.plan,
    log:
        TRAINING_LOG,
    threads: 1
    resources:
        mem_mb=jobs.memory(3000),
        runtime=jobs.minutes,
        gpu=jobs.gpus,
    shell:
        RUN_JOB


rule importance:
    """The scores with parts of the clips swapped -> a table of what matters, and one of the directions."""
    localrule: True
    input:
        jobs.for_importance,
    output:
        "results/{dataset}/{name}/importance.csv",
        "results/{dataset}/{name}/directions.csv",
    wildcard_constraints:
        dataset=NAME,
        name=r"[^/]+",
    params:
        plan=jobs.plan,
    log:
        "logs/results/{dataset}/{name}/importance.log",
    threads: 1
    resources:
        mem_mb=1000,
        runtime=10,
        gpu=0,
    shell:
        RUN_JOB


rule robustness:
    """The scores with time lost or noise added -> a table of their curves."""
    localrule: True
    input:
        jobs.for_robustness,
    output:
        "results/{dataset}/{name}/robustness.csv",
    wildcard_constraints:
        dataset=NAME,
        name=r"[^/]+",
    params:
        plan=jobs.plan,
    log:
        "logs/results/{dataset}/{name}/robustness.log",
    threads: 1
    resources:
        mem_mb=1000,
        runtime=10,
        gpu=0,
    shell:
        RUN_JOB
