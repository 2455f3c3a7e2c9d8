"""When each word is said: from the user's own timings, or by forced alignment of the transcript."""

from collections.abc import Iterator, Sequence
from difflib import SequenceMatcher
from itertools import groupby

import numpy as np

from extract.alignment.boundaries import STEP, loudness, word_times
from extract.extractors.hub import HubExtractor, HubSettings
from extract.extractors.speech import MARGIN_SECONDS, WHOLE_SECONDS
from extract.faults import NothingThere
from extract.media.windows import encode_in_windows
from extract.source import Source
from underspeech.clips import Dataset
from underspeech.config import Runtime
from underspeech.errors import UserError
from underspeech.store.rows import Rows
from underspeech.weights import HubModel
from underspeech.words import bare

_SHORTEST_SECONDS = 0.025


class Words(HubExtractor):
    """`guessed` is 1 where we had to guess how a word is said, as for a number.

    A word that cannot be aligned is invalid, and shares the time between its neighbours.
    """

    class Settings(HubSettings):
        given_only: bool = False  # found out from the dataset: every clip with words has timings

    settings: Settings
    modality = "text"
    packages: tuple[str, ...] = ("torch", "torchaudio", "transformers")
    columns = ["confidence", "guessed"]
    cost = 0.25

    def __init__(self, settings: Settings, runtime: Runtime) -> None:
        super().__init__(settings, runtime)
        self._fit_to_settings()

    def adapt_to(self, dataset: Dataset) -> None:
        if any(clip.timings for clip in dataset.clips) and all(
            clip.timings or clip.text == "" for clip in dataset.clips
        ):
            self.settings = self.settings.model_copy(update={"given_only": True})
            self._fit_to_settings()

    def _fit_to_settings(self) -> None:
        self.neural = not self.settings.given_only
        self.reads = ("text", "timings", "audio") if self.neural else ("text", "timings")
        if not self.neural:
            self.cost, self.packages = 0.0002, ()

    def weights(self) -> list[HubModel]:
        return super().weights() if self.neural else []

    def load(self) -> None:
        if not self.neural:
            return
        from extract.alignment.ctc import Aligner
        from extract.networks.frozen import Frozen
        from extract.networks.pretrained import load_pretrained, load_processor

        name = self.settings.model
        network = load_pretrained(self.folder, name, "AutoModelForCTC")
        self._prepare = load_processor(self.folder, name, "AutoFeatureExtractor")
        self._alphabet = load_processor(self.folder, name, "AutoTokenizer").get_vocab()
        if "|" not in self._alphabet:
            raise UserError(f"{name} cannot align words: it must be a wav2vec 2.0 recogniser that spells in letters.")
        self._aligner = Aligner(network.config.pad_token_id, self._alphabet["|"])
        self._rate, self._hop = self._prepare.sampling_rate, network.config.inputs_to_logits_ratio
        self._run = Frozen(network, self.runtime, lambda network, samples: network(samples).logits[0].log_softmax(-1))

    def extract(self, source: Source) -> Rows:
        rows = Rows.untimed(np.zeros((len(source.words), 2), np.float32), words=source.words)
        rows.valid[:] = False
        if source.clip.timings:
            _take_given(rows, source.words, source.clip.timings)
            _share_gaps(rows, source.clip.timings[-1][2])
        elif self.neural:
            try:
                self._align(rows, source)
            except NothingThere as reason:  # no sound: the words are still the clip's words
                rows.notes["unaligned"] = str(reason)
        return rows

    def _align(self, rows: Rows, source: Source) -> None:
        from extract.alignment.spelling import spell

        levels = []

        def blocks() -> Iterator[np.ndarray]:
            for block in source.recording.audio(self._rate):
                levels.append(loudness(block, self._rate))
                yield block

        window, margin = (seconds * self._rate // self._hop * self._hop for seconds in (WHOLE_SECONDS, MARGIN_SECONDS))
        scores = encode_in_windows(blocks(), self._recognise, self._hop, window, margin)
        decibels = np.concatenate(levels)
        spelt = {
            place: spelling for place, word in enumerate(source.words) if (spelling := spell(word, self._alphabet))[0]
        }
        spans = self._aligner.align(scores, [tokens for tokens, _ in spelt.values()])
        found = {place: span for place, span in zip(spelt, spans, strict=True) if span}
        if found:
            places = list(found)
            spikes = np.array([(span.first, span.last + 1) for span in found.values()]) * self._hop / self._rate
            rows.time[places], rows.valid[places] = word_times(spikes, decibels), True
            rows.data[places] = [(span.confidence, spelt[place][1]) for place, span in found.items()]
            letters = sum(len(spelt[place][0]) for place in places)
            rows.notes["mismatch"] = round(sum(span.shortfall for span in found.values()) / letters, 3)
        rows.notes["confidence"] = round(float(rows.data[:, 0].mean()), 3)
        _share_gaps(rows, len(decibels) * STEP)

    def _recognise(self, samples: np.ndarray) -> np.ndarray:
        if len(samples) < _SHORTEST_SECONDS * self._rate:
            raise NothingThere("under 25 ms of sound")
        return self._run(samples=self._prepare(samples, sampling_rate=self._rate, return_tensors="np").input_values)


def _take_given(rows: Rows, words: list[str], timings: Sequence[tuple[str, float, float]]) -> None:
    """The transcript decides what the words are; the timings may spell or divide them differently."""
    written, timed = ([bare(word).casefold() for word in each] for each in (words, [word for word, _, _ in timings]))
    for kind, first, stop, other_first, other_stop in SequenceMatcher(None, written, timed, False).get_opcodes():
        if kind in ("equal", "replace"):
            given = np.array([timing[1:] for timing in timings[other_first:other_stop]])
            if len(given) != stop - first:
                edges = np.linspace(given[0, 0], given[-1, 1], stop - first + 1)
                given = np.stack([edges[:-1], edges[1:]], axis=1)
            rows.time[first:stop], rows.valid[first:stop], rows.data[first:stop] = given, True, (1, kind == "replace")


def _share_gaps(rows: Rows, seconds: float) -> None:
    for valid, run in groupby(range(len(rows)), lambda place: rows.valid[place]):
        if not valid:
            places = list(run)
            start = rows.time[places[0] - 1, 1] if places[0] else 0
            end = rows.time[places[-1] + 1, 0] if places[-1] + 1 < len(rows) else seconds
            edges = np.linspace(start, max(start, end), len(places) + 1)
            rows.time[places] = np.stack([edges[:-1], edges[1:]], axis=1)
