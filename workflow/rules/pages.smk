# Pages to read and to pass on.


rule report:
    """A dataset's results and streams -> their comparison, and an audit of its clips."""
    localrule: True
    input:
        jobs.for_report,
    output:
        "results/{dataset}/report.html",
    wildcard_constraints:
        dataset=NAME,
    params:
        plan=jobs.plan,
    log:
        "logs/results/{dataset}/report.log",
    threads: 1
    resources:
        mem_mb=2000,
        runtime=10,
        gpu=0,
    shell:
        RUN_JOB


rule paper:
    """The results that a paper's tables call for -> those tables, with our figures beside the published ones."""
    localrule: True
    input:
        jobs.for_paper,
    output:
        "results/papers/{paper}.html",
    wildcard_constraints:
        paper=r"(?!report)[^/]+",
    params:
        plan=jobs.plan,
    log:
        "logs/results/papers/{paper}.log",
    threads: 1
    resources:
        mem_mb=2000,
        runtime=10,
        gpu=0,
    shell:
        RUN_JOB
