"""Weights: what identifies them before any download, where they are on disk, and how to fetch them."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from underspeech.config import Runtime
from underspeech.errors import UserError
from underspeech.hashes import FileHashes, digest
from underspeech.paths import STATE
from underspeech.progress import tell

_DESCRIPTIONS = ["*.json", "*.txt", "*.model"]
_TENSORS = (["model*.safetensors"], ["pytorch_model*.bin"])  # in order of preference


class Weights(Protocol):
    @property
    def name(self) -> str: ...

    def identity(self, runtime: Runtime, hashes: FileHashes) -> str:
        """Part of every key, so it must be known without the network."""

    def locate(self, runtime: Runtime) -> Path | None:
        """Never uses the network."""

    def download(self, runtime: Runtime) -> Path: ...

    def by_hand(self, runtime: Runtime) -> str:
        """How a user gets these weights without us."""


def weight_hashes() -> FileHashes:
    return FileHashes(STATE / "weights.json")


def fetch(weights: Weights, runtime: Runtime) -> Path:
    if found := weights.locate(runtime):
        return found
    tell(f"Fetching {weights.name}")
    try:
        return weights.download(runtime)
    except Exception as error:  # each HTTP client has its own family of errors
        cause = f"{type(error).__name__}: {str(error).strip().partition(chr(10))[0][:160]}"
        raise UserError(f"{weights.name} could not be fetched ({cause}). {weights.by_hand(runtime)}") from None


def require(weights: Weights, runtime: Runtime) -> Path:
    """For jobs, which stay off the network."""
    if found := weights.locate(runtime):
        return found
    raise UserError(f"{weights.name} is not on this machine. Run `underspeech weights` where the network is reachable.")


@dataclass(frozen=True)
class WeightFile:
    """A published file. One of this name in the weights folder is used as it is."""

    name: str
    url: str
    sha256: str | None = None

    def identity(self, runtime: Runtime, hashes: FileHashes) -> str:
        content = hashes.of(runtime.weights_folder / self.name) or self.sha256
        return f"sha256:{content}" if content else self.url

    def locate(self, runtime: Runtime) -> Path | None:
        return next((path for path in (runtime.weights_folder / self.name, self._cached) if path.is_file()), None)

    def download(self, runtime: Runtime) -> Path:
        import pooch

        pooch.get_logger().setLevel("WARNING")
        downloader = pooch.HTTPDownloader(progressbar=True, timeout=30)
        return Path(
            pooch.retrieve(self.url, self.sha256, self._cached.name, self._cached.parent, downloader=downloader)
        )

    def by_hand(self, runtime: Runtime) -> str:
        return f"Get it from {self.url} and save it as {runtime.weights_folder / self.name}."

    @property
    def _cached(self) -> Path:
        return cache_folder() / digest([self.url, self.sha256])[:12] / self.name


@dataclass(frozen=True)
class HubModel:
    """A Hugging Face model by name, or a folder that holds one."""

    name: str
    revision: str | None = None

    def identity(self, runtime: Runtime, hashes: FileHashes) -> str:
        if folder := self._local_folder(runtime):
            files = _matching(folder, [*_DESCRIPTIONS, *_TENSORS[0], *_TENSORS[1]])
            return f"files:{digest({path.name: hashes.of(path) for path in files})}"
        return f"revision:{self._revision(runtime)}"

    def locate(self, runtime: Runtime) -> Path | None:
        return self._local_folder(runtime) or _cached_snapshot(self.name, self._revision(runtime))

    def download(self, runtime: Runtime) -> Path:
        from huggingface_hub import snapshot_download

        # Tensors come last, so a snapshot that holds them is whole.
        for patterns in (_DESCRIPTIONS, *_TENSORS):
            folder = Path(snapshot_download(self.name, revision=self._revision(runtime), allow_patterns=patterns))
            if _is_whole(folder):
                return folder
        raise FileNotFoundError("the repository holds no model for transformers")

    def by_hand(self, runtime: Runtime) -> str:
        return f"Check the name, or copy https://huggingface.co/{self.name} to {runtime.weights_folder / self.name}."

    def _revision(self, runtime: Runtime) -> str:
        return self.revision or runtime.revisions.get(self.name, "main")

    def _local_folder(self, runtime: Runtime) -> Path | None:
        folders = (
            runtime.weights_folder / self.name,
            runtime.weights_folder / Path(self.name).name,
            Path(self.name).expanduser(),
        )
        return next((folder for folder in folders if (folder / "config.json").is_file()), None)


def pinned_revision(identity: str) -> str | None:
    """The revision in a HubModel's identity. None for one that was read from a folder."""
    return identity.removeprefix("revision:") if identity.startswith("revision:") else None


def cache_folder() -> Path:
    import platformdirs

    return platformdirs.user_cache_path("underspeech")


def _cached_snapshot(name: str, revision: str) -> Path | None:
    from huggingface_hub import try_to_load_from_cache

    try:
        config = try_to_load_from_cache(name, "config.json", revision=revision)
    except ValueError:  # not a name that the Hub allows; `download` says so
        return None
    return Path(config).parent if isinstance(config, str) and _is_whole(Path(config).parent) else None


def _is_whole(folder: Path) -> bool:
    tensors = _matching(folder, _TENSORS[0]) or _matching(folder, _TENSORS[1])
    _, sharded, count = tensors[0].stem.rpartition("-of-") if tensors else ("", "", "")
    return bool(tensors) and (not sharded or len(tensors) == int(count))


def _matching(folder: Path, patterns: Sequence[str]) -> list[Path]:
    return sorted(path for pattern in patterns for path in folder.glob(pattern))
