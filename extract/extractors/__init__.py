"""The built-in extractors, and how a stream's entry in the configuration becomes one."""

from typing import Any

from extract.extractor import Extractor
from underspeech.config import Config, Runtime
from underspeech.errors import UserError, look_up
from underspeech.plugins import find, is_plugin
from underspeech.settings import merge, validate

EXTRACTORS = {
    "egemaps": "extract.extractors.egemaps:EGeMAPS",
    "functionals": "extract.extractors.egemaps:Functionals",
    "fluency": "extract.extractors.behaviour:Fluency",
    "expression": "extract.extractors.behaviour:Expression",
    "speech": "extract.extractors.speech:SpeechEncoder",
    "voices": "extract.extractors.voices:Voices",
    "blendshapes": "extract.extractors.blendshapes:Blendshapes",
    "face": "extract.extractors.face:FaceTrack",
    "people": "extract.extractors.people:People",
    "frames": "extract.extractors.frames:FrameEncoder",
    "text": "extract.extractors.text:TextEncoder",
    "wav2vec": "extract.extractors.wav2vec:Wav2Vec",
    "fabnet": "extract.extractors.fabnet:FAbNet",
    "openface": "extract.extractors.openface:OpenFace",
    "pyfeat": "extract.extractors.pyfeat:PyFeat",
    "glove": "extract.extractors.glove:GloVe",
    "words": "extract.extractors.words:Words",
    "whisper": "extract.extractors.whisper:Whisper",
    "dialogue": "extract.extractors.dialogue:Dialogue",
    "turns": "extract.extractors.turns:Turns",
    "pooled": "extract.extractors.pooled:Pooled",
    "csd": "extract.importers.csd:CsdImport",
    "pickle": "extract.importers.pickles:PickleImport",
    "openface-csv": "extract.importers.folders:OpenFaceImport",
    "npy": "extract.importers.folders:NpyImport",
    "table": "extract.importers.table:TableImport",
}


def stream_entry(config: Config, stream: str, dataset: str | None) -> dict[str, Any]:
    """A stream's settings for a dataset, with its extractor's defaults filled in."""
    entry = config.for_dataset(look_up("stream", stream, config.streams), dataset, f"streams.{stream}")
    if not isinstance(entry.get("extractor"), str):
        raise UserError(f"config.yaml: `streams.{stream}` names no `extractor`. Known: {', '.join(EXTRACTORS)}.")
    return merge(config.extractors.get(entry["extractor"], {}), entry)


def extractor_class(name: str) -> type[Extractor]:
    kind = find("extractor", name, EXTRACTORS)
    if not (isinstance(kind, type) and issubclass(kind, Extractor)):
        raise UserError(f"config.yaml: {name} must be a subclass of extract.Extractor.")
    return kind


def build_extractor(entry: dict[str, Any], runtime: Runtime, stream: str) -> Extractor:
    kind = extractor_class(entry["extractor"])
    values = {key: value for key, value in entry.items() if key != "extractor"}
    return kind(validate(kind.Settings, values, f"streams.{stream}"), runtime)


def rule_of(name: str) -> str:
    """The workflow's rule that runs this extractor."""
    if is_plugin(name):
        return "plugin"
    return "imports" if EXTRACTORS[name].startswith("extract.importers.") else name
