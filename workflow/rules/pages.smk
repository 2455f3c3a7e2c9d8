rule report:
    """Compare a dataset's results, and audit its clips."""
    localrule: True
    input:
        needs.of_report,
    output:
        "results/{dataset}/report.html",
    params:
        plan=needs.report_plan,
    log:
        "logs/results/{dataset}/report.log",
    threads: 1
    resources:
        mem_mb=2000,
        runtime=10,
        gpu=0,
    shell:
        "{PYTHON:q} train {params.plan:q} {log:q}"


rule paper:
    """A paper's tables, with our figures beside the published ones."""
    localrule: True
    input:
        needs.of_paper,
    output:
        "results/papers/{paper,(?!report)[^/]+}.html",
    params:
        plan=needs.paper_plan,
    log:
        "logs/results/papers/{paper}.log",
    threads: 1
    resources:
        mem_mb=2000,
        runtime=10,
        gpu=0,
    shell:
        "{PYTHON:q} train {params.plan:q} {log:q}"
