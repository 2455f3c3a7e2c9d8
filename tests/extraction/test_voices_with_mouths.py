"""Who speaks when, where the sound alone would divide two people by mood. The networks are stand-ins."""

import numpy as np
import pytest

from extract.faces.matching import mouth_movements
from extract.voices.frames import HOP, RATE
from extract.voices.mixed import separate
from extract.voices.mouths import Movements
from extract.voices.prints import WIDTH, unit
from underspeech.store.rows import Rows

LINES, SECONDS, FPS = 24, 3, 5  # each line is 2 s of speech and 1 s of silence
WHO, MOOD = np.arange(LINES) % 2, np.arange(LINES) // 2 % 2


def people(talks):
    """Two faces side by side. `talks` (lines, 2) says in which lines each mouth moves."""
    random, frames = np.random.default_rng(0), np.arange(LINES * SECONDS * FPS)
    moving = talks[frames // (SECONDS * FPS)] & (frames % (SECONDS * FPS) < 2 * FPS)[:, None]
    mouths = random.random(moving.shape) * np.where(moving, 0.06, 0.006)
    data = [[face, face / 2, 0, face / 2 + 0.4, 1, mouths[frame, face]] for frame in frames for face in (0, 1)]
    starts = frames.repeat(2) / FPS
    return Rows(np.array(data, np.float32), np.column_stack([starts, starts + 1 / FPS]), np.ones(len(data), bool))


def heard(seen, person):
    """The voice of each line. `person` is how much of an embedding tells who speaks; the mood has 1."""
    time = np.arange(LINES * SECONDS * RATE) / RATE
    samples = np.where(time % SECONDS < 2, time // SECONDS + 1, 0).astype(np.float32)  # a line's hold its number
    axes = np.eye(5, WIDTH, dtype=np.float32)

    def segment(window):
        return np.eye(7)[(window[np.arange(589) * HOP + HOP] > 0).astype(int)]

    def embed(piece):
        line = int(piece.max()) - 1
        return unit(axes[4] + axes[MOOD[line]] + person * axes[2 + WHO[line]])

    mouths = (lambda spans: Movements(*mouth_movements(seen, spans))) if seen else None
    levels = np.where(samples[::HOP] > 0, -20.0, -90.0) + np.arange(len(samples[::HOP])) % 9  # speech is never steady
    speech = separate(lambda: iter([samples]), levels, 2, segment, embed, mouths).speech
    voices = speech[:, ((np.arange(LINES) * SECONDS + 1) * RATE / HOP).astype(int)].argmax(axis=0)
    return (voices != voices[0]).astype(int).tolist()


def test_mouths_tell_two_people_apart_whom_the_sound_divides_by_mood():
    assert heard(None, person=0.85) == MOOD.tolist()
    assert heard(people(WHO[:, None] == (1, 0)), person=0.85) == WHO.tolist()


@pytest.mark.parametrize("bystander", [np.zeros(LINES, bool), np.ones(LINES, bool), np.arange(LINES) % 5 == 0])
def test_a_bystanders_mouth_does_not_overrule_clear_voices(bystander):
    assert heard(people(np.column_stack([WHO == 0, bystander])), person=1.5) == WHO.tolist()
