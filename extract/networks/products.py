"""Matrix products under `precision: fast`: in a chosen type, by the quickest library, and in blocks of a fixed size."""

from collections.abc import Collection

import torch
from torch import Tensor, nn
from torch.nn import functional


def prefers_onednn(device: torch.device) -> bool:
    """oneDNN's float32 products ran twice as fast as MKL's on a processor with bfloat16, and slower on one without."""
    return device.type == "cpu" and torch.backends.mkldnn.is_available() and torch.cpu._is_avx512_bf16_supported()


class FastLinear(nn.Module):
    """Stands in for an `nn.Linear` that is already on its device. It casts its input to `dtype`, and answers in it.

    Libraries choose the order of their sums by the shape of the product. With `block`, every product has exactly
    that many rows, so a row's result does not depend on how many others came with it.
    """

    def __init__(self, linear: nn.Linear, dtype: torch.dtype, block: int | None) -> None:
        super().__init__()
        self.in_features, self.out_features = linear.in_features, linear.out_features
        self._block = block
        self._onednn = prefers_onednn(linear.weight.device)
        self.weight = linear.weight.detach().to(dtype)
        self.bias = None if linear.bias is None else linear.bias.detach().to(dtype)

    def forward(self, inputs: Tensor) -> Tensor:
        if self._onednn and not self.weight.is_mkldnn:  # at first use, so that layers which never run are not copied
            self.weight = torch.ops.mkldnn._reorder_linear_weight(self.weight, self._block)
        inputs = inputs.to(self.weight.dtype)
        if self._block is None:
            return self._multiply(inputs.contiguous())
        rows = inputs.reshape(-1, inputs.shape[-1])
        *blocks, last = rows.split(self._block)
        blocks.append(functional.pad(last, (0, 0, 0, self._block - len(last))))
        return torch.cat([self._multiply(block) for block in blocks])[: len(rows)].unflatten(0, inputs.shape[:-1])

    def _multiply(self, rows: Tensor) -> Tensor:
        if self._onednn:
            return torch.ops.mkldnn._linear_pointwise(rows, self.weight, self.bias, "none", [], "")
        return functional.linear(rows, self.weight, self.bias)


class ByteLinear(nn.Module):
    """Stands in for an `nn.Linear` that takes a row at a time on a CPU, and so waits for memory: 8 bits a weight."""

    def __init__(self, linear: nn.Linear) -> None:
        super().__init__()
        weight = linear.weight.detach()
        self.scales = (weight.abs().amax(dim=1).clamp(min=1e-8) / 127).to(torch.bfloat16)
        self.weight = (weight / self.scales[:, None]).round_().clamp_(-127, 127).to(torch.int8)
        self.bias = torch.zeros(len(weight)) if linear.bias is None else linear.bias.detach()

    def forward(self, rows: Tensor) -> Tensor:
        return torch._weight_int8pack_mm(rows.to(torch.bfloat16), self.weight, self.scales) + self.bias


def replace_linears(network: nn.Module, halved: Collection[nn.Module] = (), block: int | None = None) -> None:
    """Makes each linear layer a `FastLinear`: in bfloat16 inside the modules `halved`, in float32 elsewhere."""
    in_half = {part for module in halved for part in module.modules()}
    for parent in list(network.modules()):
        for name, child in parent.named_children():
            if type(child) is nn.Linear:
                setattr(parent, name, FastLinear(child, torch.bfloat16 if child in in_half else torch.float32, block))
