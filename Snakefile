# underspeech: recordings -> feature streams -> trained and scored models. See docs/workflow.md.
#
# Which clips and seeds are stale is worked out by content when a target is asked for. `jobs` then gives each rule
# its inputs, its plan, and the requests that depend on the size of the work.
from underspeech.settings import NAME
from underspeech.study.rules import CUT, EXTRACTION_LOG, LANGUAGE, RUN_JOB, TRAINING_LOG, Jobs, receipt

jobs = Jobs(workflow, config, checkpoints)

# As a module, the default target and the terminal are left to the Snakefile that uses it.
if workflow.modifier.is_main_snakefile():
    jobs.narrate()

    rule all:
        """Everything that `experiments` in the configuration lists."""
        localrule: True
        input:
            jobs.experiments,


include: "workflow/rules/conversations.smk"
include: "workflow/rules/audio.smk"
include: "workflow/rules/video.smk"
include: "workflow/rules/text.smk"
include: "workflow/rules/features.smk"
include: "workflow/rules/behaviour.smk"
include: "workflow/rules/results.smk"
include: "workflow/rules/explain.smk"
include: "workflow/rules/pages.smk"


rule doctor:
    """A trial of each tool, for `underspeech doctor`."""
    localrule: True
    input:
        jobs.for_doctor,
