"""A trained model in a user's own process. Its networks are loaded at their first use, and stay loaded."""

import os
import sys
from collections.abc import Sequence
from functools import cache
from pathlib import Path

from train.results import MODEL, model_folder
from train.trained import TrainedModel
from underspeech.config import LOCAL, load_config
from underspeech.datasets.recordings import RecordingSettings
from underspeech.errors import UserError
from underspeech.files import read_record
from underspeech.hashes import signature
from underspeech.jobs.runner import quiet_libraries
from underspeech.paths import RESULTS
from underspeech.progress import note, tell
from underspeech.study.live import Live
from underspeech.study.new_recordings import find_recordings
from underspeech.study.participants import Participants, TurnFinder
from underspeech.study.scorer import Answer, Scorer, as_one_person, raise_failures
from underspeech.working_folder import existing_folder, working_in

PathLike = str | os.PathLike[str]


def load_model(path: PathLike, folder: PathLike | None = None) -> "LoadedModel":
    """`path` is results/DATASET/MODEL_SET.json, or that model's folder.

    `folder` is where its plug-ins and weights are found: by default the study that it lies in, or else the current one.
    """
    if folder is None:
        results = model_folder(Path(path).expanduser()).absolute().parent.parent
        folder = results.parent if results.name == RESULTS.name and (results.parent / LOCAL).exists() else "."
    return LoadedModel(path, folder)


class LoadedModel:
    def __init__(self, path: PathLike, folder: PathLike) -> None:
        self._folder = existing_folder(folder)
        path = self._from_folder(path)
        with working_in(self._folder):
            self._config = config = load_config()
            self._model = model = TrainedModel(path, config.runtime)
            self._record = (model.folder / MODEL).absolute()
        self._signature = signature(self._record)
        self.task = model.task
        self._scorer = cache(lambda transcribe: Scorer(model, config, transcribe))
        self._turn_finder = TurnFinder(model.about.dataset, config)

    def __repr__(self) -> str:
        about = self._model.about
        return f"<{about.model}_{about.set}, trained on {about.dataset} to predict {', '.join(self.task.names)}>"

    def predict(
        self,
        media: PathLike | None = None,
        text: str | None = None,
        *,
        face: str | None = None,
        participant: str | None = None,
        speakers: int | None = None,
        context: Sequence[str] = (),
    ) -> Answer:
        """One recording's entry of `underspeech predict --json`, with its options. Raises if it has no score."""
        if isinstance(media, list | tuple) or (media is not None and Path(media).expanduser().is_dir()):
            raise UserError("`predict` takes one recording. Give a list or a folder to `predict_many`.")
        answers = self.predict_many(
            [] if media is None else [media],
            text,
            face=face,
            participant=participant,
            speakers=speakers,
            context=context,
        )
        raise_failures(answers)
        return {**answers[0], "media": media and str(Path(media))}

    def predict_many(
        self,
        media: PathLike | Sequence[PathLike],
        text: str | None = None,
        *,
        face: str | None = None,
        participant: str | None = None,
        speakers: int | None = None,
        context: Sequence[str] = (),
        one_speaker: bool = False,
    ) -> list[Answer]:
        """All of `underspeech predict --json`, for recordings and folders. One that gets no score has an `error`."""
        paths = list(map(self._from_folder, [media] if isinstance(media, str | os.PathLike) else media))
        context, about = [context] if isinstance(context, str) else context, self._model.about
        with working_in(self._folder), quiet_libraries():
            self._note_if_outdated()
            recordings = find_recordings(paths, text, self._config, face)
            if context and recordings[1:]:
                raise UserError("--context is for one recording. Give each in a call of its own.")
            if about.recipe.standardise == "speaker" and not one_speaker:
                raise UserError(
                    "This model was trained with `standardise: speaker`, so it scores a recording against the same "
                    "person's others. Give `underspeech predict` several recordings of one person, with --one-speaker."
                )
            participants = None
            if paths and speakers != 1 and (about.on_turns or participant or speakers):
                given = RecordingSettings(participant=participant, speakers=speakers)
                participants = Participants(recordings, given, self._turn_finder)
            scorer = self._scorer(any(clip.text is None for clip in recordings))
            answers = list(scorer.answers(recordings, context, participants))
        if torch := sys.modules.get("torch"):
            torch.cuda.empty_cache()  # only the weights stay on a GPU, beside any later job
        if about.unit == "speaker" and len(answers) > 1:
            if one_speaker:
                return [as_one_person(answers, self.task)]
            note("Note: this model predicts people, and takes each recording for one. See --one-speaker.")
        return answers

    def live(self, window: float | None = None) -> Live:
        """A scorer of the last `window` seconds of the frames and samples that it is fed. Close it afterwards."""
        with working_in(self._folder), quiet_libraries():
            self._note_if_outdated()
            return Live(self._model, self._config, self._folder, window)

    def _note_if_outdated(self) -> None:
        is_touched = signature(self._record) not in (self._signature, None)
        if is_touched and read_record(self._record).get("digest") != self._model.about.digest:
            tell(f"Note: {self._record.parent} has been trained again. This is the earlier model; load it again.")

    def _from_folder(self, path: PathLike) -> Path:
        """The same file, as it is named from the model's working folder."""
        path = Path(path).expanduser()
        return path if self._folder == Path.cwd() else path.absolute()
