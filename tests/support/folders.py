"""A working folder, with two ways to build in it: a real Snakemake run, or the same jobs in this process."""

import csv
import json
import re
import subprocess
import sys
import tempfile
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import underspeech
from extract.jobs.batch import Batch, BatchPlan
from extract.jobs.preflight import make_ready
from extract.jobs.trial import TrialPlan, try_out
from underspeech.files import read_json
from underspeech.jobs.machine import Capacity
from underspeech.jobs.plans import read_plan, write_plan
from underspeech.settings import merge
from underspeech.study.graph import JobGraph
from underspeech.study.planner import Planner

COMMAND = str(Path(sys.executable).with_name("underspeech"))


@dataclass
class Run:
    stdout: str
    output: str
    extracted: dict  # clips added to each stream's store
    trained: list  # MODEL_SET, once for each seed that was fitted
    jobs: Counter  # by rule


class Folder:
    def __init__(self, root):
        self.root = root
        self.config = {}

    def __truediv__(self, name):
        return self.root / name

    def write(self, name, content):
        path = self.root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    def link(self, name, target):
        (self.root / name).parent.mkdir(parents=True, exist_ok=True)
        (self.root / name).symlink_to(target)

    def configure(self, **changes):
        self.config = merge(self.config, changes)
        self.write("config.yaml", json.dumps(self.config, default=str))

    def table(self, rows, name="d", **settings):
        """Writes NAME.csv and configures the dataset."""
        with (self.root / f"{name}.csv").open("w", newline="", encoding="utf-8") as file:
            writer = csv.DictWriter(file, list(rows[0]))
            writer.writeheader()
            writer.writerows(rows)
        self.configure(datasets={name: {"layout": "table", "path": f"{name}.csv", **settings}})

    def planner(self):
        return Planner(build=self._build_streams)

    def _build_streams(self, dataset, names):
        for name in names:
            self.build("stream", dataset, name)

    def dataset(self, name="d"):
        return self.planner().dataset(name).dataset

    def stream(self, name, dataset="d"):
        """Builds it in this process."""
        self.build("stream", dataset, name)
        return self.stored(name, dataset)

    def stored(self, name, dataset="d"):
        return underspeech.open_stream(self.root / "features" / dataset / f"{name}.zarr")

    def result(self, name, dataset="d"):
        """Builds it in this process."""
        self.build("result", dataset, name)
        return self.scores(name, dataset)

    def scores(self, name, dataset="d"):
        return read_json(self.root / "results" / dataset / f"{name}.json")

    def predictions(self, name, dataset="d"):
        import pyarrow.parquet

        return pyarrow.parquet.read_table(self.root / "results" / dataset / f"{name}.parquet").to_pylist()

    def run(self, *arguments, fails=False):
        return self.command("run", "--cores", "2", *arguments, fails=fails)

    def command(self, *arguments, fails=False, program=COMMAND):
        before, logs = self.segments(), self.logs()
        done = subprocess.run(
            [program, *map(str, arguments)], cwd=self.root, capture_output=True, text=True, timeout=1500
        )
        output = done.stdout + done.stderr
        assert bool(done.returncode) == fails, output
        assert "Traceback" not in output, output
        extracted = Counter()
        for segment in self.segments() - before:
            extracted[segment.parents[2].stem] += len(read_json(segment)["attributes"]["clips"])
        trained = re.findall(r"/(\S+) seed \d+: training", output)
        logged = "".join(log.read_text() for log in self.logs() - logs)
        return Run(done.stdout, output, dict(extracted), trained, Counter(re.findall(r"\(Rule: (\w+)\)", logged)))

    def logs(self):
        return set(self.root.glob(".snakemake/log/*"))

    def segments(self):
        return set(self.root.glob("features/*/*.zarr/segments/*/zarr.json"))

    def graph(self, **capacity):
        return JobGraph(self.planner(), Capacity(**capacity))

    def build(self, target, *names):
        """Runs, in this process, the jobs that the workflow would. `target` names a method of JobGraph."""
        graph = self.graph()
        job = getattr(graph, target)(*names)
        make_ready(graph.extraction.computed, graph.planner.config)
        for plan in plans_behind(job):
            carry_out(plan)


def plans_behind(job, seen=None):
    """The plans of the jobs that are due, in an order in which they can run, and read back as a job reads its own."""
    seen = set() if seen is None else seen
    if job not in seen:
        seen.add(job)
        for other in job.after:
            yield from plans_behind(other, seen)
        if job.why:
            with tempfile.TemporaryDirectory() as scratch:
                write_plan(Path(scratch, "plan.json"), job.plan(), job.needs)
                yield read_plan(Path(scratch, "plan.json"))


def carry_out(plan):
    if isinstance(plan, BatchPlan):  # without the child process, so that tests can patch and catch
        Batch(plan).run(lambda clips: None, (), {})
    elif isinstance(plan, TrialPlan):
        try_out(plan)
    else:
        plan.carry_out()
