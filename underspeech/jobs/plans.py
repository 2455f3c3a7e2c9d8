"""Jobs, and the plans through which the main process hands them their work.

Staleness is decided while planning, by content: never by Snakemake's memory or by the times of users' files.
A job reads its plan and nothing of the configuration, so a later edit or a second run cannot change what it does.
"""

import math
import pkgutil
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from pathlib import Path
from typing import Any, ClassVar

from underspeech.files import read_json, write_json
from underspeech.hashes import digest, hash_file
from underspeech.records import Record


class Plan(Record):
    """Everything that one job is told."""

    work: ClassVar[str]  # `module:function` that carries it out; named, so that planning need not import it

    def carry_out(self) -> None:
        pkgutil.resolve_name(self.work)(self)


class GatheringPlan(Plan):
    """For a job that writes one output from other targets. The output carries a digest of what it was made from."""

    output: Path
    inputs: list[Path]  # results, and streams' summaries

    def content_digest(self) -> str:
        """Of the plan, and of the inputs as they are now, so that neither a touch nor a copy changes it."""
        inputs = [hash_file(path) if path.is_file() else None for path in self.inputs]
        return digest([self.model_dump(mode="json"), inputs])

    def written_digest(self) -> str | None:
        raise NotImplementedError

    @property
    def is_written(self) -> bool:
        return self.output.exists() and self.written_digest() == self.content_digest()


class Needs(Record):
    """What a job asks of the scheduler on its first attempt."""

    threads: int = 1
    memory_mb: int = 0  # beyond what its rule asks for
    minutes: int = 10
    max_minutes: int | None = None  # no attempt asks for more
    gpus: int = 0
    image: str | None = None  # of the container that it starts


@dataclass(eq=False)
class Job:
    """One step towards a target, which one of the workflow's rules runs."""

    rule: str
    dataset: str
    name: str  # of the stream, result or page
    label: str  # tells it from the other jobs of that name, such as `batch2` or `seed0`
    plan: Callable[[], Plan]  # called only if the job runs
    needs: Needs = field(default_factory=Needs)
    after: list["Job"] = field(default_factory=list)
    target: Path | None = None  # the file that users ask for. A job without one leaves a receipt
    why: str | None = "stale"  # why it must run; None for a target that is up to date


def write_plan(path: Path, plan: Plan, needs: Needs) -> None:
    kind = f"{type(plan).__module__}:{type(plan).__qualname__}"
    write_json(path, {"kind": kind, "needs": needs.model_dump(), "plan": plan.model_dump(mode="json")})


def read_plan(path: Path) -> Plan:
    content: dict[str, Any] = read_json(path)
    return pkgutil.resolve_name(content["kind"]).model_validate(content["plan"])


def read_needs(path: Path) -> Needs:
    return Needs(**read_json(path)["needs"])


def cut_into_batches(costs: Sequence[float], count: int) -> Iterable[range]:
    """At most `count` runs of neighbours, of about equal cost."""
    share = math.fsum(costs) / count
    start, spent, made = 0, 0.0, 1
    for index, (cost, following) in enumerate(pairwise(costs)):
        spent += cost
        if spent + following / 2 >= share * made and made < count:  # the nearer side of the clip that straddles
            yield range(start, index + 1)
            start, made = index + 1, made + 1
    yield range(start, len(costs))
