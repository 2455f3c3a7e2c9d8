"""Lin-MulT (Fodor et al. 2022): MulT with linear attention, and no other change."""

from train.layers.linear_attention import linear_answers
from train.models.mult import MulT


class LinMulT(MulT):
    attend = staticmethod(linear_answers)
