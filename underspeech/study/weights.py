"""`underspeech weights`: everything a set needs, fetched ahead of time."""

from extract.extractor import Extractor
from extract.extractors import build_extractor, stream_entry
from extract.jobs.preflight import make_ready
from extract.source import WORDS
from underspeech.config import POOLED, load_config
from underspeech.study.study import check_entries


def fetch_for(sets: list[str]) -> None:
    config = load_config()
    check_entries(config)
    waiting = [stream for name in sets for stream in config.streams_of(name)]
    extractors: dict[str, list[Extractor]] = {}
    while waiting:
        stream = waiting.pop()
        if stream.endswith(POOLED):
            waiting += [stream.removesuffix(POOLED), WORDS]
        elif stream not in extractors:
            datasets = [None, *(config.streams[stream].get("datasets") or ())]
            extractors[stream] = [
                build_extractor(stream_entry(config, stream, name), config.runtime, stream) for name in datasets
            ]
            waiting += [name for extractor in extractors[stream] for name in extractor.upstream().values()]
    make_ready([(stream, extractor) for stream, own in extractors.items() for extractor in own], config)
    for stream, own in sorted(extractors.items()):
        places = dict.fromkeys(str(extractor.path_of(weights)) for extractor in own for weights in extractor.weights())
        print(f"{stream}: {', '.join(places) or 'ready'}")
