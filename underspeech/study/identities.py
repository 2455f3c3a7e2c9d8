"""What each clip is made of, so that it is known again under another id."""

from collections.abc import Sequence

from train.seen import TO_THE_END, Identity
from underspeech.clips import Clip
from underspeech.hashes import FileHashes, digest_text


def identities(clips: Sequence[Clip], hashes: FileHashes | None) -> dict[str, Identity]:
    """By id. Without `hashes` no recording is read, as for a model that opens none."""
    if hashes:
        hashes.learn(filter(None, (clip.media or clip.audio for clip in clips)))

    def identity(clip: Clip) -> Identity:
        path = clip.media or clip.audio
        recording = hashes.of(path) if hashes and path else None
        return Identity(recording, (clip.start or 0, clip.end or TO_THE_END), clip.text and digest_text(clip.text))

    return {clip.id: identity(clip) for clip in clips}
