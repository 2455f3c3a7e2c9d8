"""The words of a whole conversation, each with its time and its voice. The recording is transcribed once."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from extract.extractors.whisper import Whisper
from extract.media.recording import Recording
from extract.source import Source
from extract.transcription.excerpts import STEPS, Excerpts, covered, spans_of
from extract.transcription.speakers import voices_of
from extract.transcription.transcript import RATE, UNSURE, Transcriber, Word, hear_speech
from underspeech.clips import Clip
from underspeech.conversations.rows import VOICES
from underspeech.store.rows import Rows

_RULED_OUT = 0.02  # a voice does not speak a language to which Whisper gives less than this probability

# All in seconds.
_MARGIN = 0.3  # heard on each side of a stretch of speech; longer silences are skipped
_MARGIN_BESIDE_OTHERS = 0.05  # where someone who is transcribed apart speaks, the rest of the margin is muted
_LANGUAGE_SAMPLE, _LEAST_LANGUAGE_SAMPLE = 15, 2.5  # the most and the least of a voice that its language is told from
_LEAST_SKIPPED = 1.0  # speech that got no words is transcribed again from this length on, not counting the margins
_LEAST_ANSWER = 0.25  # and so is a whole stretch without a word, such as a short answer


@dataclass
class _Voices:
    """Voices that are transcribed together, since they share a channel and a language."""

    recording: Recording
    speech: dict[int, np.ndarray]  # by voice: (stretches, 2)
    others: np.ndarray  # what must not be heard beside them: everyone else's stretches

    def __post_init__(self) -> None:
        self.spans = np.concatenate(list(self.speech.values()))
        self.steps = int((self.spans.max() + _MARGIN) * STEPS) + 1

    def excerpts(self, spans: np.ndarray) -> Excerpts:
        audible = covered(spans, self.steps, _MARGIN_BESIDE_OTHERS) | ~covered(self.others, self.steps)
        return Excerpts(covered(spans, self.steps, _MARGIN), audible)


class Dialogue(Whisper):
    version = 1  # counted apart from Whisper's: a change to the transcription must raise both
    columns = ["speech_probability", "voice"]
    cost = 0.25
    most_threads = 4

    def upstream(self) -> dict[str, str]:
        return {VOICES: VOICES}

    def passes_over(self, clip: Clip) -> str | None:
        return "its text is given" if clip.cues and clip.text is not None else None

    def extract(self, source: Source) -> Rows:
        given = self._given_language(source)
        transcribers, spoken = [], list[tuple[Word, int]]()
        for voices, language in self._groups(source, detect=not given and bool(self._language_tokens)):
            transcribers.append(Transcriber(self._recogniser, given, language))
            words = _transcribe(voices, transcribers[-1])
            spoken += zip(words, voices_of(words, voices.speech), strict=True)
        spoken.sort(key=lambda pair: pair[0].start)
        rows = self._rows([word for word, _ in spoken], transcribers)
        rows.time = np.array([(word.start, word.end) for word, _ in spoken]).round(3)
        rows.data = np.column_stack([rows.data, [voice for _, voice in spoken]])
        counts = Counter((voice, word.language) for word, voice in spoken)
        languages = {str(voice): language for (voice, language), _ in reversed(counts.most_common())}
        if len(set(languages.values())) > 1:
            rows.notes["languages"] = languages
        return rows

    def _groups(self, source: Source, detect: bool) -> Iterator[tuple[_Voices, str | None]]:
        """Each group with its language, if that was detected. Given two languages at once, Whisper translates one."""
        stretches = source.rows(VOICES)
        who = stretches.data[:, 0].astype(int)
        by_channel = defaultdict(list)
        for voice, track, channel in np.unique(stretches.data[:, :3].astype(int), axis=0).tolist():
            by_channel[track, channel].append(voice)
        for (track, channel), sharing in by_channel.items():
            clip = replace(source.clip, track=track or source.clip.track, channel=channel or source.clip.channel)
            recording = Recording(clip, self.runtime) if track or channel else source.recording

            def group(voices: list[int], recording: Recording = recording) -> _Voices:
                speech = {voice: stretches.time[who == voice] for voice in voices}
                return _Voices(recording, speech, stretches.time[~np.isin(who, voices)])

            sharing.sort(key=lambda voice: -np.diff(stretches.time[who == voice]).sum())
            heard = {voice: self._languages_of(group([voice])) for voice in sharing if detect and len(sharing) > 1}
            by_language = defaultdict(list)
            for voice in sharing:
                by_language[_language_among(heard.get(voice, {}), heard.values())].append(voice)
            for language, voices in by_language.items():
                yield group(voices), language

    def _languages_of(self, voice: _Voices) -> dict[str, float]:
        """The probability of each language, from the voice's longest stretches without overlap. Empty if too short."""
        alone = spans_of(covered(voice.spans, voice.steps) & ~covered(voice.others, voice.steps))
        alone = alone[np.argsort(alone[:, 0] - alone[:, 1], kind="stable")]
        seconds = np.diff(alone).cumsum()
        if not len(alone) or seconds[-1] < _LEAST_LANGUAGE_SAMPLE:
            return {}
        excerpts = voice.excerpts(alone[: np.searchsorted(seconds, _LANGUAGE_SAMPLE) + 1])
        samples = np.zeros(0, np.float32)
        for block in excerpts.sound(voice.recording.audio(RATE)):
            samples = np.append(samples, block)[: _LANGUAGE_SAMPLE * RATE]
        heard = hear_speech(self._recogniser, samples)
        return heard.languages if heard else {}


def _language_among(own: dict[str, float], everyone: Iterable[dict[str, float]]) -> str | None:
    """People mostly share a language: that of the first who is clearly heard, unless a voice rules it out."""
    clear = (language for heard in everyone for language in heard if heard[language] >= UNSURE)
    shared = next(clear, None)
    if shared and own and own[shared] < _RULED_OUT and max(own.values()) >= UNSURE:
        return max(own, key=own.__getitem__)
    return shared


def _transcribe(voices: _Voices, transcriber: Transcriber) -> list[Word]:
    """Whisper may pass over a sentence or a short answer. Speech that got no words is heard again, by itself."""
    words = _words_in(voices, voices.spans, transcriber)
    times = np.array([(word.start, word.end) for word in words]).reshape(-1, 2)
    written = covered(times, voices.steps)
    skipped = spans_of(covered(voices.spans, voices.steps) & ~covered(times, voices.steps, _MARGIN))
    answers = [
        (start, end)
        for start, end in voices.spans
        if end - start >= _LEAST_ANSWER and written[int(start * STEPS) : int(end * STEPS)].mean() < 0.1
    ]
    skipped = np.array([*skipped[skipped[:, 1] - skipped[:, 0] >= _LEAST_SKIPPED], *answers])
    if words and len(skipped):
        words += _words_in(replace(voices, others=np.concatenate([voices.others, times])), skipped, transcriber)
    return sorted(words, key=lambda word: word.start)


def _words_in(voices: _Voices, spans: np.ndarray, transcriber: Transcriber) -> list[Word]:
    excerpts = voices.excerpts(spans)
    return [excerpts.in_recording(word) for word in transcriber.words(excerpts.sound(voices.recording.audio(RATE)))]
