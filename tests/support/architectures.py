"""Networks built by themselves, and random input for them."""

import torch

from train.layers.blocks import Steps, StreamShape
from train.layers.supervision import Supervised, Supervision
from train.models import ARCHITECTURES
from train.models.comparison_settings import ComparisonSettings
from train.neural.predictor import Predictor
from train.recipe import recipe_for
from underspeech.config import load_config

CONFIG = load_config(local=None)
TEXT, AUDIO, VIDEO = range(3)
COMPARED = [name for name, kind in ARCHITECTURES.items() if issubclass(kind.settings, ComparisonSettings)]
OTHERS = [name for name in ARCHITECTURES if name not in (*COMPARED, "finetune")]  # that is `pool` with a tail

# For the comparison models. Each takes those of these settings that it has.
TINY = {
    **dict.fromkeys(["width", "inner_width", "head_width"], 16),
    **dict.fromkeys(["recurrent_width", "memory_width", "attention_width"], 8),
    **dict.fromkeys(["heads", "tokens", "components", "word_frames"], 2),
    **dict.fromkeys(["layers", "fusion_layers", "units"], 1),
    "widths": {"text": 8, "audio": 8, "video": 8},
    "channels": 4,
    "dropout": 0,
    "input_dropout": 0,
}


def shapes(*widths, longest=(9, 9, 9, 9, 9)):
    kinds = ["text", "audio", "video", "audio", "video"]
    return [
        StreamShape(f"s{index}", kinds[index], width, longest[index], index == 0) for index, width in enumerate(widths)
    ]


def build(model, streams, outputs=1, **changes):
    torch.manual_seed(0)
    return Predictor(recipe_for(CONFIG, model, None).changed(changes), streams, outputs).eval()


def batch(streams, lengths=(6, 4)):
    mask = torch.arange(max(lengths)) < torch.tensor(lengths)[:, None]
    return [Steps(torch.randn(*mask.shape, stream.width), mask) for stream in streams]


def influences(predictor, module, streams):
    """The streams that a module's output depends on."""
    seen = []
    module.register_forward_hook(lambda _, __, output: seen.append(output[0] if isinstance(output, tuple) else output))
    inputs = [Steps(steps.values.requires_grad_(), steps.mask) for steps in batch(streams)]
    predictor.network(inputs)
    gradients = torch.autograd.grad(
        seen[0], [steps.values for steps in inputs], torch.randn_like(seen[0]), allow_unused=True
    )
    return {index for index, gradient in enumerate(gradients) if gradient is not None and gradient.any()}


def supervision_of(signed, epoch=1, epochs=2):
    """For one batch that holds all the training clips."""
    return Supervision(signed, signed, torch.ones_like(signed), epochs, epoch, list(range(len(signed))))


def in_training(predictor, inputs, supervision):
    """Outputs and further losses, as the trainer gets them."""
    return predictor.train().with_losses(inputs, supervision if isinstance(predictor.network, Supervised) else None)
