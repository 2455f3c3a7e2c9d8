"""Who speaks when in an uncut recording: a row for each stretch of one voice's speech, with its voice print."""

import importlib.util

import numpy as np

from extract.extractor import Extractor
from extract.faces.matching import mouth_movements
from extract.faults import NothingThere
from extract.source import Source
from extract.voices.channels import Channels
from extract.voices.diarisation import as_annotated, diarise
from extract.voices.mouths import Movements
from extract.voices.prints import WIDTH
from underspeech.conversations.rows import PEOPLE
from underspeech.errors import UserError
from underspeech.store.rows import Rows

FEWER_VOICES = "Fewer voices were heard than `speakers` says. Check the recording with `underspeech inspect`."
VOICES_ALIKE = "Two voices are so alike that they may be one person. Check `speakers`, and `underspeech inspect`."
NOT_HEARD = "A speaker is annotated only where the recording has no sound. Check that the annotations are its own."

_DOUBTFUL = 0.2  # two voices that are closer than this get a warning; see `Partition.distance`


class Voices(Extractor):
    version = 4
    modality = "audio"
    reads = ("audio", "speakers")
    packages = ("senko", "torch")
    licence = "MIT (pyannote's segmentation 3.0) and Apache-2.0 (CAM++)"
    columns = ["voice", "track", "channel", *(f"print{index}" for index in range(WIDTH))]
    cost = 0.05
    load_seconds = 5.0
    most_threads = 4
    optional_upstream = (PEOPLE,)

    def upstream(self) -> dict[str, str]:
        return {PEOPLE: PEOPLE}

    def check(self) -> None:
        if not importlib.util.find_spec("senko"):
            raise UserError(
                "senko, which tells voices apart, is not installed. Run `pip install senko==0.2.2`; "
                "it exists for Python 3.11 to 3.13, on Linux on x86-64 and macOS on Arm."
            )

    def load(self) -> None:
        from extract.voices.networks import Networks

        self._networks = Networks()

    def extract(self, source: Source) -> Rows:
        clip = source.clip
        channels = Channels(source.recording, clip)
        if clip.speech is None:
            people = source.rows_if_any(PEOPLE)
            mouths = (lambda spans: Movements(*mouth_movements(people, spans))) if people else None
            heard, distance = diarise(channels, clip.speakers, self._networks, mouths)
            voices = dict(enumerate(heard))
            applies = {FEWER_VOICES: len(heard) < (clip.speakers or 0), VOICES_ALIKE: distance < _DOUBTFUL}
        else:
            voices = as_annotated(channels, clip.speech, self._networks)
            applies = {NOT_HEARD: not all(voice.print.any() for voice in voices.values())}
        warnings = [warning for warning in applies if applies[warning]]
        if not voices:
            raise NothingThere("no speech")
        time = np.concatenate([voice.stretches for voice in voices.values()])
        facts = [[number, voice.track, voice.channel, *voice.print] for number, voice in voices.items()]
        data = np.repeat(np.array(facts, np.float32), [len(voice.stretches) for voice in voices.values()], axis=0)
        order = np.argsort(time[:, 0], kind="stable")
        return Rows(
            data[order], time[order], np.ones(len(time), bool), notes={"warnings": warnings} if warnings else {}
        )
