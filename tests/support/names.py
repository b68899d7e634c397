"""Burns a name into a clip, spoils the clip as recordings get spoiled, and keeps track of where the name is."""

import io
from typing import NamedTuple

import av
import cv2
import numpy as np
from matplotlib import font_manager
from PIL import Image, ImageDraw, ImageFont

NAME = "DOE, JANE  4471902"
PLACES = {"banner": (0.05, 0.03), "corner": (0.02, 0.2), "edge": (0.55, 0.8), "across": (0.25, 0.55)}
STYLES = {"white": (255, None), "grey": (130, None), "on a bar": (230, 70), "black on white": (10, 220)}


class Named(NamedTuple):
    frames: np.ndarray
    ink: np.ndarray
    """(T, H, W): by how many grey levels the name stands out."""
    scan: np.ndarray
    """(T, H, W): 255 on the tissue."""


def lettering(shape, place, height, text=NAME, font="DejaVu Sans"):
    page = Image.new("L", shape[::-1])
    face = ImageFont.truetype(font_manager.findfont(font), max(round(height * shape[0]), 9))
    ImageDraw.Draw(page).text((place[0] * shape[1], place[1] * shape[0]), text, 255, face)
    return np.array(page)


def blend(frames, level, opacity):
    return np.uint8(frames + (level - np.float32(frames)) * (opacity / np.float32(255)))


def unnamed(frames):
    """The frames, under an empty banner."""
    frames = np.pad(frames, ((0, 0), (frames.shape[1] // 6, 0), (0, 0)))
    frames = frames[:, : frames.shape[1] // 2 * 2, : frames.shape[2] // 2 * 2]
    spread = cv2.blur(frames[::3].std(0, np.float32), (9, 9))
    scan = np.uint8(spread > 0.3 * np.percentile(spread, 99)) * 255
    return Named(frames, np.zeros_like(frames), np.stack([scan] * len(frames)))


def named(frames, place="banner", height=0.035, style="white", font="DejaVu Sans", clock=False):
    frames, _, scan = unnamed(frames)
    letters = lettering(frames.shape[1:], PLACES[place], height, font=font)
    (level, bar), (left, top, width, tall) = STYLES[style], cv2.boundingRect(letters)
    if bar:
        frames[:, max(top - 4, 0) : top + tall + 4, max(left - 4, 0) : left + width + 4] = bar
    written = blend(frames, level, letters)
    ink = np.maximum(written, frames) - np.minimum(written, frames)
    for index in range(len(frames) if clock else 0):
        beside = ((left + width + 4) / frames.shape[2], PLACES[place][1])
        time = lettering(frames.shape[1:], beside, height, f"12:{index // 3:02}.{index * 37 % 100:02}", font)
        written[index] = blend(written[index], 255, time)
    scan[:, max(top - tall, 0) : top + 2 * tall] = 0
    return Named(written, ink, scan)


def untouched(clip, rng):
    return clip


def noisy(clip, rng, level=5):
    noise = level * rng.standard_normal(clip.frames.shape, np.float32)
    return clip._replace(frames=np.uint8(np.clip(clip.frames + noise, 0, 255)))


def flickering(clip, rng):
    lit = [cv2.convertScaleAbs(frame, alpha=rng.uniform(0.85, 1), beta=rng.uniform(0, 10)) for frame in clip.frames]
    return clip._replace(frames=np.stack(lit))


def _moved(clip, matrices):
    size = clip.frames.shape[:0:-1]
    return Named(
        *(np.stack([cv2.warpPerspective(*pair, size) for pair in zip(part, matrices, strict=True)]) for part in clip)
    )


def shaky(clip, rng):
    shifts = [np.array([[1, 0, x], [0, 1, y], [0, 0, 1]]) for x, y in rng.uniform(-3, 3, (len(clip.frames), 2))]
    return flickering(_moved(clip, shifts), rng)


def compressed(clip, rng, quality=33):
    buffer = io.BytesIO()
    with av.open(buffer, "w", format="mp4") as movie:
        track = movie.add_stream("h264", 30, {"crf": str(quality), "preset": "superfast", "g": "12", "threads": "1"})
        track.height, track.width = clip.frames.shape[1:]
        for frame in clip.frames:
            movie.mux(track.encode(av.VideoFrame.from_ndarray(np.ascontiguousarray(frame), "gray")))
        movie.mux(track.encode())
    with av.open(io.BytesIO(buffer.getvalue())) as movie:
        return clip._replace(frames=np.stack([frame.to_ndarray(format="gray") for frame in movie.decode(video=0)]))


def filmed(clip, rng):
    """A phone pointed at the screen: tilted, blurred, unsteady, washed out, noisy and compressed."""
    size = np.float32(clip.frames.shape[:0:-1])
    corners = np.float32([[0, 0], [1, 0], [1, 1], [0, 1]])
    tilted = 0.08 + 0.84 * corners + rng.normal(0, 0.02, (4, 2))
    count = len(clip.frames)
    drift, wobble = rng.normal(0, 0.002, (count, 1, 2)).cumsum(0), rng.normal(0, 0.0003, (count, 4, 2)).cumsum(0)
    washed = np.stack(
        [cv2.GaussianBlur(cv2.convertScaleAbs(frame, alpha=0.8, beta=25), (0, 0), 0.6) for frame in clip.frames]
    )
    views = [cv2.getPerspectiveTransform(corners * size, np.float32(seen * size)) for seen in tilted + drift + wobble]
    return compressed(noisy(flickering(_moved(clip._replace(frames=washed), views), rng), rng, 2), rng, 23)


def frozen(clip, rng):
    return compressed(noisy(Named(*(part[[0] * len(part)] for part in clip)), rng, 3), rng, 23)


def frozen_and_shaky(clip, rng):
    return noisy(shaky(Named(*(part[[0] * len(part)] for part in clip)), rng), rng, 2)


def mostly_frozen(clip, rng):
    shown = np.minimum(np.arange(2 * len(clip.frames)), len(clip.frames) * 2 // 3)
    return noisy(Named(*(part[shown] for part in clip)), rng, 2)


def under_title(clip, rng, opacity, paper):
    shape = clip.frames.shape[1:]
    letters = lettering(shape, (0.15, 0.4), rng.choice([0.04, 0.06, 0.09])) | lettering(shape, (0.3, 0.6), 0.03)
    opacity = np.float32(opacity)[:, None, None]
    title = clip.frames if paper is None else np.full(shape, paper)
    title = blend(title, 0 if paper == 255 else 255, letters)
    frames = np.uint8(opacity * title + (1 - opacity) * clip.frames)
    scan = clip.scan * (cv2.dilate(np.uint8(opacity[:, 0] > 0), np.ones((9, 1), np.uint8)) == 0)[:, None]
    return Named(frames, np.uint8(np.maximum(opacity * letters, (1 - opacity) * clip.ink)), scan)


def dissolving(clip, rng):
    """A title card names the patient over the middle of the sector, and dissolves into the scan."""
    held, steps = rng.choice([0, 4, 15]), rng.choice([6, 15, 22])
    clip = Named(*(part[np.arange(-held, len(part)) % len(part)] for part in clip))
    opacity = np.clip(1 - (np.arange(len(clip.frames)) - held) / steps, 0, 1)
    return under_title(clip, rng, opacity[:: rng.choice([1, -1])], rng.choice([0, 0, 60, 255]))


def captioned(clip, rng):
    """A caption fades in and out over the running scan."""
    from_middle = np.abs(np.arange(len(clip.frames)) - len(clip.frames) // 2)
    return under_title(clip, rng, np.clip(2 - from_middle / 4, 0, 1), None)


CHANGES = [
    untouched,
    noisy,
    flickering,
    shaky,
    compressed,
    filmed,
    frozen,
    frozen_and_shaky,
    mostly_frozen,
    dissolving,
    captioned,
]


def measure(clip, mask):
    """The share of the name that is left in the worst frame, and the share of the tissue that is kept."""
    shown = np.zeros(clip.frames.shape, bool)
    mask.box.cut(shown)[:] = [mask.outline(index) for index in range(len(shown))]
    legible = clip.ink > 8
    left = (legible & shown).sum((1, 2)) / max(legible.sum((1, 2)).max(), 1)
    return float(left.max()), float(shown[clip.scan > 127].mean())
