# Behaviour: three streams with a row a clip, and the tables that sum them up.


rule functionals:
    """openSMILE: sound -> the 88 eGeMAPS functionals."""
    input:
        jobs.upstream,
    output:
        touch(receipt("functionals")),
    params:
        plan=jobs.plan,
    log:
        EXTRACTION_LOG,
    threads: 1
    priority: jobs.priority
    resources:
        mem_mb=jobs.memory(600),
        runtime=jobs.minutes,
        gpu=0,
    shell:
        RUN_JOB


rule fluency:
    """Sound -> pauses and syllables."""
    input:
        jobs.upstream,
    output:
        touch(receipt("fluency")),
    params:
        plan=jobs.plan,
    log:
        EXTRACTION_LOG,
    threads: 1
    priority: jobs.priority
    resources:
        mem_mb=jobs.memory(500),
        runtime=jobs.minutes,
        gpu=0,
    shell:
        RUN_JOB


rule expression:
    """MediaPipe's scores and head angles -> smiles, brows, head movement, nods and blinks."""
    input:
        jobs.upstream,
    output:
        touch(receipt("expression")),
    params:
        plan=jobs.plan,
    log:
        EXTRACTION_LOG,
    threads: 1
    priority: jobs.priority
    resources:
        mem_mb=jobs.memory(500),
        runtime=jobs.minutes,
        gpu=0,
    shell:
        RUN_JOB


rule behaviour:
    """Those streams, and the clips' times and texts -> behaviour by person and by turn, with a codebook."""
    localrule: True
    input:
        jobs.for_behaviour,
    output:
        "results/{dataset}/behaviour.csv",
        "results/{dataset}/behaviour-turns.csv",
        "results/{dataset}/behaviour-codebook.csv",
    wildcard_constraints:
        dataset=NAME,
    params:
        plan=jobs.plan,
    log:
        "logs/results/{dataset}/behaviour.log",
    threads: 1
    resources:
        mem_mb=2000,
        runtime=10,
        gpu=0,
    shell:
        RUN_JOB
