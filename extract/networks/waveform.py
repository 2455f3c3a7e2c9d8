"""The convolutions with which wav2vec 2.0 and HuBERT begin, rearranged for a CPU. They stay in float32."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional


class ChannelsLastConvolutions(nn.Module):
    """Gives what transformers' feature encoder gives, for the kind whose only norm follows its first convolution."""

    def __init__(self, encoder: Any) -> None:
        super().__init__()
        self.first, *rest = encoder.conv_layers
        self.rest: Any = nn.ModuleList(rest)
        # (out, in, 1, kernel): only two-dimensional convolutions have a channels-last form.
        self._kernels = [layer.conv.weight[:, :, None].contiguous(memory_format=torch.channels_last) for layer in rest]

    def forward(self, samples: Tensor) -> Tensor:
        """(1, samples) to (1, channels, rows)."""
        steps = self.first.activation(self._normalised_first(samples[0]))[None, None]  # (1, 1, steps, channels)
        for layer, kernel in zip(self.rest, self._kernels, strict=True):
            steps = functional.conv2d(steps.permute(0, 3, 1, 2), kernel, layer.conv.bias, (1, layer.conv.stride[0]))
            steps = layer.activation(steps.permute(0, 2, 3, 1))
        return steps[0].mT

    def _normalised_first(self, samples: Tensor) -> Tensor:
        """The norm scales each channel by its variance over time, which follows from the windows' covariance.

        So it can be folded into the kernel, and the largest tensor of the network is written only once.
        """
        convolution, norm = self.first.conv, self.first.layer_norm
        kernel = convolution.weight[:, 0].double()  # (channels, 10)
        windows = samples.unfold(0, convolution.kernel_size[0], convolution.stride[0]).double()  # (steps, 10)
        windows = windows - windows.mean(0)
        variance = (kernel @ (windows.T @ windows / len(windows)) * kernel).sum(1)
        kernel = kernel * (norm.weight * (variance + norm.eps).rsqrt())[:, None]
        return functional.linear(windows.float(), kernel.float(), norm.bias)


def rearrange_convolutions(network: nn.Module) -> None:
    """Leaves any other network as it is."""
    for module in list(network.modules()):
        config: Any = getattr(module, "config", None)
        known = getattr(config, "model_type", None) in ("wav2vec2", "hubert", "wavlm")
        if known and config.feat_extract_norm == "group" and hasattr(module, "feature_extractor"):
            module.feature_extractor = ChannelsLastConvolutions(module.feature_extractor)
