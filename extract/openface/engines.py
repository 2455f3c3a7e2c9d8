"""The three ways to run FeatureExtraction: as a local program, or from an image through Apptainer or Docker."""

import os
import re
import shutil
import subprocess
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from extract.media.probe import last_words
from extract.media.programs import program_path
from underspeech.errors import UserError
from underspeech.files import replacing
from underspeech.formats.yaml_files import read_yaml
from underspeech.hashes import FileHashes, digest
from underspeech.paths import BUNDLE
from underspeech.progress import tell
from underspeech.weights import cache_folder

PROGRAM = "FeatureExtraction"
THREAD_LIMITS = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS")  # OpenBLAS aborts where it sees too many cores
_DOCKER = "docker://"
_PULL_SECONDS = 3 * 3600
_BUILD = (
    "build OpenFace (https://github.com/TadasBaltrusaitis/OpenFace) "
    f"and put {PROGRAM} on the PATH or in `streams.openface.program`."
)
_WHERE = f"Install Apptainer or Docker, or {_BUILD}"


@dataclass(frozen=True)
class Engine:
    kind: str  # local, apptainer or docker
    program: str
    image: str | None

    def identity(self, hashes: FileHashes) -> dict[str, str]:
        """An image is the same whether Apptainer or Docker runs it."""
        if self.image and self.image.startswith(_DOCKER):
            return {"image": self.image}
        return {"image" if self.image else "program": f"sha256:{hashes.of(self.image or self.program)}"}

    def lacks_default_tracker(self) -> bool:
        """CE-CLM's patch experts are a separate download, without which a local build runs only CLNF."""
        beside = Path(self.program).resolve().parent
        models = [folder for folder in (beside / "model", beside.parent / "etc/OpenFace/model") if folder.is_dir()]
        return not self.image and bool(models) and not any(models[0].glob("patch_experts/cen_patches_*"))

    def check(self) -> None:
        if not self.image:
            if not shutil.which(self.program):
                raise UserError(f"OpenFace's program {self.program} is missing or not executable. {_WHERE}")
        elif not self._runner:
            raise UserError(f"There is no {PROGRAM}, no Apptainer and no Docker to run OpenFace. {_WHERE}")
        elif self.kind == "docker" and (asked := _run("docker", "info")).returncode:
            raise UserError(
                f"Docker does not answer ({last_words(asked.stderr)}). Start it and get the right to use it, "
                f"or install Apptainer, or {_BUILD}"
            )
        elif not self.image.startswith(_DOCKER) and not Path(self.image).is_file():
            raise UserError(f"The image {self.image} does not exist. Correct `streams.openface.image`.")

    def fetch(self) -> None:
        if self.kind == "docker" and _run("docker", "image", "inspect", self.local_image).returncode:
            self._pull("docker", "pull", self.local_image)
        elif self.kind == "apptainer" and not Path(self.local_image).exists():
            with replacing(Path(self.local_image)) as partial:
                self._pull(str(self._runner), "pull", str(partial), str(self.image))

    def content(self, hashes: FileHashes) -> dict[str, str]:
        """What a tag stood for when it was pulled."""
        if self.kind == "docker":
            return {"image": _run("docker", "image", "inspect", "--format", "{{.Id}}", self.local_image).stdout.strip()}
        return {"image": f"sha256:{hashes.of(self.local_image)}"} if self.image else {}

    def command(self, folder: Path) -> list[str]:
        """Runs the program so that it sees `folder` under the same path, and has no other file of the user's."""
        limits = [part for name in THREAD_LIMITS for part in ("--env", f"{name}=1")]
        if self.kind == "docker":
            # Rootless Docker maps its root to the user, and any other id to one that cannot read our folder.
            user = [] if _is_rootless() else ["--user", f"{os.getuid()}:{os.getgid()}"]
            options = ["--rm", "--init", "--network", "none", *user, *limits, "--volume", f"{folder}:{folder}"]
            return ["docker", "run", *options, "--entrypoint", self.program, self.local_image]
        if self.kind == "apptainer":
            options = ["--cleanenv", "--contain", *limits, *["--no-privs"] * (os.geteuid() == 0)]
            return [str(self._runner), "exec", *options, "--bind", str(folder), self.local_image, self.program]
        return [self.program]

    @property
    def would_hang(self) -> bool:
        """The published image is OpenFace 2.0, which reads frames in a TBB task. One CPU leaves TBB no worker."""
        return self.kind == "apptainer" and self.image == _published()["image"] and len(os.sched_getaffinity(0)) < 2

    @property
    def _runner(self) -> str | None:
        return shutil.which("docker") if self.kind == "docker" else _apptainer()

    @property
    def local_image(self) -> str:
        image = str(self.image)
        if self.kind == "docker" or not image.startswith(_DOCKER):
            return image.removeprefix(_DOCKER)
        return str(cache_folder() / f"openface-{digest(image)[:12]}.sif")

    def _pull(self, *command: str) -> None:
        tell(f"Fetching {self.image}")
        if (pulled := _run(*command, seconds=_PULL_SECONDS)).returncode:
            raise UserError(
                f"{self.image} could not be fetched ({last_words(pulled.stderr)}). Pull it where the network is "
                f"reachable and name the file in `streams.openface.image`, or {_BUILD}"
            )


def choose_engine(kind: str, program: str | None, image: str | None) -> Engine:
    """What the settings come to on this machine. `Engine.check` says whether it can run."""
    local = shutil.which(program_path(program or PROGRAM))
    if kind == "local" or (kind == "auto" and not image and (program or local)):
        return Engine("local", str(Path(local).absolute()) if local else program or PROGRAM, None)
    published = _published()
    image = image or published["image"]
    if kind == "auto":
        kind = "docker" if image.startswith(_DOCKER) and not _apptainer() and shutil.which("docker") else "apptainer"
    if not image.startswith(_DOCKER):
        image = _DOCKER + image if kind == "docker" else str(Path(image).expanduser())
    return Engine(kind, program or published["program"], image)


@cache
def _published() -> dict[str, str]:
    return read_yaml(BUNDLE / "envs" / "openface.yaml")


@cache
def _is_rootless() -> bool:
    """Docker lists `rootless` among its security options. Podman, under Docker's name, says `rootless: true`."""
    return bool(re.search(r"^\s*rootless(: true)?\s*$", _run("docker", "info").stdout, re.MULTILINE))


def _apptainer() -> str | None:
    return shutil.which("apptainer") or shutil.which("singularity")


def _run(*command: str, seconds: float = 60) -> subprocess.CompletedProcess[str]:
    try:
        return subprocess.run(command, capture_output=True, text=True, errors="replace", timeout=seconds, check=False)
    except subprocess.TimeoutExpired:
        raise UserError(f"`{' '.join(command)}` gave no answer in {seconds:g} s. Check that it works.") from None
