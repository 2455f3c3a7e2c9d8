"""What a label belongs to, a clip or a person; and the folds that a column gives."""

from collections import defaultdict

from underspeech.clips import PARTICIPANT, Clip, Dataset
from underspeech.errors import UserError, some, suggest
from underspeech.names import caseless_key


def share_labels(dataset: Dataset) -> None:
    """For `unit: speaker`: a label that stands on one of a person's clips holds for all of them."""
    if nameless := [f"'{clip.id}'" for clip in dataset.clips if clip.labels and not clip.speaker]:
        raise UserError(
            f"With `unit: speaker`, each labelled clip needs its speaker, and {some(nameless)} names none. "
            "Fill in the column `speaker`."
        )
    has_roles = any(clip.role == PARTICIPANT for clip in dataset.clips)
    people = _by_speaker([clip for clip in dataset.clips if clip.labels or not has_roles or clip.role == PARTICIPANT])
    for speaker, clips in people.items():
        first: dict[str, Clip] = {}
        for clip in clips:
            for target, label in clip.labels.items():
                if (other := first.setdefault(target, clip)).labels[target] != label:
                    raise UserError(
                        f"With `unit: speaker`, each has one '{target}', but '{speaker}' has {other.labels[target]} "
                        f"in clip '{other.id}' and {label} in '{clip.id}'. Correct one, name them apart in a column "
                        "`speaker` if they are two people, or use `unit: clip`."
                    )
        labels = {target: clip.labels[target] for target, clip in first.items()}
        if len(splits := sorted({clip.split for clip in clips if clip.split})) > 1 and labels:
            raise UserError(
                f"With `unit: speaker`, a person is on one side of the split, but '{speaker}' is in "
                f"{' and '.join(splits)}. Correct the column `split`, or set `folds`."
            )
        for clip in clips if labels else ():
            clip.labels, clip.split = dict(labels), next(iter(splits), None)
    for target in dataset.targets:
        if lacking := sorted(f"'{speaker}'" for speaker, clips in people.items() if target not in clips[0].labels):
            dataset.notes.append(f"no '{target}', so left out of its training and scoring: {some(lacking)}")


def note_labels_of_people(dataset: Dataset) -> None:
    """For `unit: clip`. With few clips a person, their labels may agree by chance."""
    clips = [clip for clip in dataset.clips if clip.labels and clip.speaker]
    people = _by_speaker(clips)
    if len(clips) - len(people) >= 5 and all(
        clip.labels == spoken[0].labels for spoken in people.values() for clip in spoken
    ):
        dataset.notes.append(
            "all the clips of a speaker have the same labels, yet each clip is counted as a case of its own. "
            "If the labels belong to people, set `unit: speaker`"
        )


def note_constant_labels(dataset: Dataset) -> None:
    for target in dataset.targets:
        labels = [clip.labels[target] for clip in dataset.clips if target in clip.labels]
        if labels[1:] and len(set(labels)) == 1:
            dataset.notes.append(f"every '{target}' is the same, so there is nothing to learn and any model is right")


def read_folds(dataset: Dataset) -> None:
    """Folds take the place of the split. Where no table gave the column, it may be a group, the source or the split."""
    if (column := dataset.fold_column) and not any(clip.fold for clip in dataset.clips):
        names = {caseless_key(name): name for name in [*dataset.groups, "source", "split"]}
        name = names.get(caseless_key(column), "")
        for clip in dataset.clips:
            clip.fold = {"source": clip.source, "split": clip.split, **clip.groups}.get(name)
        if not any(clip.fold for clip in dataset.clips):
            raise UserError(
                f"config.yaml: `folds` is '{column}', but {dataset.path} has no such column, or it is empty. "
                f"{suggest(column, [*dataset.groups, *dataset.columns, 'speaker'])}"
            )
    for clip in dataset.clips:
        clip.split = None


def _by_speaker(clips: list[Clip]) -> dict[str, list[Clip]]:
    people = defaultdict(list)
    for clip in clips:
        if clip.speaker:
            people[clip.speaker].append(clip)
    return people
