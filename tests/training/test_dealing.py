"""Who is tested, validated and trained on in each fold."""

import random
from collections import Counter

import pytest
from support.planted_conversations import plant_interviews

from train.folds import fold_warnings, folds_of
from underspeech import UserError
from underspeech.clips import Clip, Dataset


def study(people, folds, label=lambda person, take: "ab"[take % 2], takes=lambda person: 4, **fields):
    clips = [
        Clip(
            f"{person}-{take}",
            labels={"y": label(person, take)},
            **{"speaker": f"p{person}"} | {name: value(person, take) for name, value in fields.items()},
        )
        for person in range(people)
        for take in range(takes(person))
    ]
    return Dataset(clips, "classification", ["y"], folds=folds)


def sides(dataset, field):
    """For each fold, that field's values in train, valid and test."""
    clips = {clip.id: clip for clip in dataset.clips if clip.labels}
    folds = folds_of("d", dataset)
    assert sorted(clip for fold in folds for clip in fold.clips["test"]) == sorted(clips)
    return [[{getattr(clips[clip], field) for clip in ids} - {None} for ids in fold.clips.values()] for fold in folds]


def are_apart(dataset, field):
    return all(sum(map(len, fold)) == len(set().union(*fold)) for fold in sides(dataset, field))


@pytest.mark.parametrize("seed", range(8))
def test_peoples_classes_are_spread_evenly_whatever_the_order_of_rows(seed):
    draw = random.Random(seed)
    classes = [draw.choice("aabc") for _ in range(draw.randint(8, 30))] + list("abc") * 2
    dataset = study(len(classes), 5, lambda person, take: classes[person], lambda person: 1 + person % 7)
    assert are_apart(dataset, "speaker")
    for train, valid, _ in sides(dataset, "speaker"):
        assert {classes[int(name[1:])] for name in train} == set("abc")
        assert 1 < len(valid) < len(train)
    counts = [Counter(classes[int(name[1:])] for name in test) for *_, test in sides(dataset, "speaker")]
    assert all(max(each[name] for each in counts) - min(each[name] for each in counts) <= 1 for name in "abc")
    folds = folds_of("d", dataset)
    draw.shuffle(dataset.clips)
    assert folds_of("d", dataset) == folds
    dataset.split_seed = 1
    assert folds_of("d", dataset) != folds


@pytest.mark.parametrize("seed", range(8))
def test_a_class_that_few_people_show_reaches_every_fold(seed):
    dataset = study(15, 5, lambda person, take: "rare" if person < 5 and not take else "ab"[take % 2])
    dataset.split_seed = seed
    assert [len(test & {f"p{n}" for n in range(5)}) for *_, test in sides(dataset, "speaker")] == [1] * 5


@pytest.mark.parametrize("field", ["source", "media"])
@pytest.mark.parametrize("folds", [3, 8, "speaker"])
def test_nothing_leaks_through_a_shared_recording(field, folds):
    dataset = study(12, folds, **{field: lambda person, take: f"pair{person // 2}"})
    assert are_apart(dataset, field)
    assert are_apart(dataset, "speaker")
    assert ("out of training" in "".join(fold_warnings(dataset, folds_of("d", dataset)))) == (folds != 3)


def test_a_chain_of_recordings_and_clips_without_a_speaker():
    chain = study(20, 4, source=lambda person, take: f"r{person + take // 2}")
    assert all(not (train | valid) & test for train, valid, test in sides(chain, "source"))
    some = study(
        9, 3, source=lambda person, take: f"r{person}", speaker=lambda person, take: (take and f"p{person}") or None
    )
    assert are_apart(some, "source")
    together = study(6, 3, source=lambda person, take: "meeting")
    assert are_apart(together, "speaker")
    assert "24 of 24 test clips are from recordings" in "".join(fold_warnings(together, folds_of("d", together)))


@pytest.mark.parametrize(
    ("dataset", "message"),
    [
        (study(4, 5), "only 4 speakers.*Set `folds` to 4 or fewer"),
        (study(2, "speaker"), "leaves a fold 1 speaker outside its test"),
        (study(4, "speaker", speaker=lambda person, take: None), "clip '0-0' has no speaker"),
        (study(4, "day", fold=lambda person, take: f"day{take}"), "'p0' has clips under 'day0' and 'day1'"),
        (study(4, "speaker", lambda person, take: "ab"[person == 2]), r"fold 3 \(p2\): every 'y' is 'a'"),
        (study(2300, "speaker", takes=lambda person: 1), "2,300 folds"),
    ],
)
def test_folds_that_cannot_be_made_are_refused(dataset, message):
    with pytest.raises(UserError, match=message):
        folds_of("d", dataset)


def test_the_folds_of_interviews_hold_only_the_participants_turns(folder):
    plant_interviews(folder, folds="speaker")
    folds = sides(folder.dataset(), "speaker")
    assert [test for *_, test in folds] == [{"p01"}, {"p02"}, {"p03"}, {"p04"}]
    assert all(len(train | valid | test) == 4 for train, valid, test in folds)
