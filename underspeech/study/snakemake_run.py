"""All that we ask of Snakemake's `workflow` object, in one place, because it is no stable interface."""

import atexit
import logging
import sys
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from underspeech.config import LOCAL
from underspeech.errors import UserError, suggest
from underspeech.progress import tell
from underspeech.study.narration import Narration

_CHATTER = (None, "run_info", "resources_info", "progress", "job_started", "job_finished")  # events
# What Snakemake adds to the message of a job of ours that failed.
_AFTER_FAILURE = ("-m underspeech.jobs ", "Exiting because a job execution failed", "At least one job did not complete")


class SnakemakeRun:
    def __init__(self, workflow: Any) -> None:
        self._workflow = workflow

    @property
    def targets(self) -> list[str]:
        return list(self._workflow.dag_settings.targets)

    @property
    def is_dry(self) -> bool:
        return self._workflow.dryrun

    @property
    def executes(self) -> bool:
        """False in a dry run, and while a summary or a graph is printed."""
        return self._workflow.executor_plugin is not None and not self.is_dry

    @property
    def draws_rules(self) -> bool:
        return any(argument.partition("=")[0] in ("--rulegraph", "--filegraph") for argument in sys.argv)

    @property
    def is_local(self) -> bool:
        return self._workflow.local_exec

    @property
    def parallel_jobs(self) -> int:
        settings = self._workflow.resource_settings
        return (settings.cores if self.is_local else settings.nodes) or 1

    @property
    def is_under_way(self) -> bool:
        """Whether a job has begun. A target that follows a checkpoint is first asked for only then."""
        scheduler = self._workflow.scheduler
        return bool(scheduler and (scheduler.running or scheduler.finished_jobs))

    def outputs_to_make(self) -> dict[str, list[str]]:
        """Those of each job that is due, under its first."""
        jobs = self._workflow.dag.needrun_jobs()
        return {str(job.output[0]): list(map(str, job.output)) for job in jobs if job.output}

    def failed_jobs(self) -> dict[str, str]:
        """The log of each, under its first output."""
        return {
            str(job.output[0]): str(job.log[0]) for job in self._workflow.scheduler.failed if job.output and job.log
        }

    def overrides(self, config: Mapping[str, Any]) -> dict[str, Any]:
        """`config` without what Snakemake read from config.yaml, which we read ourselves.

        Its reader follows YAML 1.1, where the name `007` is a number and the language `no` is false.
        """
        from snakemake.common.configfile import load_configfile

        if not any(Path(path).resolve() == LOCAL.resolve() for path in self._workflow.configfiles):
            return dict(config)
        return _differences(config, load_configfile(LOCAL))

    def narrate(self, narration: Narration) -> None:
        """Takes Snakemake's chatter off the terminal, and leaves it in Snakemake's log.

        Not where the user asked for more output or for none.
        """
        workflow, settings = self._workflow, self._workflow.output_settings
        is_silent = any(quietness.name == "ALL" for quietness in settings.quiet or ())
        if is_silent or settings.verbose or not workflow.is_main_process:
            return

        def is_shown(record: logging.LogRecord) -> bool:
            event, message = getattr(record, "event", None), str(record.msg)
            if not self.executes:
                return True
            if event == "run_info":
                narration.begin(len(workflow.dag))
            elif event == "progress":
                narration.count(vars(record)["done"], vars(record)["total"])
            elif message.startswith(("Nothing to be done", "Elapsed time")) and self._has_succeeded():
                narration.succeed(self._target_files())
            elif message.startswith("Terminating"):
                tell("Stopping. Finished work is kept, and the same command carries on.")
            if record.levelno > logging.INFO:
                return not any(part in message for part in _AFTER_FAILURE)
            is_executors = "snakemake_executor_plugin" in record.pathname  # such as Slurm's job numbers
            return event not in _CHATTER or is_executors or message.startswith("Nothing to be")

        for handler in workflow.logger_manager.logger.handlers:
            if handler.name == "DefaultStreamHandler":
                handler.filters.insert(0, is_shown)
                atexit.register(narration.end)

    def _has_succeeded(self) -> bool:
        return not any(self._workflow.dag.needrun_jobs())

    def _target_files(self) -> list[str]:
        jobs = self._workflow.dag.targetjobs
        files = {str(path) for job in jobs for path in job.output[:1] or job.input}
        return sorted(files, key=lambda file: (file.endswith(".html"), file))  # a report is what to read first

    def refuse_unknown_rules(self) -> None:
        """Snakemake passes over them in silence."""
        settings, rules = self._workflow.resource_settings, [rule.name for rule in self._workflow.rules]
        for option, named in (("resources", settings.overwrite_resources), ("threads", settings.overwrite_threads)):
            for name in set(named) - set(rules):
                if name == "extract":
                    raise UserError(f"--set-{option}: each tool has its own rule. Name some of: {', '.join(rules)}.")
                raise UserError(f"--set-{option} names '{name}', which is no rule. {suggest(name, rules)}")

    def add_hooks(self, on_start: Callable[[], None], on_error: Callable[[], None]) -> None:
        """Beside the user's own. A module's `onstart` and `onerror` sections are ignored, so we cannot use those."""
        workflow = self._workflow
        theirs_on_start, theirs_on_error = workflow._onstart, workflow._onerror

        def start(log: Any) -> None:
            theirs_on_start(log)
            on_start()

        def error(log: Any) -> None:
            theirs_on_error(log)
            on_error()

        workflow._onstart, workflow._onerror = start, error

    def ignore_changed_inputs(self, is_ours: Callable[[str], bool]) -> None:
        """A target that is up to date no longer lists the receipts that it was made from, and that changes nothing."""
        persistence = self._workflow.persistence
        changed = persistence._input_changed
        persistence._input_changed = lambda job, file=None: not is_ours(str(job.output[0])) and changed(job, file=file)

    def limit_resource(self, name: str, most: int) -> int | None:
        """Unless the user gave a limit. Returns the one that is set, which lets the largest job run alone."""
        if name in self._workflow.global_resources:
            return None
        asked = (job.resources.get(name, 0) for job in self._workflow.dag.needrun_jobs())
        most = max([most, *(amount for amount in asked if isinstance(amount, int))])
        self._workflow.register_resource(name, most)
        return most


def _differences(values: Mapping[str, Any], base: Mapping[str, Any]) -> dict[str, Any]:
    return {
        key: _differences(value, base[key]) if isinstance(value, dict) and isinstance(base.get(key), dict) else value
        for key, value in values.items()
        if key not in base or base[key] != value
    }
