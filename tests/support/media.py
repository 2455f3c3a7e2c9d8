"""Made-up recordings and weights."""

import subprocess
import wave
import zlib

import imageio_ffmpeg
import numpy as np

from extract.media.recording import Recording
from underspeech.clips import Clip
from underspeech.config import load_config


def ffmpeg(*arguments):
    """Strings are split at spaces; paths are not. The last argument is the output, and is returned."""
    parts = [part for each in arguments for part in (each.split() if isinstance(each, str) else [str(each)])]
    subprocess.run([imageio_ffmpeg.get_ffmpeg_exe(), "-v", "error", "-nostdin", "-y", *parts], check=True)
    return arguments[-1]


def write_wav(path, samples, rate=16000):
    path.parent.mkdir(parents=True, exist_ok=True)
    with wave.open(str(path), "wb") as file:
        file.setparams((1, 2, rate, len(samples), "NONE", ""))
        file.writeframes((np.asarray(samples) * 32767).round().astype("<i2").tobytes())
    return path


def tone(hertz, seconds=0.5, level=0.3, rate=16000):
    return level * np.sin(2 * np.pi * hertz * np.arange(round(seconds * rate)) / rate)


def syllables(*parts, hertz=150, rate=16000):
    """Seconds of silence and numbers of syllables, by turns. A syllable is a buzz that swells and fades in 0.2 s."""
    time = np.arange(rate // 5) / rate
    buzz = sum(np.sin(2 * np.pi * hertz * harmonic * time) / harmonic for harmonic in range(1, 15))
    syllable = 0.2 * buzz * (0.65 - 0.35 * np.cos(10 * np.pi * time))
    pieces = (np.tile(syllable, part) if at % 2 else np.zeros(round(part * rate)) for at, part in enumerate(parts))
    return np.concatenate(list(pieces))


def recording(path, **fields):
    return Recording(Clip("clip", str(path), **fields), load_config().runtime)


def samples_of(path, rate=16000, **fields):
    return np.concatenate(list(recording(path, **fields).audio(rate)))


def card(path, options="", video="null", audio="anull"):
    """Four seconds, with a flash and a beep from 3.0 to 3.2 s."""
    picture = f"color=black:64x48:30:d=4,drawbox=c=white:t=fill:enable='between(t,2.99,3.19)',{video}"
    sound = f"aevalsrc='between(t,3,3.2)*0.5*sin(6283*t)':s=16000:d=4,{audio}"
    return ffmpeg(f"-copyts -f lavfi -i {picture} -f lavfi -i {sound} -fps_mode passthrough {options}", path)


def moments(path, **span):
    flash = [frame.mean() > 128 for frame in recording(path, **span).frames(30)].index(True) / 30
    return flash, np.argmax(np.abs(samples_of(path, **span)) > 0.2) / 16000


def joined(path, *parts):
    """The files end to end, with their packets as they are."""
    listing = path.with_suffix(".parts")
    listing.write_text("".join(f"file '{part.name}'\n" for part in parts))
    return ffmpeg("-f concat -i", listing, "-map 0 -c copy", path)


def word_vector(word, width=4):
    return np.random.default_rng(zlib.crc32(word.encode())).normal(size=width).round(4)


def write_glove(folder, words, width=4):
    lines = [" ".join([word, *map(str, word_vector(word, width))]) for word in words]
    folder.write("weights/glove.840B.300d.txt", "\n".join(lines) + "\n")


def write_tiny_bert(path, positions=64):
    """A random two-layer BERT with the real vocabulary, for tests in which the values mean nothing."""
    import torch
    from transformers import AutoTokenizer, BertConfig, BertModel

    torch.manual_seed(0)
    sizes = {"hidden_size": 16, "num_hidden_layers": 2, "num_attention_heads": 2, "intermediate_size": 16}
    BertModel(BertConfig(max_position_embeddings=positions, **sizes)).save_pretrained(path)
    AutoTokenizer.from_pretrained(hub_folder("google-bert/bert-base-uncased")).save_pretrained(path)
    return path


def hub_folder(name):
    from underspeech.weights import HubModel, fetch

    return fetch(HubModel(name), load_config(local=None).runtime)
