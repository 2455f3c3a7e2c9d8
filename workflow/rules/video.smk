# From the picture. The jobs are batches of clips, as in audio.smk.


rule face:
    """MediaPipe: frames -> the speaker's face box, which the rules that crop follow.

    The same pass stores `blendshapes`, and the other way round, so a clip meets only one of the two rules.
    """
    input:
        jobs.upstream,
    output:
        touch(receipt("face")),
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


rule blendshapes:
    """MediaPipe: frames -> 52 expression scores and the head's pose, for the speaker's face."""
    input:
        jobs.upstream,
    output:
        touch(receipt("blendshapes")),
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


rule people:
    """MediaPipe: an uncut recording -> everyone's face box and mouth opening, a few times a second."""
    input:
        jobs.upstream,
    output:
        touch(receipt("people")),
    params:
        plan=jobs.plan,
    log:
        EXTRACTION_LOG,
    threads: jobs.threads
    priority: jobs.priority
    resources:
        mem_mb=jobs.memory(1000),
        runtime=jobs.minutes,
        gpu=0,
    shell:
        RUN_JOB


rule openface:
    """OpenFace: frames and the face box -> 35 action-unit values a frame.

    The job starts FeatureExtraction itself: a local build, or else the image docker://algebr/openface:latest
    (envs/openface.yaml) through Apptainer or Docker. `streams.openface.image` names another.
    """
    input:
        jobs.upstream,
    output:
        touch(receipt("openface")),
    params:
        plan=jobs.plan,
        image=jobs.image,
    log:
        EXTRACTION_LOG,
    threads: jobs.threads
    priority: jobs.priority
    resources:
        mem_mb=jobs.memory(2000),
        runtime=jobs.minutes,
        gpu=0,
    shell:
        RUN_JOB


rule pyfeat:
    """py-feat: frames and the face box -> 20 action-unit probabilities for each frame."""
    input:
        jobs.upstream,
    output:
        touch(receipt("pyfeat")),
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


rule fabnet:
    """FAb-Net: crops of the speaker's face -> 256 columns a frame."""
    input:
        jobs.upstream,
    output:
        touch(receipt("fabnet")),
    params:
        plan=jobs.plan,
    log:
        EXTRACTION_LOG,
    threads: jobs.threads
    priority: jobs.priority
    resources:
        mem_mb=jobs.memory(2000),
        runtime=jobs.minutes,
        gpu=jobs.gpus,
    shell:
        RUN_JOB


rule frames:
    """An image encoder from the Hub, such as DINOv2: frames or face crops -> a row a frame."""
    input:
        jobs.upstream,
    output:
        touch(receipt("frames")),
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
