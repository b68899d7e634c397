"""Finds writing on a screen without reading it.

Letters have sharp edges that run in every direction, stand in lines, and stay as they are from one frame to another.
Speckle is smeared across the beam and does not stay, and a border or a cursor runs one way only.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from echokeyframe.clip import Box, Frames

Map = NDArray[np.float32]
Mask = NDArray[np.uint8]

_POOLING = 2
_LETTERS = ((7, 3), (15, 7), (27, 11))
"""Windows that hold two or three small, middling or large letters, as width and height in pooled pixels."""
_GAINS = (1.0, 1.05, 1.25)
"""Larger letters have fewer edges for their area."""
_TALLEST_WINDOW = 0.06
"""As a share of the picture's longer side. In a small picture, only anatomy is as large as the larger letters."""
_SHORTEST_LINE = 2.0
"""In windows. A dot or a tick mark spreads over little more than one."""
_JAGGEDNESS = 0.15
"""The steps in a thin slanting line, such as a colour box's, put up to this share of its edges across it."""
_MARGIN_PX = 5
_LETTER_PX = (17, 31)
"""Gaps of up to this height and width between strokes are hidden with them."""

# Sharpness is in grey levels across an edge. White text has 30 to 45, and half of that once it is filmed.
_SURELY_WRITING = 8.0
_FAINTEST_WRITING = 3.0
_STEADIER_THAN_TISSUE = 1.8
"""Between those two, writing must be this many times as sharp as whatever changes around it."""
_ABOVE_SURROUND = 2.5
_UNMISTAKABLE = 26.0
"""Up to this, a line must be that many times as sharp as what is above and below it. Still speckle fills an area."""
_FAINTEST_CAPTION = 13.0
_SHARPEST_TISSUE = 1.8
"""Times its usual sharpness, in a clip's sharpest frames."""
_WEAK_SHARE = 0.4
"""A line goes on through letters that reach this share of its own sharpness, and of the threshold."""

_STILL_SHARE = 0.7
"""A pixel may be writing if it changes by less than this share of what its surroundings do."""
_SURELY_STILL_WRITING = 8.0
"""Sharpness in that picture of stillness. Most dark specks between walls stay below it, and writing rises above."""
_LARGEST_STEP = 60
"""In grey levels. At half of this, more grey names were missed on real clips."""
_NOISE_SPREAD = 1.0
"""In grey levels. Where all changes are this small, the stiller pixels mean nothing."""

_CAPTION_FRAMES = 4
"""A caption looks the same this many frames later, and most tissue does not."""
_LIKE_THE_SCAN = 0.5
"""A frame whose correlation with the scene's usual picture is lower may be a title."""
_FADED_OUT = 0.015
"""The share of its full strength at which fading writing is under four grey levels."""
_FADE_MARGIN_FRAMES = 2
_LEAST_PASSING = 0.1
"""Writing that comes and goes is stronger than usual by at least this share of its own strength."""


class Caption(NamedTuple):
    """Writing that is on the screen for part of a scene."""

    box: Box
    frames: range


def find_fixed_writing(sample: Frames) -> Mask:
    """A mask of the writing that stays through (T, H, W) frames from all over a scene."""
    # What two separate averages share has stayed. One average alone would keep some speckle.
    first, second = (sample[start::2].mean(0, np.float32) for start in (0, 1))
    sharpness = _sharpness(first, second)
    changes = sample[:: len(sample) // 3 or 1] - (first + second) / 2
    changing = np.mean([_sharpness(change, change) for change in changes], 0)
    threshold = np.clip(_STEADIER_THAN_TISSUE * changing, _FAINTEST_WRITING, _SURELY_WRITING)
    by_shade = _written(sharpness, threshold, (first + second) / 2)
    # Writing as grey as the tissue has faint edges, but it holds still while the tissue behind it does not.
    first, second = (_stillness(sample[start::2]) for start in (0, 1))
    return by_shade | _written(_sharpness(first, second), _SURELY_STILL_WRITING, (first + second) / 2)


def _stillness(frames: Frames) -> Map:
    """A picture that is bright where a pixel changes far less than those around it."""
    steps = np.maximum(frames[1:], frames[:-1]) - np.minimum(frames[1:], frames[:-1])
    # A caption that comes and goes makes a few large steps, which must not make its surroundings seem still.
    spread = np.minimum(steps, _LARGEST_STEP).sum(0, np.float32) / max(len(steps), 1)
    around = cv2.blur(spread, _LETTER_PX[::-1])
    return 255 * np.clip(_STILL_SHARE - (spread + _NOISE_SPREAD) / (around + 1e-3), 0, None)


def _written(sharpness: Map, threshold: Map | float, picture: Map) -> Mask:
    level = _lines(sharpness, np.maximum(threshold, _least_to_stand_out(sharpness)))
    on_its_side: Map = np.maximum(threshold, _least_to_stand_out(sharpness, is_upright=True))
    upright = _along_lines(sharpness / on_its_side, is_upright=True) >= 1
    return _strokes(level | upright, sharpness, picture)


def find_captions(frames: Frames, sample: Sequence[int], where: Mask) -> list[Caption]:
    """Writing that comes or goes within the mask `where`, such as a title that dissolves into the scan."""
    step = min(_CAPTION_FRAMES, len(frames) - 1)
    pairs = [(start, start + step) for start in sorted({*range(0, len(frames) - step, step), len(frames) - step - 1})]
    titles = _unlike_the_scan(frames, sample)
    pairs += [(title, title) for title in titles[::step]]
    sharpness = np.stack([_sharpness(frames[first], frames[second]) for first, second in pairs])
    # What is nearly as sharp for most of the scene is fixed writing, or the chest wall.
    least = np.maximum(_SHARPEST_TISSUE * _lower_quartile(sharpness), _FAINTEST_CAPTION)

    captions: list[Caption] = []
    inside = cv2.resize(where, sharpness.shape[:1:-1], interpolation=cv2.INTER_NEAREST)
    for pair, scales in zip(pairs, sharpness, strict=True):
        if (_along_lines(scales / least) * inside).max() < 1:
            continue
        middle = sum(pair) // 2
        lines = _lines(scales, np.maximum(least, _least_to_stand_out(scales)))
        for box in _boxes(_strokes(lines, scales, frames[middle])):
            if not any(middle in known.frames and known.box.shared_area(box) == box.area for known in captions):
                # A title may hold smaller writing than was found, so all of it is hidden.
                hidden = Box(0, 0, *frames.shape[:0:-1]) if middle in titles else box
                captions.append(Caption(hidden, _with_margin(_time_on_screen(box.cut(frames), middle))))
    return captions


def find_title_remains(frames: Frames, cards: Sequence[int]) -> set[int]:
    """The frames that keep a trace of the writing in `cards`, which are frames with no scan.

    A cut can be found in the middle of a dissolve, and the rest of it is then too faint to be found alone.
    """
    remains: set[int] = set()
    for card in sorted({*cards[::_CAPTION_FRAMES], *cards[-1:]}):
        if card in remains:
            continue
        sharpness = _sharpness(frames[card], frames[card])
        lines = _lines(sharpness, np.maximum(_FAINTEST_CAPTION, _least_to_stand_out(sharpness)))
        for box in _boxes(_strokes(lines, sharpness, frames[card])):
            shown = _time_on_screen(box.cut(frames), card)
            remains.update(shown if set(cards).issuperset(shown) else _with_margin(shown))
    return remains


def _sharpness(first: NDArray, second: NDArray) -> Map:
    """For each size of letter, the strength of the edges that two pictures share, in their weakest direction."""
    (x1, y1), (x2, y2) = _gradients(first), _gradients(second)
    size = (max(first.shape[1] // _POOLING, 1), max(first.shape[0] // _POOLING, 1))
    products = [cv2.resize(product, size) for product in (x1 * x2, y1 * y2, x1 * y2 + y1 * x2)]
    scales: list[Map] = []
    for window, gain in zip(_LETTERS, _GAINS, strict=True):
        if scales and window[1] > _TALLEST_WINDOW * max(size):
            break
        # These are the eigenvalues of the structure tensor.
        xx, yy, twice_xy = (cv2.blur(product, window) for product in products)
        total, spread = xx + yy, cv2.magnitude(xx - yy, twice_xy)
        weakest, strongest = (total - spread) / 2, (total + spread) / 2
        scales.append(gain * cv2.sqrt(np.maximum(weakest - _JAGGEDNESS * np.abs(strongest), 0)))
    return np.stack(scales)


def _least_to_stand_out(scales: Map, is_upright: bool = False) -> Map:
    """The sharpness that a line needs at each place, given that of its surroundings."""
    surroundings = []
    for scale, (width, height) in zip(scales, _LETTERS, strict=False):
        scale = np.ascontiguousarray(scale.T) if is_upright else scale
        across_a_line = np.ones((3 * height + 4, 1), np.uint8)
        without_lines = cv2.morphologyEx(cv2.blur(scale, (2 * width, 1)), cv2.MORPH_OPEN, across_a_line)
        surroundings.append(without_lines.T if is_upright else without_lines)
    return np.minimum(_ABOVE_SURROUND * np.stack(surroundings), _UNMISTAKABLE)


def _along_lines(scales: Map, is_upright: bool = False) -> Map:
    """At each place, the most that a whole line of letters through it reaches."""
    found = []
    for scale, (width, height) in zip(scales, _LETTERS, strict=False):
        line = np.ones((height, round(_SHORTEST_LINE * width) | 1), np.uint8)
        found.append(cv2.morphologyEx(scale, cv2.MORPH_OPEN, line.T if is_upright else line, borderValue=0))
    return np.max(found, 0)


def _lines(sharpness: Map, threshold: Map | float) -> Mask:
    """A mask of the lines that reach the threshold, with the weaker letters and short words at their ends."""
    strength = sharpness / threshold
    lines = (_along_lines(strength) >= 1).view(np.uint8)
    if not lines.any():
        return lines
    letters = sharpness.max(0)
    nearest_line = cv2.dilate(letters * lines, np.ones((3, lines.shape[1] // 2 | 1), np.uint8))
    weak = (nearest_line > 0) & (letters >= _WEAK_SHARE * nearest_line) & (strength.max(0) >= _WEAK_SHARE)
    word_gap = np.ones((1, _LETTERS[1][0]), np.uint8)
    _, words = cv2.connectedComponents(cv2.morphologyEx(weak.view(np.uint8) | lines, cv2.MORPH_CLOSE, word_gap))
    return np.isin(words, np.unique(words[lines > 0])).view(np.uint8)


def _strokes(lines: Mask, sharpness: Map, picture: NDArray) -> Mask:
    """A full-size mask that hugs the letters of `lines`, which spread as far beyond them as the largest window."""
    size = picture.shape[::-1]
    edges = cv2.magnitude(*_gradients(picture))
    is_stroke = cv2.resize(lines, size, interpolation=cv2.INTER_NEAREST) & (edges > cv2.resize(sharpness.max(0), size))
    words = cv2.morphologyEx(is_stroke, cv2.MORPH_CLOSE, np.ones(_LETTER_PX, np.uint8))
    return cv2.dilate(words, np.ones((2 * _MARGIN_PX + 1,) * 2, np.uint8))


def _gradients(picture: NDArray) -> list[Map]:
    return [cv2.Sobel(picture, cv2.CV_32F, dx, 1 - dx, scale=0.25) for dx in (1, 0)]


def _boxes(mask: Mask) -> Iterator[Box]:
    for left, top, width, height, _ in cv2.connectedComponentsWithStats(mask)[2][1:].tolist():
        yield Box(left, top, left + width, top + height)


def _unlike_the_scan(frames: Frames, sample: Sequence[int]) -> list[int]:
    thumbnails = np.ascontiguousarray(frames[:, ::8, ::8])
    usual = np.median(thumbnails[list(sample)], 0).astype(np.uint8)
    likeness = [cv2.matchTemplate(usual, thumbnail, cv2.TM_CCOEFF_NORMED).item() for thumbnail in thumbnails]
    return np.flatnonzero(np.array(likeness) < _LIKE_THE_SCAN).tolist()


def _time_on_screen(frames: Frames, clearest: int) -> range:
    """Follow writing both ways from a frame that shows it clearly, until too little is left to read."""
    template = frames[clearest].astype(np.float32)
    template -= cv2.blur(template, (9, 9))
    template -= template.mean()
    strength = np.array([np.vdot(template, frame.astype(np.float32)) for frame in frames])
    strength -= _lower_quartile(strength)
    if strength[clearest] < _LEAST_PASSING * np.vdot(template, template):
        return range(clearest, clearest + 1)  # It is there all the time.
    gone = np.flatnonzero(strength < _FADED_OUT * strength[clearest])
    start = max(gone[gone < clearest], default=-1) + 1
    stop = min(gone[gone > clearest], default=len(frames))
    return range(start, stop)


def _with_margin(frames: range) -> range:
    return range(frames.start - _FADE_MARGIN_FRAMES, frames.stop + _FADE_MARGIN_FRAMES)


def _lower_quartile(values: NDArray) -> NDArray:
    """The usual value, even if writing is up for most of the time."""
    return np.sort(values, 0)[len(values) // 4]
