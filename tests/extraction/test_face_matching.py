"""Following everyone in a recording, and giving each voice its face."""

import numpy as np
import pytest
from support.interviews import interview

from extract.faces.matching import NO_FACE, match_faces
from extract.faces.persons import Persons
from extract.faces.tracks import Face
from underspeech.store.rows import Rows

FPS = 5
LEFT, RIGHT = 0.25, 0.75
# Voice 0 talks three times as much as voice 1.
TALK = [turn for at in range(0, 120, 10) for turn in ((0, at, at + 6.5), (1, at + 7, at + 9.2))]


def speaks(voice, time, speech=TALK):
    return any(who == voice and start <= time < end for who, start, end in speech)


def people(*persons, seconds=120):
    """Each person is a function of time that gives the face's centre and whether it talks, or None out of view."""
    random, rows, starts = np.random.default_rng(0), [], []
    for start in np.arange(0, seconds, 1 / FPS):
        for number, person in enumerate(persons):
            if seen := person(start + 0.5 / FPS):
                x = seen[0] + random.normal(0, 0.005)
                rows.append([number, x - 0.08, 0.3, x + 0.08, 0.7, random.uniform(0, 0.06 if seen[1] else 0.005)])
                starts.append(start)
    return Rows(np.float32(rows), np.add.outer(starts, [0, 1 / FPS]), np.ones(len(rows), bool))


def seated(x, voice):
    return lambda time: (x, speaks(voice, time))


def centres(match, speech=TALK):
    """Of each turn's region, to the nearest quarter."""
    regions = [match.region(*turn) for turn in speech]
    return [round((region[0] + region[2]) * 2) / 4 if region else None for region in regions]


@pytest.mark.parametrize("sides", [(LEFT, RIGHT), (RIGHT, LEFT)])
def test_each_voice_gets_its_face_whoever_talks_more(sides):
    match = match_faces(people(seated(sides[1], 1), seated(0.5, None), seated(sides[0], 0)), TALK)
    assert (centres(match), match.warnings) == (list(sides) * 12, [])
    assert [match.side(0), match.side(1)] == pytest.approx(sides, abs=0.01)
    assert [(face.person, face.voice) for face in match.sightings()[:3]] == [(0, 1), (1, None), (2, 0)]
    assert match.region(0, 10, 16.5) == match.region(0, 10.3, 16.1) == match.region(0, 50, 50.01)


@pytest.mark.parametrize("bystanders", [[], [seated(LEFT, None)], [lambda time: (LEFT, True)]])
def test_a_voice_off_camera_gets_no_face(bystanders):
    match = match_faces(people(seated(RIGHT, 1), *bystanders), TALK)
    assert (centres(match), match.side(0), match.warnings) == ([None, RIGHT] * 12, None, [NO_FACE])


def test_a_listener_who_laughs_and_looks_different_is_not_the_voice_off_camera():
    def laughs(time):
        return 30 < time < 36

    usual = seated(RIGHT, 1)
    rows = people(lambda time: None if laughs(time) else usual(time), lambda time: laughs(time) and (RIGHT, True))
    assert centres(match_faces(rows, TALK)) == [None, RIGHT] * 12


def test_people_are_followed_when_they_swap_tiles_or_leave():
    first = lambda time: (LEFT if time < 60 else RIGHT, speaks(0, time))  # noqa: E731
    second = lambda time: not 20 < time < 40 and (RIGHT if time < 60 else LEFT, speaks(1, time))  # noqa: E731
    match = match_faces(people(first, second), TALK)
    assert centres(match) == [LEFT, RIGHT] * 2 + [LEFT, None] * 2 + [LEFT, RIGHT] * 2 + [RIGHT, LEFT] * 6
    assert match.region(0, 57, 63) == []  # no one region holds the speaker alone across the swap


def test_a_turn_in_which_two_lookalikes_were_mixed_up_is_masked():
    persons = [lambda time, voice=voice: ([LEFT, RIGHT][voice], speaks(voice ^ (time < 10), time)) for voice in (0, 1)]
    assert centres(match_faces(people(*persons), TALK)) == [None] * 2 + [LEFT, RIGHT] * 11


def test_a_view_that_cuts_to_the_speaker():
    def shown(time):
        return int(time % 10 > 7 and time < 110)  # the view misses voice 1's last turn

    persons = [lambda time, voice=voice: shown(time) == voice and (0.5, speaks(voice, time)) for voice in (0, 1)]
    assert centres(match_faces(people(*persons), TALK)) == [0.5] * 23 + [None]


def test_a_face_whose_look_changes_for_one_short_turn_keeps_its_voice():
    speech = [*TALK[:-1], (1, 117, 117.4)]
    before, after = (
        lambda time, late=late: (time > 116.5) == late and (RIGHT, speaks(1, time, speech)) for late in (False, True)
    )
    assert centres(match_faces(people(seated(LEFT, 0), before, after), speech), speech) == [LEFT, RIGHT] * 12


def test_one_voice_and_little_speech():
    speech = [(0, 0, 1.2)]
    assert centres(match_faces(people(lambda time: (0.5, True), seconds=1.2), speech), speech) == [0.5]
    assert centres(match_faces(people(lambda time: (0.5, False), seconds=1.2), speech), speech) == [None]
    assert (match_faces(None, speech).region(0, 0, 1), match_faces(None, speech).warnings) == ([], [])
    assert match_faces(people(seated(LEFT, 0)), []).side(0) is None


def test_lookalikes_who_swap_places_without_a_jump_stay_apart():
    random, persons = np.random.default_rng(0), Persons()
    shared, *own = random.normal(size=(3, 156, 3))
    colours = [(128 + 20 * (shared + 0.55 * each)).astype(np.uint8) for each in own]  # their looks are 0.7 apart
    for frame in range(40):
        places = [LEFT, RIGHT] if frame < 25 else [RIGHT, LEFT]
        boxes = [np.array([x - 0.08, 0.3, x + 0.08, 0.7]) for x in places]
        faces = [Face(boxes[who], who, None, colours[who]) for who in (0, 1)]  # the mouth says who it is
        persons.watch(faces, np.zeros((36, 64, 3), np.uint8))
    assert len(np.unique(persons.rows(FPS)[1][:, [0, 5]], axis=0)) == 2


def assert_turns_show_their_speakers(folder, made):
    folder.table([{"id": "a", "media": made.path}])
    found = folder.stream("people")["a"]
    match = match_faces(Rows(found.data, found.time, found.valid), made.turns)
    for voice, start, end in made.turns:
        region, tile = match.region(voice, start, end), made.tile_of(voice, start)
        assert bool(region) == bool(tile)
        if tile:
            centre = np.reshape(region, (2, 2)).mean(axis=0)
            assert (tile[:2] < centre).all()
            assert (centre < tile[2:]).all()


def test_real_faces_that_swap_sides(folder, landmarker):
    made = interview(folder / "a.mp4", [2, 4], 11, (480, 270), seats=lambda time, _: [0, 1] if time < 6 else [1, 0])
    assert len(made.seats) == 2
    assert_turns_show_their_speakers(folder, made)


@pytest.mark.slow
def test_small_faces_in_a_gallery_with_a_bystander_and_a_voice_off_camera(folder, landmarker):
    seats = [0, None, None, None, 3, None, None, None, 1]
    made = interview(folder / "a.mp4", [2, 4, 5, 3], 20, (1280, 720), shares=[1, 1, 1, 0], seats=seats)
    assert_turns_show_their_speakers(folder, made)
