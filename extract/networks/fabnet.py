"""FAb-Net's encoder (Wiles et al. 2018). The modules are numbered as in the published checkpoint."""

from itertools import pairwise
from pathlib import Path

from torch import Tensor, nn

from extract.networks.checkpoints import load_into

_CHANNELS = [3, 32, 64, 128, 256, 256, 256, 256, 256]


class FAbNetNetwork(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        layers: list[nn.Module] = []
        for index, (before, after) in enumerate(pairwise(_CHANNELS), start=1):
            layers.append(nn.Conv2d(before, after, kernel_size=4, stride=2, padding=1))
            if 2 <= index <= 7:
                layers.append(nn.BatchNorm2d(after))
            if index <= 7:
                layers.append(nn.LeakyReLU(0.2, inplace=True))
        self.encoder = nn.Sequential(*layers)

    def fold_norms(self) -> None:
        """After loading: a frozen norm is only a scale and a shift of the convolution before it."""
        self.eval()
        for index, layer in enumerate(self.encoder):
            if isinstance(layer, nn.BatchNorm2d) and isinstance(before := self.encoder[index - 1], nn.Conv2d):
                self.encoder[index - 1] = nn.utils.fuse_conv_bn_eval(before, layer)
                self.encoder[index] = nn.Identity()

    def forward(self, crops: Tensor) -> Tensor:
        """(batch, 256, 256, 3) uint8 to (batch, 256). The permuted view is channels-last, the quick layout."""
        return self.encoder(crops.permute(0, 3, 1, 2) / 255).flatten(1)


def load_fabnet(checkpoint: Path) -> nn.Module:
    network = FAbNetNetwork()
    load_into(network, checkpoint, ("state_dict_model",))
    network.fold_norms()
    return network
