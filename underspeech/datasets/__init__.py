"""Dataset layouts. Each turns what lies on disk into the clip table."""

from underspeech.config import Config
from underspeech.datasets.layout import Layout
from underspeech.errors import look_up
from underspeech.plugins import find
from underspeech.settings import validate

LAYOUTS = {
    "table": "underspeech.datasets.table:TableLayout",
    "demo": "underspeech.datasets.table:DemoLayout",
}


def layout_of(config: Config, dataset: str) -> Layout:
    entry = dict(look_up("dataset", dataset, config.datasets))
    kind = find("layout", str(entry.pop("layout", "table")), LAYOUTS)
    return validate(kind, entry, f"datasets.{dataset}")
