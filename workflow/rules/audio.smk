# From the sound.
# A job takes one batch of a stream's stale clips, and adds their rows to features/DATASET/STREAM.zarr.
# In a large run each tool first has a trial job, on one bundled clip.
# `jobs.gpus` is one GPU, or none under `device: cpu`.


rule audio:
    """FFmpeg: recordings -> a mono WAV for each clip, in features/DATASET/audio/.

    It is for users' own rules. The rules below decode through an FFmpeg pipe, and write no WAV.
    """
    input:
        jobs.upstream,
    output:
        touch(receipt("audio")),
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


rule egemaps:
    """openSMILE: sound -> the 25 eGeMAPS descriptors, 100 rows a second."""
    input:
        jobs.upstream,
    output:
        touch(receipt("egemaps")),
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


rule wav2vec:
    """wav2vec large: sound -> 512 columns, 100 rows a second."""
    input:
        jobs.upstream,
    output:
        touch(receipt("wav2vec")),
    params:
        plan=jobs.plan,
    log:
        EXTRACTION_LOG,
    threads: jobs.threads
    priority: jobs.priority
    resources:
        mem_mb=jobs.memory(3000),
        runtime=jobs.minutes,
        gpu=jobs.gpus,
    shell:
        RUN_JOB


rule speech:
    """A speech encoder from the Hub, such as wav2vec2: sound -> a layer's output, 50 rows a second."""
    input:
        jobs.upstream,
    output:
        touch(receipt("speech")),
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


rule voices:
    """pyannote's segmentation and CAM++: an uncut recording's sound -> who speaks when."""
    input:
        jobs.upstream,
    output:
        touch(receipt("voices")),
    params:
        plan=jobs.plan,
    log:
        EXTRACTION_LOG,
    threads: jobs.threads
    priority: jobs.priority
    resources:
        mem_mb=jobs.memory(1500),
        runtime=jobs.minutes,
        gpu=0,
    shell:
        RUN_JOB
