"""Sliding windows over clips of any length."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray


def plan_windows(n_frames: int, length: int, overlap: int) -> list[slice]:
    """Windows of equal length that cover every frame. The last one is moved back to end with the clip."""
    last = max(n_frames - length, 0)
    return [slice(start, min(start + length, n_frames)) for start in [*range(0, last, length - overlap), last]]


def window_shares(windows: Sequence[slice], taper: bool) -> list[NDArray[np.float32]]:
    """Each window's share in each of its frames. `taper` trusts a window less toward its ends."""
    length = windows[0].stop - windows[0].start
    steps = np.arange(1, length + 1, dtype=np.float32)
    trust = np.minimum(steps, steps[::-1]) ** 2 if taper else np.ones_like(steps)
    total = np.zeros(windows[-1].stop, np.float32)
    for window in windows:
        total[window] += trust
    return [np.divide(trust, total[window], dtype=np.float32) for window in windows]


def merge_windows(windows: Sequence[slice], values: Sequence[NDArray], taper: bool = False) -> NDArray[np.float32]:
    """Average per-frame values where windows overlap."""
    merged = np.zeros((windows[-1].stop, *values[0].shape[1:]), np.float32)
    for window, share, value in zip(windows, window_shares(windows, taper), values, strict=True):
        merged[window] += (share * value.T).T
    return merged


def resample(values: NDArray, positions: NDArray, n_frames: int) -> NDArray[np.float32]:
    """Per-frame values for frames 0 to `n_frames` - 1, from values that stand at `positions`."""
    columns = [np.interp(np.arange(n_frames), positions, column) for column in values.reshape(len(values), -1).T]
    return np.stack(columns, -1).reshape(n_frames, *values.shape[1:]).astype(np.float32)
