"""What happens to a loop between the scanner's screen and the file."""

from fractions import Fraction

import av
import cv2
import numpy as np
from av.video.reformatter import ColorRange
from numpy.random import Generator
from numpy.typing import NDArray

from echokeyframe.clip import Frames
from echokeyframe.simulation.animation import weighted_sum
from echokeyframe.simulation.noise import log_uniform, smooth_field, wander

_VIDEO_CRF = (15, 30)
"""Below the settings of a poor export, since a small picture loses more of the heart at the same setting."""
_REPEATABLE = {"threads": "1", "x264-params": "cpu-independent=1"}
"""Without these, x264 can give other bytes for the same small pictures from one call to the next."""


def record(rng: Generator, pictures: Frames, shown: NDArray[np.int_], cycle: float, is_from_volume: bool) -> Frames:
    """The frames of the file, each of which shows the picture that `shown` names.

    Some loops are smoothed in time, cut down, filmed or compressed. The size of the picture stays the same.
    """
    if is_from_volume or rng.random() < 0.06:
        pictures = _smooth_in_time(pictures, sigma=rng.uniform(0.015, 0.05) * cycle)
    if is_from_volume:
        pictures = _slice_of_volume(rng, pictures)
    elif rng.random() < 0.12:
        pictures = _cut_down(rng, pictures)
    if rng.random() < 0.07:
        pictures = np.stack([cv2.medianBlur(picture, 3) for picture in pictures])  # A scanner's speckle reduction.
    # From here on a held picture changes a little, so it no longer passes for a repeat.
    is_held = len(shown) > len(pictures)
    pictures = pictures[shown]
    if is_held and rng.random() < 0.3:
        pictures = _smooth_in_time(pictures, sigma=rng.uniform(0.4, 0.9))
    if rng.random() < (0.25 if is_held else 0.07):
        pictures = _film_screen(rng, pictures)
    if rng.random() < 0.12:
        _compress_as_jpeg(rng, pictures)
    if rng.random() < (0.5 if is_held else 0.25):
        _compress_as_video(rng, pictures)
    return pictures


def _smooth_in_time(pictures: Frames, sigma: float) -> Frames:
    steps = np.arange(len(pictures))
    weights = np.exp(-0.5 * ((steps[:, None] - steps) / max(sigma, 0.4)) ** 2)
    return weighted_sum(weights / weights.sum(1, keepdims=True), list(pictures)).astype(np.uint8)


def _slice_of_volume(rng: Generator, pictures: Frames) -> Frames:
    """A plane cut from a 4D scan is soft, and ends at the tilted sides of its box."""
    height, width = pictures.shape[1:]
    box = cv2.boxPoints(((width / 2, height / 2), rng.uniform(0.8, 1.3, 2) * height, rng.normal(0, 15)))
    inside = cv2.fillConvexPoly(np.zeros((height, width), np.uint8), box.astype(np.int32), 1)
    across, down = rng.uniform(0.3, 1.6, 2) * height / 104
    return np.stack([cv2.GaussianBlur(picture, (0, 0), across, sigmaY=down) for picture in pictures]) * inside


def _cut_down(rng: Generator, pictures: Frames) -> Frames:
    """A region of the screen, enlarged, which leaves little or none of the fan's edge."""
    height, width = pictures.shape[1:]
    rows = round(rng.uniform(0.48, 0.88) * height)
    columns = min(round(rows * rng.uniform(0.9, 1.35)), width)
    top = int(np.clip(rng.normal(0.55 * height, 0.06 * height) - rows / 2, 0, height - rows))
    left = int(np.clip(rng.normal(0.5 * width, 0.05 * width) - columns / 2, 0, width - columns))
    region = pictures[:, top : top + rows, left : left + columns]
    return np.stack([cv2.resize(picture, (width, height), interpolation=cv2.INTER_CUBIC) for picture in region])


def _film_screen(rng: Generator, pictures: Frames) -> Frames:
    """A phone in a shaking hand, pointed at the screen from an angle, with the room around it."""
    count, height, width = pictures.shape
    corners = np.array([[0, 0], [width, 0], [width, height], [0, height]], np.float32)
    margin = rng.uniform(-0.05, 0.17)
    seen = corners + (corners.mean(0) - corners) * 2 * margin + rng.normal(0, 0.025 * height, (4, 2))
    tilt = cv2.getPerspectiveTransform(corners, seen.astype(np.float32))
    room = (rng.uniform(10, 130) + 25 * smooth_field(rng, (height, width), 6)).clip(0, 255).astype(np.uint8)
    shakes = wander(rng, np.arange(count, dtype=float), log_uniform(rng, 1.5, 8), 2) * log_uniform(rng, 0.003, 0.02)
    contrast, glare = rng.uniform(0.7, 1.3), rng.uniform(0, 35)
    filmed = np.empty_like(pictures)
    for picture, shot, (x, y) in zip(pictures, filmed, shakes * width, strict=True):
        lit = cv2.convertScaleAbs(picture, alpha=contrast, beta=glare)
        still = cv2.warpPerspective(lit, tilt, (width, height), room.copy(), borderMode=cv2.BORDER_TRANSPARENT)
        shot[:] = cv2.warpAffine(
            still, np.array([[1, 0, x], [0, 1, y]]), (width, height), borderMode=cv2.BORDER_REFLECT
        )
    return filmed


def _compress_as_jpeg(rng: Generator, pictures: Frames) -> None:
    quality = [cv2.IMWRITE_JPEG_QUALITY, int(rng.integers(45, 90))]
    for picture in pictures:
        picture[:] = cv2.imdecode(cv2.imencode(".jpg", picture, quality)[1], cv2.IMREAD_GRAYSCALE)


def _compress_as_video(rng: Generator, pictures: Frames) -> None:
    """H.264 that is short of bits leaves a patch as it was, or slides it along, until it has changed enough."""
    encoder, decoder = av.CodecContext.create("libx264", "w"), av.CodecContext.create("h264", "r")
    encoder.height, encoder.width = pictures.shape[1:]
    encoder.pix_fmt, encoder.time_base = "gray", Fraction(1, 30)
    encoder.color_range = ColorRange.JPEG
    encoder.options = {"crf": str(rng.integers(*_VIDEO_CRF)), "preset": "veryfast"} | _REPEATABLE
    frames = [av.VideoFrame.from_ndarray(np.ascontiguousarray(picture), "gray") for picture in pictures]
    packets = [packet for frame in [*frames, None] for packet in encoder.encode(frame)]
    pictures[:] = [frame.to_ndarray(format="gray") for packet in [*packets, None] for frame in decoder.decode(packet)]
