import subprocess
import sys
import zipfile
from unittest.mock import Mock

import numpy as np
import pytest
import torch
from support.media import hub_folder, word_vector, write_glove, write_tiny_bert

from underspeech import UserError
from underspeech.config import load_config
from underspeech.words import split_words

TEXTS = {"a": "The film was rather good.", "b": "don't  re-do it , [inaudible 00:00:05] ever", "c": "No."}


def texts(folder, by_id):
    folder.table([{"id": name, "text": text} for name, text in by_id.items()])


def test_bert_equals_transformers_and_fast_stays_close(folder):
    from transformers import AutoModel, AutoTokenizer

    texts(folder, {**TEXTS, "none": ""})
    fast = dict(folder.stream("bert"))
    folder.configure(precision="exact")
    exact = folder.stream("bert")
    path = hub_folder("google-bert/bert-base-uncased")
    tokenizer, model = AutoTokenizer.from_pretrained(path), AutoModel.from_pretrained(path)
    for name, text in TEXTS.items():
        with torch.no_grad():
            direct = model(**tokenizer(text, return_tensors="pt")).last_hidden_state[0]
        np.testing.assert_array_equal(exact[name].data, direct)
        assert torch.cosine_similarity(torch.from_numpy(fast[name].data), direct).mean() > 0.999
    assert np.isnan(exact["a"].time).all()
    assert exact["b"].word.tolist()[:9] == [-1, 0, 0, 0, 1, 1, 1, 2, -1]
    assert exact["b"].word.tolist()[-3:] == [-1, 3, -1]
    assert exact.entry("none")["state"] == "empty"


def test_a_cased_encoder_reads_capitals_as_lower_case_and_stops_at_its_layer(folder):
    from transformers import AutoTokenizer, RobertaConfig, RobertaModel

    model = RobertaModel(
        RobertaConfig(hidden_size=16, num_hidden_layers=3, num_attention_heads=2, intermediate_size=16)
    ).eval()
    model.save_pretrained(folder / "weights/roberta-large")
    tokenizer = AutoTokenizer.from_pretrained(
        "FacebookAI/roberta-large", revision=load_config().revisions["FacebookAI/roberta-large"]
    )
    tokenizer.save_pretrained(folder / "weights/roberta-large")
    texts(folder, {"loud": "A LOT OF SAD PARTS", "mixed": "A lot of SAD parts", "marked": "one </s> two"})
    folder.configure(precision="exact", streams={"roberta": {"layer": [1, 2]}})
    stream = folder.stream("roberta")
    for name, text in (("loud", "a lot of sad parts"), ("mixed", "A lot of SAD parts")):
        with torch.no_grad():
            states = model(**tokenizer(text, return_tensors="pt"), output_hidden_states=True).hidden_states
        np.testing.assert_allclose(stream[name].data, torch.cat(states[1:3], -1)[0], atol=1e-6)
    assert stream["loud"].word.tolist() == [-1, 0, 1, 2, 3, 4, -1]
    assert len(stream["marked"]) > 5  # the user's </s> is text, not a token
    folder.configure(streams={"roberta": {"layer": 4}})
    with pytest.raises(UserError, match="has 3 layers"):
        folder.stream("roberta")


@pytest.mark.parametrize("model_type", ["bert", "roberta", "xlm-roberta", "camembert"])
@pytest.mark.parametrize("stored", ["plain", "with a head", "pickled"])
def test_our_bert_gives_transformers_layers_however_the_weights_are_stored(folder, model_type, stored):
    from transformers import AutoConfig, AutoModelForMaskedLM

    from extract.networks.bert import load_bert

    torch.manual_seed(0)
    sizes = {"hidden_size": 16, "num_hidden_layers": 3, "num_attention_heads": 2, "intermediate_size": 24}
    config = AutoConfig.for_model(model_type, vocab_size=50, initializer_range=0.5, **sizes)
    model = AutoModelForMaskedLM.from_config(config).eval()
    for name, parameter in model.named_parameters():
        parameter.data += ("LayerNorm" in name or "bias" in name) * torch.randn_like(parameter) / 3
    (model if stored == "with a head" else model.base_model).save_pretrained(folder / "model")
    if stored == "pickled":
        (folder / "model/model.safetensors").unlink()
        torch.save(model.base_model.state_dict(), folder / "model/pytorch_model.bin")
    tokens, lengths = torch.tensor([5, 9, 1, 30, 2, 7, 8, 49]), (5, 3)
    with torch.no_grad():
        ours = load_bert(folder / "model", "model", config)(tokens, lengths, [2, 0, 3])
        for text, rows in zip(tokens.split(lengths), ours.split(lengths), strict=True):
            states = model.base_model(text[None], output_hidden_states=True).hidden_states
            torch.testing.assert_close(rows, torch.cat([states[2], states[0], states[3]], -1)[0], atol=1e-4, rtol=0)


@pytest.mark.parametrize("change", ["quantised", "pruned"])
def test_weights_that_are_not_plain_are_left_to_transformers(folder, monkeypatch, change):
    from safetensors.torch import load_file, save_file
    from transformers import AutoConfig

    from extract.networks import bert

    path = write_tiny_bert(folder / "tiny")
    config, tensors = AutoConfig.from_pretrained(path), load_file(path / "model.safetensors")
    monkeypatch.setattr(bert, "load_pretrained", Mock(side_effect=UserError("left to transformers")))
    bert.load_bert(path, "tiny", config)
    if change == "quantised":
        config.quantization_config = {"load_in_8bit": True}
    else:
        halved = {name: value[:8] for name, value in tensors.items() if "1.attention.self" in name}
        save_file({name: value.clone() for name, value in (tensors | halved).items()}, path / "model.safetensors")
    with pytest.raises(UserError, match="left to transformers"):
        bert.load_bert(path, "tiny", config)


def test_bert_runs_without_the_import_of_transformers_models(folder):
    texts(folder, TEXTS)
    code = """
import sys
from underspeech.study.planner import Planner
Planner().stream("d", "bert").extractor.load()
assert "transformers.modeling_utils" not in sys.modules
"""
    hub_folder("google-bert/bert-base-uncased")
    subprocess.run([sys.executable, "-c", code], check=True)


def test_a_text_longer_than_the_window_loses_nothing(folder):
    texts(folder, {"long": " ".join(["one two three"] * 70)})
    folder.configure(streams={"bert": {"model": write_tiny_bert(folder / "tiny", positions=32), "layer": 0}})
    assert folder.stream("bert")["long"].word.tolist() == [-1, *range(210), -1]
    pooled = folder.stream("bert.words")["long"]
    assert (len(pooled), pooled.valid.all()) == (210, True)


def test_a_model_with_missing_weights_is_refused(folder):
    path = write_tiny_bert(folder / "tiny") / "config.json"
    path.write_text(path.read_text().replace('"num_hidden_layers": 2', '"num_hidden_layers": 3'))
    texts(folder, TEXTS)
    folder.configure(streams={"bert": {"model": "tiny"}})
    with pytest.raises(UserError, match="lacks the weights"):
        folder.stream("bert")


@pytest.mark.parametrize("zipped", [False, True])
def test_glove_is_parsed_once_and_looked_up_by_word(folder, zipped, capsys):
    write_glove(folder, ["the", "Paris", "paris", ". . .", "don't"], width=300)
    if zipped:
        with zipfile.ZipFile(folder / "weights/glove.840B.300d.zip", "w") as archive:
            archive.write(folder / "weights/glove.840B.300d.txt", "glove.840B.300d.txt")
        (folder / "weights/glove.840B.300d.txt").unlink()
    texts(folder, {"a": "The Paris, qwzx don’t"})
    expected = [word_vector("the", 300), word_vector("Paris", 300), np.zeros(300), word_vector("don't", 300)]
    np.testing.assert_allclose(folder.stream("glove")["a"].data, expected, rtol=1e-6)
    texts(folder, {"a": "PARIS"})
    np.testing.assert_allclose(folder.stream("glove")["a"].data, [word_vector("paris", 300)], rtol=1e-6)
    assert capsys.readouterr().err.count("Indexing") == 1


def test_tags_and_lone_marks_are_not_words():
    words = split_words("I made $43,000 ? [inaudible 00:00:05]then <unk> café.")
    assert words == ["I", "made", "$43,000", "then", "café."]
