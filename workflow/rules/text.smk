# From the words. The jobs are batches of clips, as in audio.smk.


rule whisper:
    """Whisper: sound -> a transcript, for clips whose table gives none."""
    input:
        jobs.upstream,
    output:
        touch(receipt("whisper")),
    params:
        plan=jobs.plan,
    log:
        EXTRACTION_LOG,
    threads: 1
    priority: jobs.priority
    resources:
        mem_mb=jobs.memory(4000),
        runtime=jobs.minutes,
        gpu=jobs.gpus,
    shell:
        RUN_JOB


checkpoint language:
    """Where no text and no language is given, the text encoder is chosen only when the transcripts are known."""
    localrule: True
    input:
        "features/{dataset}/transcript.json",
    output:
        touch(LANGUAGE),


rule dialogue:
    """Whisper: an uncut recording and its voices -> each word, with its time and its voice."""
    input:
        jobs.upstream,
    output:
        touch(receipt("dialogue")),
    params:
        plan=jobs.plan,
    log:
        EXTRACTION_LOG,
    threads: jobs.threads
    priority: jobs.priority
    resources:
        mem_mb=jobs.memory(4000),
        runtime=jobs.minutes,
        gpu=jobs.gpus,
    shell:
        RUN_JOB


rule words:
    """A CTC aligner, or the timings that were given: transcript and sound -> each word's start and end."""
    input:
        jobs.upstream,
    output:
        touch(receipt("words")),
    params:
        plan=jobs.plan,
    log:
        EXTRACTION_LOG,
    threads: 1
    priority: jobs.priority
    resources:
        mem_mb=jobs.memory(4000),
        runtime=jobs.minutes,
        gpu=jobs.gpus,
    shell:
        RUN_JOB


rule text:
    """A text encoder from the Hub, such as BERT or RoBERTa: transcript -> a row a token."""
    input:
        jobs.upstream,
    output:
        touch(receipt("text")),
    params:
        plan=jobs.plan,
    log:
        EXTRACTION_LOG,
    threads: 1
    priority: jobs.priority
    resources:
        mem_mb=jobs.memory(4000),
        runtime=jobs.minutes,
        gpu=jobs.gpus,
    shell:
        RUN_JOB


rule glove:
    """GloVe: transcript -> 300 columns a word."""
    input:
        jobs.upstream,
    output:
        touch(receipt("glove")),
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
