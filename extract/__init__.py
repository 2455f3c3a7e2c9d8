"""The extraction stage: recordings and transcripts in, feature streams out."""

from extract.extractor import Extractor, StreamSettings
from extract.faults import ClipFailed, NothingThere
from extract.source import Source

__all__ = ["ClipFailed", "Extractor", "NothingThere", "Source", "StreamSettings"]
