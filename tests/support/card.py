"""A stand-in for a CUDA GPU that needs no driver.

torch's fake tensors hold no values, so they cannot run code that looks at one, such as Whisper's decoding or the way
back to numpy. Here the CPU does the arithmetic, and a mark on each tensor's storage says that it is on the GPU.
"""

import pytest
import torch
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_leaves

CARD = torch.device("cuda", 0)
needs_card = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU")
_INDEXING = (torch.Tensor.__getitem__, torch.Tensor.__setitem__)
_MAY_MIX = (torch.Tensor.copy_, torch.Tensor.data.__set__, torch._has_compatible_shallow_copy_type)


def on_card(tensor):
    return getattr(tensor.untyped_storage(), "on_card", False)


def _is_card(device):
    return torch.device(device).type == "cuda"


def _moved(tensor, to_card):
    if on_card(tensor) != to_card:
        tensor = tensor.clone()
        tensor.untyped_storage().on_card = to_card
    return tensor


class SimulatedCard(TorchFunctionMode):
    """Raises where CUDA would: for an operation on both devices' tensors, and for numpy's view of the GPU's."""

    operations = 0  # that ran on the GPU

    def __torch_function__(self, function, types, arguments=(), named=None):
        named = dict(named or {})
        tensors = [leaf for leaf in tree_leaves((arguments, named)) if isinstance(leaf, torch.Tensor)]
        uses_card = any(map(on_card, tensors))
        if function is torch._C._nn._parse_to:  # Module.to
            return function(*arguments, **named)
        if function in (torch.Tensor.to, torch.Tensor.cpu, torch.Tensor.cuda):
            return self._move(function, arguments, named)
        if uses_card:
            answers = {torch.Tensor.device.__get__: CARD, torch.Tensor.is_cuda.__get__: True}
            if function in answers:
                return answers[function]
            if function in (torch.Tensor.numpy, torch.Tensor.__array__):
                raise TypeError("a tensor on the GPU cannot be converted to numpy")
            # Single numbers may be on the CPU, and so may the indices into a tensor on the GPU.
            checked = tensors[:1] if function in _INDEXING else tensors
            if function not in _MAY_MIX and any(tensor.dim() and not on_card(tensor) for tensor in checked):
                raise RuntimeError(f"{function.__name__} got tensors on two devices")
            self.operations += 1
        if (device := named.get("device")) is not None:
            named["device"] = "cpu" if _is_card(device) else device
            return _moved(function(*arguments, **named), _is_card(device))
        result = function(*arguments, **named)
        if uses_card and function not in _MAY_MIX:
            for leaf in tree_leaves(result):
                if isinstance(leaf, torch.Tensor):
                    leaf.untyped_storage().on_card = True
        return result

    def _move(self, function, arguments, named):
        tensor, *target = arguments
        if function is not torch.Tensor.to:
            return _moved(tensor, function is torch.Tensor.cuda)
        if target and isinstance(target[0], torch.Tensor):
            return _moved(tensor.to(target[0].dtype), on_card(target[0]))
        device, dtype, *_ = torch._C._nn._parse_to(*target, **{key: named[key] for key in named.keys() - {"copy"}})
        return _moved(tensor.to(dtype or tensor.dtype), on_card(tensor) if device is None else _is_card(device))
