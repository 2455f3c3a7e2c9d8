"""Small random networks of the real architectures, for tests in which the values mean nothing."""

import shutil

import torch
import transformers

from support.media import hub_folder

_SIZES = {"hidden_size": 32, "num_hidden_layers": 2, "num_attention_heads": 2, "intermediate_size": 32}


def extract_anew(folder, name):
    """A run would otherwise keep or copy any rows that the folder already holds."""
    shutil.rmtree(folder / "features", ignore_errors=True)
    return folder.stream(name)


def _write(path, like, kind, **sizes):
    """With the configuration, tokenizer and preprocessing of the Hub model `like`."""
    source = hub_folder(like)
    path.mkdir()
    for file in (*source.glob("*.json"), *source.glob("*.txt")):
        shutil.copyfile(file, path / file.name)
    torch.manual_seed(0)
    kind.from_config(transformers.AutoConfig.from_pretrained(source, **sizes)).save_pretrained(path)
    return path


def write_tiny_wav2vec2(path):
    return _write(path, "facebook/wav2vec2-base-960h", transformers.AutoModelForCTC, conv_dim=[16] * 7, **_SIZES)


def write_tiny_dinov2(path):
    return _write(path, "facebook/dinov2-small", transformers.AutoModel, hidden_size=24, num_attention_heads=2)


def write_tiny_text_encoder(path, model_type, vocabulary="google-bert/bert-base-uncased"):
    tokenizer = transformers.AutoTokenizer.from_pretrained(vocabulary)
    tokenizer.save_pretrained(path)
    torch.manual_seed(0)
    config = transformers.AutoConfig.for_model(model_type, vocab_size=len(tokenizer), **_SIZES)
    transformers.AutoModel.from_config(config).save_pretrained(path)
    return path
