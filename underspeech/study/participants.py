"""The participant's turns in new recordings, for a model that was trained on such turns."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache

from extract.faults import ClipFailed
from extract.in_memory import InMemory
from extract.jobs.preflight import make_ready
from extract.spec import Resolved, Resolver
from underspeech.clips import PARTICIPANT, Clip
from underspeech.config import Config
from underspeech.conversations.clips import Conversation, assign_roles
from underspeech.conversations.roles import refuse_unknown_name
from underspeech.conversations.rows import DIALOGUE, PEOPLE, TURNS, VOICES
from underspeech.datasets import layout_of
from underspeech.datasets.folders import SOUND_SUFFIXES
from underspeech.datasets.recordings import RecordingSettings, RecordingsLayout
from underspeech.errors import UserError
from underspeech.progress import announce
from underspeech.study.planner import Planner

_ONE_VOICE = "One voice was heard, and taken for the participant's. If others speak, give --speakers and --participant"
_NO_TURNS = ", so no participant is found. To score it whole, give --speakers 1, and --face if several are in view"
_NOT_USED = "The given text or face is not used: each turn has the words and the face that go with its voice"


class TurnFinder:
    """The stream `turns` as the model's dataset has it. Its networks stay loaded from one call to the next."""

    def __init__(self, dataset: str, config: Config) -> None:
        self.dataset, self.config, self.memory = dataset, config, InMemory()
        self.stream = cache(self._resolve)

    def _resolve(self, is_filmed: bool) -> Resolved:
        config = self.config
        resolver = Resolver(config, config.runtime, self.dataset, has_input=lambda name: is_filmed or name != PEOPLE)
        make_ready(list(resolver.stream(TURNS).with_upstream()), config)
        return resolver.stream(TURNS)


class Participants:
    """Cuts recordings as the model's dataset was cut.

    If that dataset is at hand, its settings apply unless `given` overrules them, and its interviewer is known by voice.
    """

    def __init__(self, recordings: Sequence[Clip], given: RecordingSettings, finder: TurnFinder) -> None:
        if given.participant:
            refuse_unknown_name(given.participant, [], "--participant")
        usual, known = _of_study(finder.dataset, finder.config)
        self._conversations: dict[str, Conversation] = {}
        self._faults: dict[str, str] = {}
        self.warnings: dict[str, list[str]] = {}  # by recording
        is_filmed = not all(recording.id.lower().endswith(SOUND_SUFFIXES) for recording in recordings)
        stream, memory = finder.stream(is_filmed), finder.memory
        for number, recording in enumerate(recordings, start=1):
            announce(f"Finding who speaks when in {recording.id} ({number} of {len(recordings)})")
            memory.forget()
            whole = replace(recording, speakers=given.speakers, text=None, face=None, language=usual.language)
            whole.track, whole.channel = usual.track, usual.channel
            voices = memory.compute(stream.upstream[VOICES], [whole]).outcome(whole.id).rows
            if not given.speakers and voices and (heard := len(set(voices.data[:, 0]))) != usual.speakers:
                if heard == 1 and not given.participant:  # such as a turn that is cut already
                    self.warnings[whole.id] = [_ONE_VOICE]
                    continue
                if usual.speakers:
                    memory.forget()
                    whole.speakers = usual.speakers
            turns, found, dialogue = (
                memory.compute(each, [whole]).outcome(whole.id)
                for each in (stream, stream.upstream[VOICES], stream.upstream[DIALOGUE])
            )
            if turns.rows and found.rows:
                self._conversations[whole.id] = Conversation(whole, None, turns.rows, found.rows, dialogue.rows)
                self.warnings[whole.id] = memory.warnings(whole.id)
                self.warnings[whole.id] += [_NOT_USED] * (recording.text is not None or recording.face is not None)
            else:
                self._faults[whole.id] = turns.reason + _NO_TURNS * (turns.state == "empty")
        everyone = [*known, *self._conversations.values()]
        wanted = dict.fromkeys((each.recording.id for each in everyone), given.participant or usual.participant)
        list(assign_roles(everyone, wanted, ()))  # its notes speak of config.yaml

    def turns(self, recording: Clip) -> list[Clip] | None:
        """Everyone's. None where the whole recording is the participant's."""
        if recording.id in self._faults:
            raise ClipFailed(self._faults[recording.id])
        if not (conversation := self._conversations.get(recording.id)):
            return None
        if sum(voice.role == PARTICIPANT for voice in conversation.voices) == 1:
            return list(conversation.clips())
        voices = "; ".join(f"{each.label} ({each.where}, talks {each.talk_time})" for each in conversation.voices)
        raise ClipFailed(
            f"the model scores one participant's turns, and {recording.id} has {voices}. Say which with --participant, "
            "such as left or 'voice 2'; or give --speakers 1 if that person speaks alone"
        )

    def chosen(self, recording: Clip) -> str:
        """Whose turns those are, and why."""
        conversation = self._conversations[recording.id]
        chosen = next(voice for voice in conversation.voices if voice.role == PARTICIPANT)
        return f"{chosen.label} ({chosen.where}): {conversation.why}"


def _of_study(dataset: str, config: Config) -> tuple[RecordingSettings, list[Conversation]]:
    """The settings of the model's dataset, and its recordings if they are here and cut."""
    if dataset not in config.datasets or not isinstance(layout := layout_of(config, dataset), RecordingsLayout):
        return RecordingSettings(), []
    with suppress(UserError):
        if cutting := Planner(config).cutting(dataset):
            cutting.turns(None)
            return layout, cutting.conversations
    return layout, []
