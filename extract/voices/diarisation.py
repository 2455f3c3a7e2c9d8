"""Who speaks when: from annotations, from a microphone for each person, or from the voices in a mix."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from extract.voices.channels import Channels
from extract.voices.frames import HOP, RATE, Sound, bridged, frame_levels, frames_in, runs, without_short_runs
from extract.voices.microphones import Microphones, find_microphones
from extract.voices.mixed import separate
from extract.voices.prints import voice_print
from extract.voices.segmentation import Segmentation, quiet

if TYPE_CHECKING:
    from extract.voices.networks import Networks

_STEP_SECONDS = 5.0  # between windows, where the network need only tell speech from other sound
_SHORTEST_SECONDS = 0.12
_SPEECH_SHARE = 0.3  # of the time in which a person's microphone leads; music or a door has less
_ONE_VOICE = 0.8  # two microphones whose prints are this alike hear the same person
_EVIDENT = 0.8  # of an annotated voice's sound is on one microphone, if that is her own


@dataclass
class Voice:
    stretches: np.ndarray  # (stretches, 2) start and end in seconds
    print: np.ndarray
    track: int = 0
    channel: int = 0


def diarise(channels: Channels, speakers: int | None, networks: "Networks") -> list[Voice]:
    """The voices in the order in which they first speak."""
    sound: Sound = channels.mix
    voices = []
    microphones, speech = _spoken_into(channels, networks)
    if microphones:
        sound = channels.evened(microphones.channels, microphones.gains)
        if speakers in (None, len(microphones.channels)):
            voices = _at_microphones(channels, microphones, speech, networks)
    if not voices and len(levels := frame_levels(sound())):
        masks, prints, _ = separate(sound, levels, speakers, networks.segment, networks.embed)
        voices = [Voice(runs(mask) * HOP / RATE, each) for mask, each in zip(masks, prints, strict=True) if each.any()]
    return sorted((voice for voice in voices if len(voice.stretches)), key=lambda voice: voice.stretches[0, 0])


def as_annotated(channels: Channels, given: list[tuple[int, float, float]], networks: "Networks") -> dict[int, Voice]:
    """The given voices by their numbers. One that is given only where there is no sound has zeros for its print."""
    microphones = find_microphones(channels.levels, list(range(len(channels.levels))))
    levels = channels.levels[0] if microphones else frame_levels(channels.mix())
    numbers = sorted({number for number, _, _ in given})
    speech = np.zeros((len(numbers), len(levels)), bool)
    for number, start, end in given:
        speech[numbers.index(number), max(frames_in(start), 0) : max(frames_in(end), frames_in(start) + 1, 0)] = True
    others = speech.sum(axis=0) > speech
    own = _own_channels(microphones, speech & ~others) if microphones else {}
    shared = channels.evened(microphones.channels, microphones.gains) if microphones else channels.mix
    voices = {}
    for index, number in enumerate(numbers):
        sound = channels.sound(own[index]) if index in own else shared
        voices[number] = Voice(
            np.array([times for voice, *times in given if voice == number], float),
            voice_print(sound, speech[index], others[index], levels, networks.embed),
            *(channels.numbers(own[index]) if index in own else ()),
        )
    return voices


def _own_channels(microphones: Microphones, alone: np.ndarray) -> dict[int, int]:
    """The channel of each voice that has one to itself. `alone`: (voices, frames)."""
    together = np.array([[(voice & lead).sum() for lead in microphones.leads] for voice in alone])
    evident = together > _EVIDENT * np.maximum(together.sum(axis=0), together.sum(axis=1, keepdims=True))
    return {int(voice): microphones.channels[microphone] for voice, microphone in np.argwhere(evident)}


def _spoken_into(channels: Channels, networks: "Networks") -> tuple[Microphones | None, dict[int, np.ndarray]]:
    """The microphones that lead with speech and not with other sound, and the frames of speech in each channel."""
    among, frames = list(range(len(channels.levels))), channels.levels.shape[1]
    speech: dict[int, np.ndarray] = {}
    while microphones := find_microphones(channels.levels, among):
        for channel, leads in zip(microphones.channels, microphones.leads, strict=True):
            if channel not in speech:
                speech[channel] = Segmentation.of(
                    channels.sound(channel), frames, networks.segment, _STEP_SECONDS
                ).speech()
            if speech[channel][leads].mean() < _SPEECH_SHARE:
                among.remove(channel)
                break
        else:
            break
    return microphones, speech


def _at_microphones(
    channels: Channels, microphones: Microphones, speech: dict[int, np.ndarray], networks: "Networks"
) -> list[Voice]:
    """A voice for each microphone, or none if they are not all different people."""
    masks = microphones.own_sound(channels.levels)
    for mask, channel in zip(masks, microphones.channels, strict=True):
        sounding = without_short_runs(mask & speech[channel] & ~quiet(channels.levels[channel]), 0.03)
        mask[:] = without_short_runs(bridged(sounding), _SHORTEST_SECONDS)
    voices = [
        Voice(
            runs(mask) * HOP / RATE,
            voice_print(channels.sound(channel), mask, others, channels.levels[channel], networks.embed),
            *channels.numbers(channel),
        )
        for channel, mask, others in zip(microphones.channels, masks, masks.sum(axis=0) > masks, strict=True)
    ]
    prints = np.stack([voice.print for voice in voices])
    return voices if prints.any(axis=1).all() and np.triu(prints @ prints.T, 1).max() < _ONE_VOICE else []
