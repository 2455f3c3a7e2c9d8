# What is common to all streams, and the targets under features/.


rule imports:
    """Features made elsewhere (CMU SDK files, pickles, OpenFace's CSV, NumPy, tables) -> a stream."""
    input:
        jobs.upstream,
    output:
        touch(receipt("imports")),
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


rule plugin:
    """An extractor of the user's own, named as file.py:Class. It gets a GPU if it sets `neural`."""
    input:
        jobs.upstream,
    output:
        touch(receipt("plugin")),
    params:
        plan=jobs.plan,
    log:
        EXTRACTION_LOG,
    threads: 1
    priority: jobs.priority
    resources:
        mem_mb=jobs.memory(1000),
        runtime=jobs.minutes,
        gpu=jobs.gpus,
    shell:
        RUN_JOB


rule pooled:
    """A stream and the words' times -> STREAM.words, with a row a word."""
    input:
        jobs.upstream,
    output:
        touch(receipt("pooled")),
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


rule copy:
    """Rows that another dataset of this folder already holds -> the same rows in this one's store."""
    input:
        jobs.upstream,
    output:
        touch(receipt("copy")),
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


rule index:
    """The finished batches -> the stream's index and summary, or for `audio` the list of WAVs."""
    localrule: True
    input:
        jobs.for_stream,
    output:
        "features/{dataset}/{stream}.json",
    wildcard_constraints:
        dataset=NAME,
        stream=rf"{NAME}(\.words)?",
    params:
        plan=jobs.plan,
    log:
        "logs/features/{dataset}/{stream}/index.log",
    threads: 1
    priority: 1_000_000  # it is quick, and other jobs wait for it
    resources:
        mem_mb=1000,
        runtime=10,
        gpu=0,
    shell:
        RUN_JOB


rule aligned:
    """A set's word-pooled streams -> dense (clip, word, column) tensors, as `underspeech export` writes them."""
    localrule: True
    input:
        jobs.for_aligned,
    output:
        directory("features/{dataset}/{set}.aligned.zarr"),
    wildcard_constraints:
        dataset=NAME,
        set=r"[^/]+",
    params:
        plan=jobs.plan,
    log:
        "logs/features/{dataset}/{set}.aligned.log",
    threads: 1
    resources:
        mem_mb=2000,
        runtime=10,
        gpu=0,
    shell:
        RUN_JOB
