"""When each word is said: from the user's own timings, or by forced alignment of the transcript."""

from collections.abc import Iterator
from itertools import groupby

import numpy as np

from extract.alignment.boundaries import STEP, loudness, word_times
from extract.alignment.given import check_against_clip, evenly, given_times
from extract.extractors.hub import HubExtractor, HubSettings
from extract.extractors.speech import SHORTEST_SECONDS, encode_speech
from extract.faults import ClipFailed, NothingThere
from extract.languages import Survey, is_other_script
from extract.source import Source
from underspeech.clips import Clip, Dataset
from underspeech.config import Runtime
from underspeech.errors import UserError
from underspeech.languages import Language, other_language
from underspeech.store.rows import Rows
from underspeech.weights import HubModel
from underspeech.words import letters, split_words

_MOST_UNALIGNED = "Most words could not be aligned: the sound is too short for them. Check the clip, or give `timings`"


class Words(HubExtractor):
    """`guessed` is 1 where we had to guess how a word is said, as for a number.

    A word that cannot be aligned is invalid, and shares the time between its neighbours.
    """

    class Settings(HubSettings):
        language: Language = "en"  # the one that `model` recognises
        given_only: bool = False  # found out from the dataset: every clip with words has timings

    settings: Settings
    version = 2
    modality = "text"
    packages: tuple[str, ...] = ("torch", "torchaudio", "transformers")
    columns = ["confidence", "guessed"]
    cost = 0.25

    def __init__(self, settings: Settings, runtime: Runtime) -> None:
        super().__init__(settings, runtime)
        self._is_foreign = False
        self._fit_to_settings()

    def adapt_to(self, dataset: Dataset) -> None:
        all_given = all(clip.timings or clip.text == "" for clip in dataset.clips)
        # One corrected turn needs the aligner, and must not make the others stale.
        if all_given and any(clip.timings for clip in dataset.clips) and not dataset.recognised:
            self.settings = self.settings.model_copy(update={"given_only": True})
            self._fit_to_settings()
        else:
            self._is_foreign = bool(Survey(dataset.clips).language())

    def version_for(self, clip: Clip) -> str:
        """Stores that spelt every language as English are stale for the clips in another."""
        foreign = clip.language != "en" if clip.language else self._is_foreign or is_other_script(clip.text or "")
        return "romanised" if foreign and not clip.timings else ""

    def _fit_to_settings(self) -> None:
        self.neural = not self.settings.given_only
        self.reads = ("text", "timings", "audio") if self.neural else ("text", "timings")
        if not self.neural:
            self.cost, self.packages = 0.003, ()

    def weights(self) -> list[HubModel]:
        return super().weights() if self.neural else []

    def load(self) -> None:
        if not self.neural:
            return
        from extract.alignment.ctc import Aligner
        from extract.networks.frozen import Frozen
        from extract.networks.pretrained import load_processor
        from underspeech.pretrained import load_pretrained

        name = self.settings.model
        network = load_pretrained(self.folder, name, "AutoModelForCTC")
        self._prepare = load_processor(self.folder, name, "AutoFeatureExtractor")
        self._alphabet = load_processor(self.folder, name, "AutoTokenizer").get_vocab()
        if "|" not in self._alphabet:
            raise UserError(f"{name} cannot align words: it must be a wav2vec 2.0 recogniser that spells in letters.")
        self._aligner = Aligner(network.config.pad_token_id, self._alphabet["|"])
        self._rate, self._hop = self._prepare.sampling_rate, network.config.inputs_to_logits_ratio
        self._run = Frozen(network, self.runtime, lambda network, samples: network(samples).logits[0].log_softmax(-1))
        self.made_with |= self._run.made_with

    def extract(self, source: Source) -> Rows:
        rows = Rows.untimed(np.zeros((len(source.words), 2), np.float32), words=source.words)
        rows.valid[:] = False
        if source.clip.timings:
            warnings = check_against_clip(source.clip.timings, _known_seconds(source))
            labels = [label for label, _, _ in source.clip.timings]
            rows.time, guessed = given_times(source.words, source.clip.timings)
            rows.valid = ~np.isnan(rows.time[:, 0])
            rows.data[:, 0], rows.data[:, 1] = rows.valid, guessed
            _share_gaps(rows, source.clip.timings[-1][2])
            if not {*map(letters, source.words)} & {*map(letters, split_words(" ".join(labels)))}:
                warnings.append("Its timings have no word in common with its transcript")
            if warnings:
                rows.notes["warnings"] = warnings
        elif self.neural:
            try:
                self._align(rows, source)
            except NothingThere as reason:  # no sound: the words are still the clip's words
                rows.notes["unaligned"] = str(reason)
            else:
                if rows.valid.mean() < 0.5:
                    rows.notes["warnings"] = [_MOST_UNALIGNED]
        if not rows.valid.any():
            rows.notes.setdefault("unaligned", "no word could be placed")
        if lost := int((~rows.valid).sum()):
            rows.notes["unaligned_words"] = lost
        return rows

    def _language_of(self, source: Source) -> str | None:
        """None for a text in another script that is too short to tell."""
        known = self.settings.language
        fallback = None if known == "en" and is_other_script(source.text) else known
        return source.language or other_language(source.text, known) or fallback

    def _align(self, rows: Rows, source: Source) -> None:
        from extract.alignment.spelling import spell

        levels = []

        def blocks() -> Iterator[np.ndarray]:
            for block in source.recording.audio(self._rate):
                levels.append(loudness(block, self._rate))
                yield block

        scores = encode_speech(blocks(), self._recognise, self._rate, self._hop)
        decibels = np.concatenate(levels)
        language = self._language_of(source)
        spellings = (spell(word, self._alphabet, language) for word in source.words)
        spelt = {index: spelling for index, spelling in enumerate(spellings) if spelling[0]}
        spans = self._aligner.align(scores, [tokens for tokens, _ in spelt.values()])
        found = {index: span for index, span in zip(spelt, spans, strict=True) if span}
        if found:
            indices = list(found)
            spikes = np.array([(span.first, span.last + 1) for span in found.values()]) * self._hop / self._rate
            rows.time[indices], rows.valid[indices] = word_times(spikes, decibels), True
            rows.data[indices] = [(span.confidence, spelt[index][1]) for index, span in found.items()]
        if found and language == self.settings.language:  # in another, even a true transcript is unlikely
            tokens = sum(len(spelt[index][0]) for index in indices)
            rows.notes["mismatch"] = round(sum(span.shortfall for span in found.values()) / tokens, 3)
        rows.notes["confidence"] = round(float(rows.data[:, 0].mean()), 3)
        _share_gaps(rows, len(decibels) * STEP)

    def _recognise(self, samples: np.ndarray) -> np.ndarray:
        if len(samples) < SHORTEST_SECONDS * self._rate:
            raise NothingThere("under 25 ms of sound")
        return self._run(samples=self._prepare(samples, sampling_rate=self._rate, return_tensors="np").input_values)


def _known_seconds(source: Source) -> float | None:
    """Given timings need no recording, so one that is absent or unreadable only leaves the length unknown."""
    if source.clip.end is not None:
        return source.clip.end - (source.clip.start or 0)
    try:
        return source.recording.seconds
    except (NothingThere, ClipFailed):
        return None


def _share_gaps(rows: Rows, seconds: float) -> None:
    """Spreads each run of unaligned words evenly over the gap between its neighbours. The clip ends at `seconds`."""
    for valid, run in groupby(range(len(rows)), lambda index: rows.valid[index]):
        if not valid:
            indices = list(run)
            start = rows.time[indices[0] - 1, 1] if indices[0] else 0
            end = rows.time[indices[-1] + 1, 0] if indices[-1] + 1 < len(rows) else seconds
            rows.time[indices] = evenly(start, max(start, end), len(indices))
