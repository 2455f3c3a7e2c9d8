"""What users stored with a release opens whole, and its models predict what they did."""

import json
import tarfile

import numpy as np
import pytest
import zarr
from support.real_data import CHECKOUT, DEMO, SHARED, data, need

from extract.extractors.egemaps import EGeMAPS
from extract.spec import Resolver
from underspeech import UserError
from underspeech.cli.predict import predict_files

MODELS = [
    *(("d", f"{model}_three") for model in ("mean", "linear", "pool", "linmult")),
    *(("d", f"{model}_two") for model in ("mult", "sseft", "late", "roundrobin", "hybrid")),
    ("voices", "linear_egemaps"),
    ("voices", "pool_egemaps"),
]


def unpack(folder, archive, link, target):
    with tarfile.open(archive) as file:
        file.extractall(folder.root, filter="data")
    folder.link(link, target)


@pytest.fixture
def released(folder):
    unpack(folder, CHECKOUT / "tests/released/format-1.tar.xz", "clips", DEMO)


def assert_stores_open_whole(folder, count):
    stores = sorted(folder.root.glob("features/*/*.zarr"))
    assert len(stores) == count
    for store in stores:
        root, stream = zarr.open_group(store, mode="r"), folder.stored(store.stem, store.parent.name)
        assert stream.ids == list(root.attrs["clips"])
        assert sum(map(len, stream.values())) == json.loads(store.with_suffix(".json").read_text())["rows"] > 0
        for clip, (name, key) in root.attrs["clips"].items():
            segment = root["segments"][name]
            rows = slice(*(segment.attrs["clips"][key][end] for end in ("start", "stop")))
            for field in ("data", "time", "valid"):
                np.testing.assert_array_equal(getattr(stream[clip], field), segment[field][rows])


def assert_predicts_as_stored(folder, capsys, dataset, name):
    clip = next(clip for clip in folder.dataset(dataset).clips if clip.split == "test")
    stored = [row for row in folder.predictions(name, dataset) if row["id"] == clip.id]
    capsys.readouterr()
    predict_files(folder / f"results/{dataset}/{name}.json", [folder / clip.media], clip.text, as_json=True)
    (answer,) = json.loads(capsys.readouterr().out)
    if "probabilities" in answer:
        ours, column = answer["probabilities"]["low"], "p_low"
    else:
        ours, column = answer["prediction"][stored[0]["target"]], "prediction"
    assert ours == pytest.approx(np.mean([row[column] for row in stored]), abs=1e-4)


def test_stores_open_whole(folder, released):
    assert_stores_open_whole(folder, 8)


@pytest.mark.parametrize(("dataset", "name"), MODELS)
def test_a_model_predicts_what_it_did(folder, released, capsys, dataset, name):
    assert_predicts_as_stored(folder, capsys, dataset, name)


def test_results_are_listed_with_their_scores(folder, released):
    shown = {line.split()[0]: line for line in folder.command("scores", "d").stdout.splitlines() if line.strip()}
    for name in (name for dataset, name in MODELS if dataset == "d"):
        assert f"{folder.scores(name)['metrics']['test']['mae']:.3f}" in shown[name]


def test_a_released_result_is_brought_up_to_date_before_it_is_explained(folder, released):
    folder.build("explanation", "d", "linear_three", "importance")
    assert (folder / "results/d/linear_three/importance.csv").exists()
    assert folder.scores("linear_three")["format_version"] > 1


def test_a_released_folder_of_real_faces(folder, landmarker, capsys):
    unpack(folder, need(SHARED / "released/55f033c.tar.gz"), "video", data("grid/video"))
    assert_stores_open_whole(folder, 2)
    for model in ("linear", "pool-s", "linmult-s", "mult-s", "sseft-s"):
        assert_predicts_as_stored(folder, capsys, "d", f"{model}_egemaps+blendshapes")


def test_settings_that_came_later_leave_a_model_as_it_was(folder):
    config = folder.planner().config
    resolver = Resolver(config, config.runtime)
    for name, later in (("bert", "plain_punctuation"), ("egemaps.words", "skip_placeholders")):
        spec = resolver.stream(name).spec
        assert spec.settings[later]
        earlier = {key: value for key, value in spec.settings.items() if key != later}
        trained = spec.model_copy(update={"settings": earlier, "version": 1, "decoder": None})
        assert not resolver.stream(name, trained).spec.settings[later]


def test_a_model_is_refused_only_columns_that_mean_something_else(folder, monkeypatch):
    config = folder.planner().config
    trained = Resolver(config, config.runtime).stream("egemaps").spec
    monkeypatch.setattr(EGeMAPS, "version", trained.version + 1)
    assert Resolver(config, config.runtime).stream("egemaps", trained).spec.basis != trained.basis
    monkeypatch.setattr(EGeMAPS, "same_meaning_since", trained.version + 1)
    with pytest.raises(UserError, match="Their version then"):
        Resolver(config, config.runtime).stream("egemaps", trained)
