"""Everything that some sets need, fetched ahead of time."""

from functools import partial
from pathlib import Path

from extract.jobs.preflight import make_ready
from extract.spec import Resolver
from underspeech.datasets import layout_of
from underspeech.errors import UserError
from underspeech.study.planner import Planner


def fetch_for(planner: Planner, sets: list[str]) -> dict[str, set[Path]]:
    """Returns where each stream's weights are. Streams are taken with every dataset's exceptions."""
    config = planner.config
    resolvers = [
        Resolver(config, config.runtime, dataset, language=partial(_language_of, planner, dataset))
        for dataset in (None, *config.datasets)
    ]
    names = [stream for name in sets for stream in config.streams_of(name)]
    needed = (other for resolver in resolvers for name in names for other in resolver.stream(name).with_upstream())
    streams = {(stream.name, stream.extractor.settings.model_dump_json()): stream for stream in needed}.values()
    make_ready(streams, config)
    paths: dict[str, set[Path]] = {}
    for stream in streams:
        paths.setdefault(stream.name, set()).update(map(stream.extractor.path_of, stream.extractor.weights()))
    return paths


def _language_of(planner: Planner, dataset: str | None) -> str | None:
    """None for English. Of a dataset whose clips are not at hand, only its setting tells."""
    if dataset is None:
        return None
    try:
        return planner.dataset(dataset).language
    except UserError:
        return language if (language := layout_of(planner.config, dataset).language) != "en" else None
