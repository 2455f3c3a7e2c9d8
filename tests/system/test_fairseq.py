import os
import subprocess

import numpy as np
import pytest
from support.media import samples_of
from support.real_data import DEMO

# fairseq builds wav2vec large with random weights, saves it with its own code and runs it.
REFERENCE = """
import argparse, numpy as np, torch
from fairseq.checkpoint_utils import torch_persistent_save
from fairseq.models.wav2vec import Wav2VecModel
from fairseq.models.wav2vec.wav2vec import Wav2VecConfig

config = Wav2VecConfig(
    conv_feature_layers="[(512, 10, 5), (512, 8, 4), (512, 4, 2), (512, 4, 2), (512, 4, 2), (512, 1, 1), (512, 1, 1)]",
    conv_aggregator_layers=str([(512, kernel, 1) for kernel in range(2, 14)]),
    skip_connections_agg=True, residual_scale=0.5, log_compression=True, infonce=False,
)
torch.manual_seed(0)
model = Wav2VecModel(config).eval()
for name, weight in model.named_parameters():
    if weight.ndim == 1:  # so that a norm's scale and shift matter
        weight.data += 0.1 * torch.randn_like(weight)
content = {"args": argparse.Namespace(arch="wav2vec"), "model": model.state_dict()}
torch_persistent_save(content, "weights/wav2vec_large.pt")
with torch.no_grad():
    rows = model.feature_aggregator(model.feature_extractor(torch.from_numpy(np.load("samples.npy"))[None]))
np.save("rows.npy", rows[0].T.numpy())
"""


@pytest.mark.slow
@pytest.mark.skipif("FAIRSEQ_PYTHON" not in os.environ, reason="needs fairseq: make check-fairseq")
def test_wav2vec_equals_fairseqs(folder):
    (folder / "weights").mkdir()
    np.save(folder / "samples.npy", samples_of(DEMO / "s01-1.mp4"))
    subprocess.run([os.environ["FAIRSEQ_PYTHON"], "-c", REFERENCE], check=True)
    folder.table([{"id": "a", "media": DEMO / "s01-1.mp4"}])
    folder.configure(precision="exact")
    np.testing.assert_allclose(folder.stream("wav2vec")["a"].data, np.load(folder / "rows.npy"), atol=1e-4, rtol=0)
