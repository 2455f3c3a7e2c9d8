"""Who speaks when: from annotations, from a microphone for each person, or from the voices in a mix."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from extract.voices.channels import Channels
from extract.voices.clustering import find_voices
from extract.voices.frames import HOP, RATE, Sound, frame_levels, frames_in, runs
from extract.voices.microphones import Microphones, find_microphones
from extract.voices.mixed import separate
from extract.voices.mouths import Mouths
from extract.voices.prints import sample_voice
from extract.voices.segmentation import Segmentation, quiet

if TYPE_CHECKING:
    from extract.voices.networks import Networks

_STEP_SECONDS = 5.0  # between windows, where the network need only tell speech from other sound
_SPEECH_SHARE = 0.4  # a person's microphone holds speech for this share of the time that it leads; music has less
_ONE_VOICE = 0.8  # two microphones whose prints are this alike hear the same person
_TWO_VOICES = 0.4  # a microphone with voices this far apart is shared; one person's moods are closer
_EVIDENT = 0.8  # an annotated voice owns a microphone if it has this share of that one's lead, and the reverse


@dataclass
class Voice:
    stretches: np.ndarray  # (stretches, 2) start and end in seconds
    print: np.ndarray
    track: int = 0
    channel: int = 0


def diarise(
    channels: Channels, speakers: int | None, networks: "Networks", mouths: Mouths | None = None
) -> tuple[list[Voice], float]:
    """The voices in the order in which they first speak, and the distance between the two that are most alike."""
    sound: Sound = channels.mix
    voices, distance = [], 1.0
    microphones, speech = _spoken_into(channels, networks)
    if microphones:
        sound = channels.evened(microphones.channels, microphones.gains)
        if speakers in (None, len(microphones.channels)):
            voices = _at_microphones(channels, microphones, speech, speakers, networks)
    if not voices and len(levels := frame_levels(sound())):
        masks, prints, distance = separate(sound, levels, speakers, networks.segment, networks.embed, mouths)
        voices = [Voice(runs(mask) * HOP / RATE, each) for mask, each in zip(masks, prints, strict=True) if each.any()]
    heard = [voice for voice in voices if len(voice.stretches)]
    return sorted(heard, key=lambda voice: voice.stretches[0, 0]), distance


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
            sample_voice(sound, speech[index], others[index], levels, networks.embed).print,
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
    channels: Channels,
    microphones: Microphones,
    speech: dict[int, np.ndarray],
    speakers: int | None,
    networks: "Networks",
) -> list[Voice]:
    """A voice for each microphone, or none if one hears the same person as another, or several of its own."""
    heard = np.stack([speech[channel] & ~quiet(channels.levels[channel]) for channel in microphones.channels])
    masks = microphones.own_speech(channels.levels, heard)
    voices: list[Voice] = []
    for channel, mask, others in zip(microphones.channels, masks, masks.sum(axis=0) > masks, strict=True):
        sample = sample_voice(channels.sound(channel), mask, others, channels.levels[channel], networks.embed)
        if not len(sample.seconds) or any(voice.print @ sample.print > _ONE_VOICE for voice in voices):
            return []
        if speakers is None and len((split := find_voices(*sample, 2)).centres) > 1 and split.distance > _TWO_VOICES:
            return []
        voices.append(Voice(runs(mask) * HOP / RATE, sample.print, *channels.numbers(channel)))
    return voices
