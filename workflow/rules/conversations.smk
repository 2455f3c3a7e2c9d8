# From uncut recordings to their turns, which are the clips of all other rules. A job is a batch of whole recordings.


rule turns:
    """Who speaks when, the faces and the words -> each turn, with its speaker's face."""
    input:
        jobs.upstream,
    output:
        touch(receipt("turns")),
    params:
        plan=jobs.plan,
    log:
        EXTRACTION_LOG,
    threads: 1
    priority: jobs.priority
    resources:
        mem_mb=jobs.memory(1000),
        runtime=jobs.minutes,
        gpu=0,
    shell:
        RUN_JOB


checkpoint cut:
    """The jobs on a dataset's clips are planned only when its turns are known."""
    localrule: True
    input:
        jobs.for_cut,
    output:
        touch(CUT),
