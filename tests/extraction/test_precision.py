"""`precision: fast` stays near `exact`, and a clip's rows depend on that clip alone."""

import csv
import random

import numpy as np
import pytest
import torch
import transformers
from support.media import hub_folder
from support.networks import extract_anew, write_tiny_text_encoder
from support.real_data import DEMO, data

from benchmarks.precision import CLIP_COSINE, ROW_COSINE, cosines
from extract.networks import frozen, products
from extract.networks.half_precision import halving_for
from extract.networks.waveform import ChannelsLastConvolutions
from underspeech.pretrained import load_pretrained

WORDS = "I you the film was not rather good , . ! wonderfully slow but they never said why 43 café"


@pytest.fixture(autouse=True)
def half_precision(monkeypatch):
    """Also on a processor that only emulates bfloat16."""
    monkeypatch.setattr(frozen, "half_type", lambda device: torch.bfloat16)


def arithmetic(stream):
    return stream.recipe["made_with"]["arithmetic"]


def assert_near_exact(folder, name):
    """Returns the arithmetic that `fast` used, and the lowest cosine."""
    folder.configure(precision="exact")
    exact = folder.stream(name)
    assert arithmetic(exact) == "float32"
    exact = dict(exact)
    folder.configure(precision="fast")
    fast = folder.stream(name)
    near = [cosines(exact[clip], fast[clip]) for clip in exact]
    assert min(map(np.mean, near)) >= CLIP_COSINE and min(map(np.min, near)) >= ROW_COSINE
    return arithmetic(fast), min(map(np.min, near))


def table_rows(path):
    return list(csv.DictReader(data(path).read_text("utf-8").splitlines()))


def random_texts(chance, count):
    return [
        {"text": " ".join(chance.choices(WORDS.split(), k=chance.choice([1, 2, 5, 9, 30, 70])))} for _ in range(count)
    ]


def random_spans(chance, count, seconds):
    videos = chance.sample(sorted(DEMO.iterdir()), count)
    return [{"media": video, "start": 0.2, "end": round(seconds + chance.uniform(0, 0.6), 2)} for video in videos]


def assert_independent(folder, name, clips, chance):
    clips = [{"id": f"c{number}", **clip} for number, clip in enumerate(clips)]
    folder.table(clips)
    together = dict(folder.stream(name))
    for chosen in (clips[-1:], chance.sample(clips, len(clips) * 3 // 4)):
        folder.table(chosen)
        stream = extract_anew(folder, name)
        for clip, rows in stream.items():
            np.testing.assert_array_equal(rows.data, together[clip].data)
            assert (rows.words, rows.notes) == (together[clip].words, together[clip].notes)
    return arithmetic(stream)


@pytest.mark.parametrize("onednn", [True, False])
@pytest.mark.parametrize("layer", [2, pytest.param("last", marks=pytest.mark.slow)])
def test_a_texts_rows_depend_on_no_other_text_and_no_order(folder, monkeypatch, layer, onednn):
    if not onednn:
        monkeypatch.setattr(products, "prefers_onednn", lambda device: False)
    chance = random.Random(onednn)
    folder.configure(streams={"bert": {"layer": layer}})
    assert ("bfloat16" in assert_independent(folder, "bert", random_texts(chance, 60), chance)) == (layer == 2)


def test_a_texts_rows_depend_on_no_other_text_in_an_encoder_unlike_bert(folder):
    chance = random.Random(2)
    folder.configure(streams={"bert": {"model": write_tiny_text_encoder(folder / "tiny", "mpnet")}})
    assert assert_independent(folder, "bert", random_texts(chance, 40), chance) == "float32"


@pytest.mark.parametrize("name", ["wav2vec2", "frames", pytest.param("transcript", marks=pytest.mark.slow)])
def test_a_recordings_rows_depend_on_no_other_and_no_order(folder, name):
    chance = random.Random(3)
    folder.configure(streams={"transcript": {"model": "openai/whisper-tiny"}})
    clips = random_spans(chance, 4, seconds=2 if name == "transcript" else 0.6)
    assert ("8-bit" if name == "transcript" else "bfloat16") in assert_independent(folder, name, clips, chance)


def test_every_product_has_the_same_shape(monkeypatch):
    """Some libraries happen to sum alike at any shape, so equal rows here would not show it."""
    linear, shapes = torch.nn.Linear(8, 4), set()
    blocked = products.FastLinear(linear, torch.float32, block=16)
    multiply = blocked._multiply
    monkeypatch.setattr(blocked, "_multiply", lambda rows: shapes.add(rows.shape) or multiply(rows))
    for count in (1, 16, 17, 50):
        inputs = torch.randn(count, 8)
        torch.testing.assert_close(blocked(inputs), linear(inputs))
    assert shapes == {(16, 8)}


def test_wav2vec2_stays_near_exact_on_quiet_speech(folder):
    """With its convolutions in bfloat16, rows of these clips fall far below the promise."""
    rows = [table_rows("ravdess/clips.csv")[number] for number in (0, 606)]
    folder.table([{"id": row["id"], "media": data("ravdess") / row["media"]} for row in rows])
    used, lowest = assert_near_exact(folder, "wav2vec2")
    assert used == "bfloat16 in layers 3 to 5"
    assert lowest < 1 - 1e-6  # float16 storage alone loses less


def test_frames_stay_near_exact(folder):
    folder.table([{"id": "a", "media": DEMO / "s01-1.mp4", "end": 1}])
    assert assert_near_exact(folder, "frames")[0] == "bfloat16 in layers 1 to 12"


@pytest.mark.parametrize(
    ("name", "layer", "expected"),
    [
        ("bert", 9, "bfloat16 in layers 1 to 9"),
        ("bert", [9, "last"], "float32"),
        pytest.param("roberta", 15, "bfloat16 in feed-forward blocks and layers 13 to 15", marks=pytest.mark.slow),
        pytest.param("roberta", [15, 18], "bfloat16 in layer 18", marks=pytest.mark.slow),
        pytest.param("roberta", "last", "bfloat16 in layers 18 to 24", marks=pytest.mark.slow),
    ],
)
def test_texts_stay_near_exact(folder, name, layer, expected):
    """Among these lines are some that break the promise if all of BERT or RoBERTa is halved."""
    lines = [row["Utterance"] for path in data("meld").glob("*.csv") for row in table_rows(f"meld/{path.name}")]
    hard = {line for line in lines if any(part in line for part in ("Later is not", "not arguing", "new video store"))}
    folder.table([{"id": f"c{number}", "text": line} for number, line in enumerate(sorted(hard))])
    folder.configure(streams={name: {"layer": layer}})
    assert assert_near_exact(folder, name)[0] == expected


def test_a_network_is_known_by_its_weights(folder):
    network = load_pretrained(hub_folder("facebook/dinov2-small"), "dinov2")
    network.save_pretrained(folder / "copy")
    assert halving_for(load_pretrained(folder / "copy", "copy"), None)
    network.layernorm.bias.data += 1e-4  # fine-tuned, however little
    assert halving_for(network, None) is None


@pytest.mark.parametrize("model_type", ["bert", "roberta", "xlm-roberta", "camembert"])
def test_packed_texts_get_the_layers_that_transformers_gives(folder, model_type):
    folder.table([{"id": f"c{number}", **text} for number, text in enumerate(random_texts(random.Random(4), 8))])
    model = write_tiny_text_encoder(folder / "tiny", model_type)
    folder.configure(streams={"bert": {"model": model, "layer": [2, 0, 1]}})
    used, lowest = assert_near_exact(folder, "bert")
    assert used == "float32" and lowest > 1 - 2e-7


@pytest.mark.parametrize("bias", [False, True])
def test_the_rearranged_convolutions_give_what_transformers_does(bias):
    torch.manual_seed(0)
    config = transformers.Wav2Vec2Config(conv_dim=[16] * 7, conv_bias=bias, num_hidden_layers=0)
    encoder = transformers.Wav2Vec2Model(config).feature_extractor.requires_grad_(False)
    encoder.conv_layers[0].layer_norm.weight.normal_()
    encoder.conv_layers[0].layer_norm.bias.normal_()
    for samples in (torch.randn(1, 400), torch.randn(1, 9001) + 5, torch.zeros(1, 800), torch.randn(1, 800) * 1e-4):
        torch.testing.assert_close(ChannelsLastConvolutions(encoder)(samples), encoder(samples), atol=1e-4, rtol=1e-4)


def test_the_store_names_every_arithmetic_that_made_it(folder, monkeypatch):
    """As when a cluster's nodes differ."""
    folder.configure(streams={"bert": {"layer": 1}})
    folder.table([{"id": "a", "text": "one"}])
    folder.stream("bert")
    monkeypatch.setattr(frozen, "half_type", lambda device: None)
    folder.table([{"id": "a", "text": "one"}, {"id": "b", "text": "two"}])
    assert arithmetic(folder.stream("bert")) == "bfloat16 in layer 1; float32"


@pytest.mark.slow
@pytest.mark.parametrize(
    "model_type",
    [
        "albert",
        "deberta-v2",
        "distilbert",
        "electra",
        "t5",
        "hubert",
        "wavlm",
        "data2vec-audio",
        "vit",
        "siglip_vision_model",
    ],
)
def test_other_architectures_give_the_same_under_fast(folder, model_type):
    sizes = {"hidden_size": 32, "num_hidden_layers": 2, "num_attention_heads": 2, "intermediate_size": 32}
    network = transformers.AutoModel.from_config(transformers.AutoConfig.for_model(model_type, **sizes)).eval()
    network = network.get_encoder() if network.config.is_encoder_decoder else network
    inputs = {
        "input_ids": torch.randint(100, (1, 9)),
        "input_values": torch.randn(1, 4000),
        "pixel_values": torch.randn(2, 3, 224, 224),
    }[network.main_input_name]
    expected = network(inputs).last_hidden_state.detach()
    run = frozen.Frozen(network, folder.planner().config.runtime, lambda network, x: network(x).last_hidden_state)
    np.testing.assert_allclose(run(x=inputs), expected, atol=1e-4)
