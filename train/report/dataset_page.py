"""The job that writes results/DATASET/report.html."""

from collections import Counter
from typing import Any

from train.report.audit import audit_clips, count_states, suspects, warned_clips
from train.report.charts import Charts
from train.report.comparison import Comparison
from train.report.explanations import Explained
from train.report.figures import Figures
from train.report.intervals import LEAST_UNITS
from train.report.leakage import find_leaks
from train.report.methods import describe_evaluation, describe_methods
from train.report.plans import ReportPlan
from train.report.result import Result
from train.report.text_tables import as_latex, as_markdown
from underspeech.pages import write_page
from underspeech.progress import tell
from underspeech.store.reader import open_keys

_SUSPECTS = 10


def write_report(plan: ReportPlan) -> None:
    clips = plan.clips
    streams = {name: open_keys(keys) for name, keys in plan.streams.items()}
    results = [Result(path) for path in plan.results]
    audits = audit_clips(clips, plan.folds, streams, results)
    leaks, unchecked = find_leaks(clips, plan.folds)
    of_test = [leak for leak in leaks if leak.split == "test"]
    shared = [leak.field for leak in of_test if len(leak.shared) == leak.total]
    comparison = Comparison(results, clips, shared) if results else None
    figures, ranked = Figures(), comparison.results if comparison else []
    recipes = plan.cutting | {name: stream.recipe for name, stream in streams.items()}
    write_page(
        plan.output,
        "train.report",
        "report.html",
        plan.content_digest(),
        plan=plan,
        splits=Counter(clip.split for clip in clips.values() if clip.split),
        people=len({clip.speaker for clip in clips.values()} - {None}),
        comparison=comparison,
        **(_table(comparison, plan.benchmark) if comparison else {}),
        caveats=[
            *(leak.sentence for leak in of_test),
            *plan.leak_warnings,
            *(comparison.caveats() if comparison else ()),
        ],
        least_units=LEAST_UNITS,
        charts=Charts(figures),
        explained=[Explained(result, plan.explanations, figures) for result in ranked if not result.is_constant],
        leaks=leaks,
        leaked={clip for leak in of_test for clip in leak.shared},
        unchecked=unchecked,
        states={name: count_states(stream) for name, stream in streams.items()},
        audits=audits,
        suspects=suspects(audits)[:_SUSPECTS],
        warned=warned_clips(streams),
        methods=[
            *describe_methods(recipes, results),
            *(describe_evaluation(comparison.best, comparison.units) if comparison else ()),
        ],
    )
    tell(f"Wrote {plan.output}" + (f": {comparison.conclusion.verdict}" if comparison else ""))


def _table(comparison: Comparison, benchmark: str) -> dict[str, Any]:
    header, lines = comparison.table(benchmark)
    rows = [[f"{line.name}, {line.source}" if line.source else line.name, *line.cells] for line in lines]
    return {"header": header, "lines": lines, "latex": as_latex(header, rows), "markdown": as_markdown(header, rows)}
