"""Smiles, brows, head movement, nods and blinks, from the rows of the `blendshapes` stream."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from underspeech.store.rows import Rows

SMILING = 0.5  # the smile score from which a face counts as smiling
BLINK_RISE, BLINK_SECONDS = 0.15, 0.5  # a blink's least rise in the eyes' score, and greatest width at half height
NOD_DEGREES, NOD_SECONDS = 3, 0.75  # the same for a nod, in the head's pitch

_SMOOTHING_SECONDS = 0.05  # a Gaussian's deviation; without it the tracker's jitter counts as movement
_SHORTEST_SECONDS = 0.2  # a face that is seen for less is mostly a false find, and shows no movement


def expression_totals(rows: Rows, columns: Sequence[str]) -> dict[str, float] | None:
    """Counts, and sums over the time that the face is seen; None if it never is. Nothing is measured across a gap."""
    step = float(rows.time[0, 1] - rows.time[0, 0])
    totals: Counter = Counter()
    for first, stop in np.flatnonzero(np.diff(rows.valid, prepend=False, append=False)).reshape(-1, 2):
        if stop - first >= max(round(_SHORTEST_SECONDS / step), 2):
            totals.update(_of_stretch(dict(zip(columns, rows.data[first:stop].T.astype(float), strict=True)), step))
    return {**totals, "filmed_seconds": len(rows) * step} if totals else None


def _of_stretch(curves: dict[str, np.ndarray], step: float) -> dict[str, float]:
    from scipy.ndimage import gaussian_filter1d
    from scipy.signal import find_peaks

    def both_sides(score: str) -> np.ndarray:
        return (curves[f"{score}Left"] + curves[f"{score}Right"]) / 2

    def smooth(values: np.ndarray) -> np.ndarray:
        return gaussian_filter1d(values, _SMOOTHING_SECONDS / step, mode="nearest")

    def count_peaks(values: np.ndarray, rise: float, seconds: float) -> int:
        return len(find_peaks(values, prominence=rise, width=(0, seconds / step), wlen=3 * seconds / step + 2)[0])

    smile, lowered = both_sides("mouthSmile"), both_sides("browDown")
    raised = (curves["browInnerUp"] + both_sides("browOuterUp")) / 2
    head = smooth(np.unwrap([curves[angle] for angle in ("pitch", "yaw", "roll")], period=360))  # (3, frames)
    return {
        "face_seconds": len(smile) * step,
        "smile_sum": float(smile.sum() * step),
        "smiling_seconds": float((smile >= SMILING).sum() * step),
        "brow_raise_sum": float(raised.sum() * step),
        "brow_lower_sum": float(lowered.sum() * step),
        "brow_path": float(np.abs(np.diff(smooth(raised - lowered))).sum()),
        "head_path": float(np.linalg.norm(np.diff(head), axis=0).sum()),
        "nods": count_peaks(head[0], NOD_DEGREES, NOD_SECONDS),  # pitch rises as the chin goes down
        "blinks": count_peaks(both_sides("eyeBlink"), BLINK_RISE, BLINK_SECONDS),
    }
