"""Dataset layouts. Each turns what lies on disk into the clip table."""

from underspeech.config import Config
from underspeech.datasets.layout import Layout
from underspeech.errors import look_up
from underspeech.plugins import find
from underspeech.settings import merge, validate

LAYOUTS = {
    "table": "underspeech.datasets.table:TableLayout",
    "demo": "underspeech.datasets.table:DemoLayout",
    "fi": "underspeech.datasets.fi:FirstImpressions",
    "mosi": "underspeech.datasets.cmu:Mosi",
    "mosei": "underspeech.datasets.cmu:Mosei",
    "iemocap": "underspeech.datasets.iemocap:Iemocap",
    "pickle": "underspeech.datasets.pickled:PickleLayout",
}


def layout_of(config: Config, dataset: str) -> Layout:
    entry = dict(look_up("dataset", dataset, config.datasets))
    name = str(entry.pop("layout", "table"))
    return validate(find("layout", name, LAYOUTS), merge(config.layouts.get(name, {}), entry), f"datasets.{dataset}")
