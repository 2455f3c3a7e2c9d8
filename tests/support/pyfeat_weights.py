"""Writes py-feat's three weight files. In them a bright picture holds one face, and unit i has p = i / 25.

A plainly random face detector finds thousands of faces and exhausts the memory, so its heads are set by hand.
"""

import resource
import sys
from pathlib import Path

import numpy as np
import skops.io
import torch
import xgboost
from feat.au_detectors.StatLearning.SL_test import XGBClassifier
from feat.face_detectors.Retinaface.Retinaface_test import Retinaface
from feat.landmark_detectors.mobilefacenet_test import MobileFaceNet
from feat.utils.io import get_resource_path
from safetensors.torch import save_file
from sklearn.decomposition import PCA
from sklearn.preprocessing import StandardScaler

from extract.extractors.pyfeat import FILES

HOG_WIDTH, LANDMARK_WIDTH = 5408, 136


def face_detector():
    """Every layer averages its input, so the coarsest level sees only brightness; one of its anchors answers to it."""
    network = Retinaface(device="cpu", pretrained=None).net
    for module in network.modules():
        if isinstance(module, torch.nn.Conv2d):
            module.weight.fill_(0.5 / module.weight[0].numel())
    for name, weight in network.named_parameters():
        if "Head" in name:
            weight.zero_()
    heads = [module for module in network.ClassHead.modules() if isinstance(module, torch.nn.Conv2d)]
    for head in heads:
        head.bias[0::2] = 10  # background
    seen = []
    heads[-1].register_forward_pre_hook(lambda _, inputs: seen.append(inputs[0].sum(1).max()))
    network(torch.full((1, 3, 96, 96), 30.0))
    heads[-1].weight[1] = 20 / seen[0]
    return network.state_dict()


def landmark_network():
    """It always answers a neutral face: with random points, aligning the face fails."""
    network = MobileFaceNet([112, 112], LANDMARK_WIDTH, device="cpu")
    points = np.loadtxt(Path(get_resource_path()) / "neutral_face_coordinates.csv", delimiter=",", skiprows=1)[:, -2:]
    last = [module for module in network.modules() if isinstance(module, torch.nn.BatchNorm1d)][-1]
    last.weight.zero_()
    last.bias.copy_(torch.tensor(0.15 + 0.7 * (points - points.min(0)) / np.ptp(points, axis=0)).flatten())
    return {"state_dict": network.state_dict()}


def unit_classifiers():
    hog = np.random.default_rng(0).normal(size=(25, HOG_WIDTH))
    scaler, reduction = StandardScaler().fit(hog), PCA(2).fit(hog)
    model = XGBClassifier()
    classifiers = {
        unit: xgboost.XGBClassifier(n_estimators=1, base_score=rank / 25).fit(
            np.zeros((25, 2 + LANDMARK_WIDTH)), np.arange(25) < rank
        )
        for rank, unit in enumerate(model.au_keys, start=1)
    }
    model.load_weights(*[scaler, reduction] * 3, classifiers)
    return model


if __name__ == "__main__":
    resource.setrlimit(resource.RLIMIT_DATA, (8 * 2**30,) * 2)
    torch.set_grad_enabled(False)
    paths = [Path(sys.argv[1]) / file.name for file in FILES.values()]
    for path in paths:
        path.parent.mkdir(parents=True)
    save_file(face_detector(), paths[0])
    torch.save(landmark_network(), paths[1])
    skops.io.dump(unit_classifiers(), paths[2])
