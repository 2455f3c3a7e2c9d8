"""Dataset layouts. Each turns what lies on disk into the clip table."""

from pathlib import Path

from underspeech.config import LOCAL, Config
from underspeech.datasets.layout import Layout
from underspeech.errors import UserError, look_up
from underspeech.plugins import find
from underspeech.settings import merge, validate

LAYOUTS = {
    "table": "underspeech.datasets.table:TableLayout",
    "recordings": "underspeech.datasets.recordings:RecordingsLayout",
    "demo": "underspeech.datasets.table:DemoLayout",
    "fi": "underspeech.datasets.fi:FirstImpressions",
    "mosi": "underspeech.datasets.cmu:Mosi",
    "mosei": "underspeech.datasets.cmu:Mosei",
    "iemocap": "underspeech.datasets.iemocap:Iemocap",
    "pickle": "underspeech.datasets.pickled:PickleLayout",
}


def layout_of(config: Config, dataset: str) -> Layout:
    if dataset not in config.datasets and not LOCAL.exists():
        raise UserError(
            f"Unknown dataset '{dataset}', and there is no {LOCAL} in {Path.cwd()}. Go to its folder, or write one."
        )
    entry = dict(look_up("dataset", dataset, config.datasets))
    name = str(entry.pop("layout", "table"))
    return validate(find("layout", name, LAYOUTS), merge(config.layouts.get(name, {}), entry), f"datasets.{dataset}")
