import pytest

from train.recipe import recipe_for
from underspeech import UserError
from underspeech.config import load_config


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("precison: exact", "unknown key `precison`. Did you mean 'precision'"),
        ("precision: quick", "`precision` is 'quick'.*'fast' or 'exact'"),
        ("limits: {clip_minuts: 3}", "`limits.clip_minuts`. Did you mean 'clip_minutes'"),
        ("train: {epoch: 3}", "`train.epoch`. Did you mean 'epochs'"),
        ("models: {linmult: {kernels: {vidoe: 3}}}", "names no stream 'vidoe'"),
        ("train: {epochs: 0}", "`train.epochs` is 0"),
        ("train: {seeds: [1, 1]}", "seeds.*repeat"),
        ("streams: {bert: {layr: 3}}", "`streams.bert.layr`. Did you mean 'layer'"),
        ("streams: {x: {extractor: txt}}", "Did you mean 'text'"),
        ("streams: {x: {extractor: text}}", "`streams.x.model` is missing"),
        ("streams: {x: {extractor: nowhere.py:X}}", "nowhere.py, which does not exist"),
        ("streams: {my_bert: {extractor: egemaps}}", "Call it 'my-bert'"),
        ("sets: {s: [egemap]}", "Did you mean 'egemaps'"),
        ("{sets: {bert: [egemaps]}, streams: {bert: {layer: 3}}}", "name of a stream"),
        ("models: {m: {architecture: linmult, reverse: true}}", "unknown key `models.m.reverse`"),
        ("models: {linmult: {datasets: {mosy: {epochs: 1}}}}", "Did you mean 'mosi'"),
        ("models: {linmult: {datasets: {fi: {epoch: 1}}}}", "Did you mean 'epochs'"),
        ("datasets: {d: {layout: table, path: x, target: y}}", "Did you mean 'targets'"),
        ("datasets: {d: {layout: table, path: x, targets: y}}", "give the `task`"),
        ("datasets: {d: {path: x, encoding: ansi}}", "`datasets.d.encoding`: 'ansi' is no encoding"),
        ("datasets: {d: {path: x, language: Germna}}", "`datasets.d.language`: 'Germna' is no language"),
        ("searches: {s: {model: pool, trials: 2, space: {widht: [8]}}}", "Did you mean 'width'"),
        ("train: {epochs: 1}\ntrain: {epochs: 2}", "line 2.*duplicate key"),
        ("train:\n\tepochs: 1", "line 2.*not tabs"),
        ('weights: "C:\\Users\\me"', "single quotes"),
        ("precision:exact", "space after each colon"),
    ],
)
def test_a_mistake_is_named(folder, text, message):
    folder.write("config.yaml", text)
    with pytest.raises(UserError, match=message):
        folder.planner()


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_it_reads_the_same_however_it_was_saved(folder, encoding):
    text = "# café\r\ndatasets:\r\n  007: {layout: table, path: données\\clips.csv}\r\n"
    text += "models:\r\ntrain: {learning_rate: 1e-4}\r\n"
    folder.write("config.yaml", text.encode(encoding))
    folder.write("données/clips.csv", "id,text\na,hello")
    assert [clip.text for clip in folder.dataset("007").clips] == ["hello"]
    assert recipe_for(load_config(), "linmult", None).learning_rate == 0.0001


def test_names_that_look_like_numbers_or_dates_stay_as_typed(folder):
    entry = "{path: 2024-01-31, task: regression, targets: [01, 1_2, e\u0301], split_seed: 007, language: no}"
    folder.write("config.yaml", f"datasets:\n  cafe\u0301: {entry}\nlimits: {{transcript_characters: 250_000}}")
    folder.write("2024-01-31", "text,01,1,1_2,12,é\nhei,1,2,3,4,5")
    (clip,) = folder.dataset("café").clips
    assert (clip.labels, clip.language) == ({"01": 1, "1_2": 3, "é": 5}, "no")


def test_a_code_page_is_refused_and_never_guessed(folder):
    folder.write("config.yaml", "precision: exact\nweights: données".encode("cp1252"))
    with pytest.raises(UserError, match=r"line 2: this is not UTF-8 text\. Save the file as UTF-8\.$"):
        load_config()


def test_later_layers_of_a_recipe_win(folder):
    folder.configure(
        models={"tw": {"architecture": "linmult", "epochs": 7, "width": 8, "datasets": {"fi": {"epochs": 30}}}}
    )
    assert recipe_for(load_config(), "tw", "mosi").epochs == 7
    assert recipe_for(load_config(), "tw", "fi").epochs == 30
    folder.configure(train={"epochs": 3, "layers": 1})
    recipe = recipe_for(load_config(), "tw", "fi")
    assert (recipe.epochs, recipe.loss) == (3, "bell")
    assert (recipe.network.width, recipe.network.layers, recipe.network.heads) == (8, 1, 8)
    assert "layers" not in dict(recipe_for(load_config(), "pool", "fi").network)


def test_an_entry_of_another_kind_starts_afresh(folder):
    folder.configure(streams={"roberta15": {"extractor": "glove"}, "bert": {"layer": 3}})
    streams = folder.planner().config.streams
    assert streams["roberta15"] == {"extractor": "glove"}
    assert streams["bert"]["model"] == "google-bert/bert-base-uncased"


def test_a_set_is_the_same_in_any_order(folder):
    config = load_config()
    assert config.streams_of("bert+egemaps") == config.streams_of("egemaps+bert") == ["bert", "egemaps"]
    assert config.streams_of("lite+bert") == ["bert", "blendshapes", "egemaps"]


def test_a_misnamed_file_is_not_ignored(folder):
    folder.write("config.yml", "precision: exact")
    with pytest.raises(UserError, match="Rename it"):
        load_config()


def test_the_users_names_come_before_ours(folder):
    folder.configure(streams={"behaviour": {"extractor": "egemaps"}}, sets={"voices": ["egemaps", "wav2vec2"]})
    assert [folder.planner().config.streams_of(name) for name in ("behaviour", "voices")] == [
        ["behaviour"],
        ["egemaps", "wav2vec2"],
    ]
    folder.config = {}
    folder.configure(sets={"fluency": ["egemaps"]})
    assert "behaviour" not in folder.planner().config.sets
