"""A clip's context: the last few clips before it from the same source, and never from another split or fold."""

from collections import defaultdict, deque
from collections.abc import Hashable

from underspeech.clips import PARTICIPANT, Clip, Dataset
from underspeech.names import counting_key

Earlier = dict[str, list[Clip]]  # by id; the oldest first


def earlier_clips(dataset: Dataset, count: int) -> Earlier:
    """Up to `count` for each clip.

    Folds and their validation sets are drawn by speaker, so under `folds` only clips of the same speaker are sure to
    be in the same split. The clips of someone who is in no split, such as an interviewer, are context for everyone.
    """
    earlier: Earlier = {clip.id: [] for clip in dataset.clips}
    labelled = {clip.speaker for clip in dataset.clips if clip.labels}

    def split_of(clip: Clip) -> Hashable | None:
        is_bystander = clip.role not in (None, PARTICIPANT) or (bool(labelled) and not clip.split)
        if is_bystander and clip.speaker not in labelled:
            return None
        return clip.split, clip.fold, clip.speaker if dataset.folds else None

    for clips in by_source(dataset):
        latest: dict[Hashable, deque[int]] = defaultdict(lambda: deque(maxlen=count))
        for position, clip in enumerate(clips):
            split = split_of(clip)
            earlier[clip.id] = [clips[index] for index in sorted({*latest[split], *latest[None]})[-count:]]
            latest[split].append(position)
    return earlier


def by_source(dataset: Dataset) -> list[list[Clip]]:
    """The clips of each source that has several, in the order of their times; without times, of their ids."""
    sources: dict[str | None, list[Clip]] = defaultdict(list)
    for clip in dataset.clips:
        sources[clip.source or clip.media].append(clip)
    several = [clips for source, clips in sources.items() if source and clips[1:]]
    for clips in several:
        timed = all(clip.source_span for clip in clips) or len({clip.media for clip in clips}) == 1
        clips.sort(key=lambda clip: ((clip.span_in_source[0] or 0) if timed else 0, counting_key(clip.id)))
    return several
