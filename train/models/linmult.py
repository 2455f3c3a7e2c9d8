"""Lin-MulT (Fodor et al. 2022): MulT with linear attention, and no other change."""

from train.layers.attention import linear_attention
from train.models.mult import MulT


class LinMulT(MulT):
    attend = staticmethod(linear_attention)
