rule extract:
    """Add one batch of clips to a stream's store. The output is only a receipt, so a failure rolls nothing back."""
    input:
        needs.of_job,
        plan=".underspeech/plans/{stage}/{dataset}/{name}/{job}.json",
    output:
        touch(".underspeech/plans/{stage,features}/{dataset}/{name}/{job}.done"),
    log:
        "logs/{stage}/{dataset}/{name}/{job}.log",
    threads: needs.threads
    priority: needs.minutes  # long batches first, so that no core is left with one at the end
    resources:
        mem_mb=needs.memory_mb,
        runtime=needs.minutes,
        gpu=needs.gpus,
    shell:
        "{PYTHON:q} extract batch {input.plan:q} {log:q}"


rule index:
    """Point every clip of a stream at its rows, and summarise the stream."""
    localrule: True
    input:
        needs.of_stream,
    output:
        "features/{dataset}/{stream}.json",
    params:
        plan=needs.index_plan,
    log:
        "logs/features/{dataset}/{stream}/index.log",
    threads: 1
    priority: 1_000_000  # it is quick, and other jobs wait for it
    resources:
        mem_mb=1000,
        runtime=10,
        gpu=0,
    shell:
        "{PYTHON:q} extract index {params.plan:q} {log:q}"
