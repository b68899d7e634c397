"""LMP's algorithm 1: ED and ES from a latent motion trajectory."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from echokeyframe.decoding.detection import Detection, alternate
from echokeyframe.result import EventType, Keyframe

FILTERS = ("published", "bounded", "band-pass")
"""The paper's; those, bounded by the clip's own cycle; or a band around that cycle, whatever the frame rate."""

_ECHONET_FPS = 50.0
_SAVITZKY_GOLAY_ORDER, _BUTTERWORTH_ORDER = 2, 4
_WIDEST_SMOOTHING = 0.25
"""As a share of the clip's cycle. A wider window would flatten systole."""
_HIGHEST_CUTOFF = 0.45
"""As a share of the clip's heart rate. A higher one would weaken the beat itself."""
_BAND = (0.04, 0.5)
"""The band-pass keeps what lies between Gaussians of these widths, in cycles."""
_SHORTEST_CYCLE = 4.5
"""In frames. What is faster is noise."""
_SHORTEST_FOR_BASELINE = 1.2
"""In cycles. In a shorter clip, a drift cannot be told from the beat."""
_BAND_DRIFT_PENALTY = 1.5
"""This and the band did best on simulated clips with a moving probe. At 2, a valve's flutter passes for the beat."""
_FUNDAMENTAL_SHARE, _NEAR_CYCLE = 0.5, 0.1
"""The atria make a second wave in each beat. A wave about twice as long, with this share of the power, is the beat."""
_CLOSEST_BEATS = 0.6
"""In cycles, with the band-pass. A lesser peak that is nearer than this is the atria's contraction."""
_CLEAR_DROP = 0.1
"""As a share of the curve's range. A peak that the curve falls from by this much on both sides is no edge event."""
_EDGE_SHORTFALL = 0.2
"""As a share of the curve's range: how far below the highest peak an edge event may stand."""


@dataclass(frozen=True)
class TrajectorySettings:
    ransac_draws: int = 100
    inlier_degrees: float = 30.0
    smoothing_ms: float = 160.0
    """The paper's 8 frames at EchoNet's 50 fps."""
    cutoff_hz: float = 0.5
    low_power_share: float = 0.1
    prominence: float = 0.3
    filters: str = "bounded"
    """One of `FILTERS`."""
    fixed_axis: bool = False
    """Project on the stored direction of contraction. A clip's own main motion may be a valve's or the probe's."""
    edge_slope: float = 0.5
    """As a share of the curve's steepest: how steep it may still be at an event on the clip's edge."""
    largest_roughness: float = 0.8
    """Above this share of its power beyond a quarter of the frame rate or so, a trajectory is noise."""


def decode_trajectory(
    trajectory: NDArray, fps: float | None, toward_es: NDArray, settings: TrajectorySettings
) -> Detection:
    """`trajectory` is (T, K). `toward_es` settles the axis's sign, which PCA leaves open."""
    if settings.fixed_axis:
        axis = toward_es / max(float(np.linalg.norm(toward_es)), 1e-12)
    else:
        axis = principal_axis(trajectory, settings)
        axis = -axis if axis @ toward_es < 0 else axis
    projected = (trajectory - trajectory.mean(0)) @ axis
    if settings.filters == "band-pass":
        cycle = _band_cycle(projected)
        filtered, closest = _band_pass(projected, cycle), _CLOSEST_BEATS * cycle
    else:
        filtered, closest = filter_projection(projected, fps, settings), 1
    span = float(np.ptp(filtered))
    curves = {"phase": (filtered.max() - filtered) / max(span, 1e-12), "trajectory": trajectory}
    is_beating = span > 0 and roughness(projected) < settings.largest_roughness
    return Detection(_extremes(filtered, settings, closest) if is_beating else [], curves, axis=axis.tolist())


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
    """Step 3, published or bounded: smooth, and remove any baseline wander. Frequencies are in cycles a frame."""
    from scipy import signal  # Slow to import, and only LMP needs it.

    frequencies, power = _spectrum(projected)
    if settings.filters == "bounded":
        cycle = _main_cycle(frequencies, power)
        window = min(settings.smoothing_ms / 1000 * fps if fps else np.inf, _WIDEST_SMOOTHING * cycle)
        cutoff = min(settings.cutoff_hz / fps if fps else np.inf, _HIGHEST_CUTOFF / cycle)
        can_filter = len(projected) >= 1 / cutoff
    else:
        rate = fps or _ECHONET_FPS
        window, cutoff = settings.smoothing_ms / 1000 * rate, settings.cutoff_hz / rate
        can_filter = cutoff < frequencies[-1]

    odd_window = int(min(window, len(projected) - 1)) // 2 * 2 + 1
    is_smoothing = odd_window > _SAVITZKY_GOLAY_ORDER + 1
    smoothed = signal.savgol_filter(projected, odd_window, _SAVITZKY_GOLAY_ORDER) if is_smoothing else projected
    if not can_filter or power[frequencies < cutoff].sum() <= settings.low_power_share * power.sum():
        return smoothed
    high_pass = signal.butter(_BUTTERWORTH_ORDER, cutoff, "highpass", output="sos", fs=1)
    return signal.sosfiltfilt(high_pass, smoothed, padtype="even", padlen=len(smoothed) - 1)


def _spectrum(projected: NDArray) -> tuple[NDArray, NDArray]:
    from scipy import signal

    return signal.periodogram(projected, nfft=max(4 * len(projected), 256))


def _band_cycle(projected: NDArray) -> float:
    frequencies, power = _spectrum(projected)
    could_beat = frequencies < 1 / _SHORTEST_CYCLE
    cycle = _main_cycle(frequencies[could_beat], power[could_beat], _BAND_DRIFT_PENALTY)
    own, doubled = (
        power[np.abs(frequencies * length - 1) < _NEAR_CYCLE].max(initial=0) for length in (cycle, 2 * cycle)
    )
    is_overtone = 2 * cycle <= len(projected) and doubled > _FUNDAMENTAL_SHARE * own
    return 2 * cycle if is_overtone else cycle


def _main_cycle(frequencies: NDArray, power: NDArray, drift_penalty: float = 1.0) -> float:
    """In frames. Power is weighted by frequency, to the power `drift_penalty`, so that a drift is not the beat."""
    return float(1 / frequencies[1:][(power * frequencies**drift_penalty)[1:].argmax()])


def _band_pass(projected: NDArray, cycle: float) -> NDArray:
    from scipy.ndimage import gaussian_filter1d

    smoothed = gaussian_filter1d(projected, _BAND[0] * cycle, mode="nearest")
    if len(projected) <= _SHORTEST_FOR_BASELINE * cycle:
        return smoothed
    return smoothed - gaussian_filter1d(smoothed, _BAND[1] * cycle)


def roughness(values: NDArray) -> float:
    """One less the correlation of neighbouring frames: near 0 for a smooth curve, and 1 for white noise."""
    return float(np.mean(np.diff(values) ** 2) / (2 * values.var()))


def _extremes(filtered: NDArray, settings: TrajectorySettings, closest: float) -> list[Keyframe]:
    """Step 4: peaks are ES and valleys are ED. Of two peaks within `closest` frames, the higher is kept."""
    from scipy import signal

    span = float(np.ptp(filtered))
    sides: tuple[tuple[EventType, NDArray], ...] = (("ES", filtered), ("ED", -filtered))
    keyframes = []
    for kind, curve in sides:
        # With low ends, a peak near an edge is judged by its inner side alone.
        padded = np.pad(curve, 1, constant_values=curve.min())
        distance = closest if kind == "ES" else 1
        frames, found = signal.find_peaks(padded, prominence=settings.prominence * span, distance=distance)
        for frame, height in zip((frames - 1).tolist(), found["prominences"].tolist(), strict=True):
            if _is_supported(curve, frame, span, settings.edge_slope):
                keyframes.append(Keyframe(kind, frame, min(height / span, 1.0)))
    return alternate(keyframes)


def _is_supported(curve: NDArray, frame: int, span: float, edge_slope: float) -> bool:
    """A peak that the curve does not clearly fall away from on both sides must be as high as any, and level."""
    drop = min(curve[frame] - curve[: frame + 1].min(), curve[frame] - curve[frame:].min())
    if drop > _CLEAR_DROP * span:
        return True
    slopes = np.abs(np.gradient(curve))
    return bool(curve[frame] > curve.max() - _EDGE_SHORTFALL * span and slopes[frame] < edge_slope * slopes.max())
