"""LMP's algorithm 1: ED and ES from a latent motion trajectory."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from echokeyframe.decoding.detection import Detection, alternate
from echokeyframe.result import EventType, Keyframe

_EDGE_SLOPE = 0.5
_EDGE_LEVEL = 0.1


@dataclass(frozen=True)
class TrajectorySettings:
    ransac_draws: int = 100
    inlier_degrees: float = 30.0
    smoothing_ms: float = 160.0
    """The paper's 8 frames at EchoNet's 50 fps."""
    cutoff_hz: float = 0.5
    low_power_share: float = 0.1
    prominence: float = 0.3
    largest_roughness: float = 0.8
    """Above this share of its power beyond a quarter of the frame rate or so, a trajectory is noise."""


def decode_trajectory(
    trajectory: NDArray, fps: float | None, toward_es: NDArray, settings: TrajectorySettings
) -> Detection:
    """`trajectory` is (T, K). `toward_es` settles the axis's sign, which PCA leaves open."""
    axis = principal_axis(trajectory, settings)
    axis = -axis if axis @ toward_es < 0 else axis
    projected = (trajectory - trajectory.mean(0)) @ axis
    filtered = filter_projection(projected, fps, settings)
    span = float(np.ptp(filtered))
    curves = {"phase": (filtered.max() - filtered) / max(span, 1e-12), "trajectory": trajectory}
    is_beating = span > 0 and roughness(projected) < settings.largest_roughness
    return Detection(_extremes(filtered, settings.prominence) if is_beating else [], curves, axis=axis.tolist())


def principal_axis(trajectory: NDArray, settings: TrajectorySettings) -> NDArray:
    """Step 1: RANSAC finds the line that most unit displacements follow, either way, and PCA refines it."""
    steps = np.diff(trajectory.astype(float), axis=0)
    lengths = np.linalg.norm(steps, axis=1)
    directions = steps[lengths > 0] / lengths[lengths > 0, None]
    if not len(directions):
        return np.eye(trajectory.shape[1])[0]
    drawn = directions[np.random.default_rng(0).integers(len(directions), size=settings.ransac_draws)]
    agrees = np.abs(drawn @ directions.T) >= np.cos(np.radians(settings.inlier_degrees))
    inliers = directions[agrees[agrees.sum(1).argmax()]]
    return np.linalg.eigh(inliers.T @ inliers)[1][:, -1]


def filter_projection(projected: NDArray, fps: float | None, settings: TrajectorySettings) -> NDArray:
    """Step 3: smooth, and remove baseline wander where there is any."""
    from scipy import signal  # Slow to import, and only LMP needs it.

    frequencies, power = signal.periodogram(projected, nfft=max(4 * len(projected), 256))
    cycle = 1 / frequencies[1:][(power * frequencies)[1:].argmax()]
    # Exports often play slower or faster than life, so the clip's own cycle bounds the window and the cut-off.
    window = min(settings.smoothing_ms / 1000 * fps if fps else np.inf, cycle / 4, len(projected) - 1)
    window = int(window) // 2 * 2 + 1
    smoothed = signal.savgol_filter(projected, window, 2) if window > 3 else projected
    cutoff = min(settings.cutoff_hz / fps if fps else np.inf, 0.45 / cycle)
    if len(projected) < 1 / cutoff or power[frequencies < cutoff].sum() <= settings.low_power_share * power.sum():
        return smoothed
    high_pass = signal.butter(4, 2 * cutoff, "highpass", output="sos")
    return signal.sosfiltfilt(high_pass, smoothed, padtype="even", padlen=len(smoothed) - 1)


def roughness(values: NDArray) -> float:
    """One less the correlation of neighbouring frames: near 0 for a smooth curve, and 1 for white noise."""
    return float(np.mean(np.diff(values) ** 2) / (2 * values.var()))


def _extremes(filtered: NDArray, prominence: float) -> list[Keyframe]:
    """Step 4: peaks are ES and valleys are ED."""
    from scipy import signal

    span = float(np.ptp(filtered))
    sides: tuple[tuple[EventType, NDArray], ...] = (("ES", filtered), ("ED", -filtered))
    keyframes = []
    for kind, curve in sides:
        # With low ends, a peak near an edge is judged by its inner side alone.
        floor = curve.min()
        frames, found = signal.find_peaks(np.pad(curve, 1, constant_values=floor), prominence=prominence * span)
        for frame, height in zip((frames - 1).tolist(), found["prominences"].tolist(), strict=True):
            if _is_supported(curve, frame, span):
                keyframes.append(Keyframe(kind, frame, min(height / span, 1.0)))
    return alternate(keyframes)


def _is_supported(curve: NDArray, frame: int, span: float) -> bool:
    """A peak that the curve does not clearly fall away from on both sides must be as high as any, and level."""
    drop = min(curve[frame] - curve[: frame + 1].min(), curve[frame] - curve[frame:].min())
    if drop > _EDGE_LEVEL * span:
        return True
    slopes = np.abs(np.gradient(curve))
    return bool(curve[frame] > curve.max() - 2 * _EDGE_LEVEL * span and slopes[frame] < _EDGE_SLOPE * slopes.max())
