"""Tells colour Doppler from other colour, and keeps flow from passing for tissue.

A tinted map gives each brightness one colour, and Doppler does not. Text and traces are thin, and colour bars and logos
are still. So Doppler is solid red or blue, off the map, that changes among moving tissue.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

import cv2
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from echokeyframe.clip import Frames
from echokeyframe.io.pixels import ByteScale, count_halvings, halved, luminance, shrink, workable
from echokeyframe.io.stream import Decode, Stream

Mask = NDArray[np.bool_]

_LOOKS = (0, 3, 7, 12, 18, 28)
"""The frames that are sampled in each round. They span a beat at common rates, and some fit in a short loop."""
_ROUND = 150
"""Frames from one round to the next, since colour may be switched on partway through a recording."""
_SAMPLE_SIDE = 64
"""Samples are half the size of the analysed frames, if that leaves them this much."""
_OFF_MAP = 24
"""How far Cr or Cb must lie from the map. Compression and the rounding of a GIF's palette stay below this."""
_BLEED = 0.3
"""Compression smears a strong tint between neighbouring pixels, by up to this share of it."""
_PALE = 16
"""Once flow is known to be there, paler colour counts too."""
_CYAN_SLOPE, _YELLOW_SLOPE = 0.6, 0.25
"""Where cyan turns to blue, and yellow to orange, as the ratio of the weaker chroma to the stronger."""
_MOVES = 8
"""A smaller change, in levels, may be compression noise."""
_LEAST_AREA = 0.001
"""Of the picture, in changing colour. A small jet covers about twice this."""
_AMONG_MOTION = 0.5
"""The share of its surroundings that must move, which a blinking icon or a thick trace does not reach."""
_BRIGHT = 50
"""Grey above this is tissue."""
_TISSUE_COVER = 0.7
"""Colour that covers more than this share of all that is lit lies on the muscle."""
_ALL_OVER = 0.9
"""A frame with more of its lit pixels in colour is of another scene, and keeps its luminance."""
_LEVELS_A_BAND = 16
_SMOOTH_OVER = 5
"""Bands. A map changes smoothly, so a colour that fills only a band or two is not on it."""
_STRAY = 40
"""How far from its neighbours' a band's colour must lie, to be taken for Doppler."""
_NEUTRAL = 128
_SQUARE = np.ones((3, 3), np.uint8)
_GREY_MAP = np.full((256, 2), _NEUTRAL, np.uint8)


@dataclass(frozen=True, eq=False)
class Doppler:
    is_flow: bool
    """False for tissue Doppler."""
    tissue_map: Frames
    """(256, 2): the Cr and Cb of tissue at each brightness."""

    def without_flow(self, picture: NDArray) -> NDArray:
        """The luminance of a picture, with flow as dark as the blood that it was drawn over."""
        grey = luminance(picture)
        if picture.ndim == 2:
            return grey
        colours = cv2.cvtColor(ByteScale()(picture), cv2.COLOR_RGB2YCrCb)
        flow = _off_map(colours, self.tissue_map, _PALE)
        if cv2.countNonZero(flow) > _ALL_OVER * np.count_nonzero((colours[..., 0] > _BRIGHT) | flow):
            return grey
        # Chroma is stored more coarsely than brightness, so the edge of the flow is bright but colourless.
        np.copyto(grey, grey.min(), where=cv2.dilate(flow, _SQUARE).view(bool))
        return grey


class DopplerSearch:
    """Samples a few frames of each round, as they pass, and keeps what the last whole round showed."""

    def __init__(self, source_size: tuple[int, int]) -> None:
        self.was_found = False
        self.is_waiting = False
        """Whether this round has shown colour, so that its verdict may change how its frames are read."""
        self.source_size = source_size
        self._halvings = count_halvings(source_size) + (min(source_size) >= 2 * _SAMPLE_SIDE)
        self._doppler: Doppler | None = None
        self._samples: list[Frames] = []
        self._seen = 0

    def look(self, decode: Decode) -> None:
        place, self._seen = self._seen % _ROUND, self._seen + 1
        is_grey_source = place > 0 and not self._samples
        if place not in _LOOKS or is_grey_source:
            return
        picture = decode(self._halvings, True)
        if picture.ndim == 3:
            # Averaging would mix a tinted map's colours into some that are not on it.
            size = halved(self.source_size, self._halvings)
            self._samples.append(ByteScale()(cv2.resize(workable(picture), size, interpolation=cv2.INTER_NEAREST)))
            self.is_waiting = self.is_waiting or _has_solid_colour(self._samples[-1])
        if place == _LOOKS[-1]:
            self.end_round()

    def end_round(self) -> None:
        if self._samples:
            self._doppler = find_doppler(self._samples) if self.is_waiting else None
        self.was_found = self.was_found or self._doppler is not None
        self._samples, self.is_waiting = [], False

    def darkening_flow(self, decode: Decode) -> Decode:
        doppler = self._doppler
        if doppler is None or not doppler.is_flow:
            return decode

        def darkened(halvings: int, in_colour: bool) -> NDArray:
            picture = decode(halvings, True)
            return picture if in_colour else doppler.without_flow(shrink(picture, halved(self.source_size, halvings)))

        return darkened


def darken_flow(stream: Stream) -> Iterator[Decode]:
    """The stream's frames, with any flow left out of their luminance. Doppler of either kind is noted on the stream."""
    search, held = DopplerSearch(stream.size), []
    for decode in stream.frames:
        search.look(decode)
        stream.colour_doppler |= search.was_found
        held.append(decode)
        if not search.is_waiting:
            yield from map(search.darkening_flow, held)
            held.clear()
    search.end_round()
    stream.colour_doppler |= search.was_found
    yield from map(search.darkening_flow, held)


def find_doppler(pictures: Sequence[Frames]) -> Doppler | None:
    """What a few small RGB pictures of one clip show, in the order of time."""
    if len(pictures) < 2:
        return None
    colours = np.stack([cv2.cvtColor(picture, cv2.COLOR_RGB2YCrCb) for picture in pictures])
    changes = np.stack([_largest(cv2.absdiff(a, b)) > _MOVES for a, b in pairwise(colours)])
    is_live = _among_motion(np.logical_or.reduce(changes))
    is_not_grey = np.stack([_solid(_off_map(picture, _GREY_MAP)) for picture in colours])
    if (is_not_grey.any(0) & is_live).mean() < _LEAST_AREA:
        return None

    usual_map = _fit_map(colours[:, is_live])
    is_odd = (
        np.stack([_solid(_off_map(picture, usual_map) & ~_is_trace_colour(picture)) for picture in colours]) & is_live
    )
    changing_areas = (changes & (is_odd[1:] | is_odd[:-1])).mean((1, 2))
    # One change alone may be a cut from a coloured title.
    if np.count_nonzero(changing_areas > _LEAST_AREA) < min(2, len(changes)):
        return None

    # Doppler may have swayed the first fit, so fit again outside its box.
    is_tissue = is_live & ~_hull(np.logical_or.reduce(is_odd))
    tissue_map = _fit_map(colours[:, is_tissue])
    is_coloured = np.stack([_off_map(picture, tissue_map) > 0 for picture in colours]) & is_live
    is_lit = is_coloured | (is_live & (colours[..., 0] > _BRIGHT))
    cover = np.median(is_coloured.sum((1, 2)) / np.maximum(is_lit.sum((1, 2)), 1))
    return Doppler(bool(cover < _TISSUE_COVER), tissue_map)


def _largest(channels: Frames) -> Frames:
    first, second, third = cv2.split(channels)
    return cv2.max(cv2.max(first, second), third)


def _among_motion(moves: Mask) -> Mask:
    reach = max(min(moves.shape) // 6, 3)
    return moves & (cv2.blur(moves.astype(np.float32), (reach, reach)) > _AMONG_MOTION)


def _fit_map(colours: Frames) -> Frames:
    """The median Cr and Cb at each brightness, among YCrCb pixels of any shape."""
    pixels = colours.reshape(-1, 3)
    bands = pixels[:, 0] // _LEVELS_A_BAND
    medians = np.array([np.median(pixels[bands == band], axis=0) for band in np.unique(bands)])
    if not len(medians):
        return _GREY_MAP
    # Any map runs from black to white.
    padded = np.pad(medians[:, 1:], ((_SMOOTH_OVER // 2,) * 2, (0, 0)), constant_values=_NEUTRAL)
    smooth = np.median(sliding_window_view(padded, _SMOOTH_OVER, axis=0), axis=-1)
    is_stray = np.abs(medians[:, 1:] - smooth).max(1, keepdims=True) > _STRAY
    chroma = [
        np.interp(np.arange(256), medians[:, 0], channel) for channel in np.where(is_stray, smooth, medians[:, 1:]).T
    ]
    return np.stack(chroma, -1).round().astype(np.uint8)


def _off_map(colours: Frames, tissue_map: Frames, distance: int = _OFF_MAP) -> Frames:
    """1 where a YCrCb picture's colour is not that of tissue."""
    brightness, *chroma = cv2.split(colours)
    red, blue = (cv2.absdiff(chroma[index], cv2.LUT(brightness, tissue_map[:, index].copy())) for index in (0, 1))
    strength = np.abs(tissue_map.astype(int) - _NEUTRAL).max()
    return (cv2.max(red, blue) > distance + round(_BLEED * strength)).view(np.uint8)


def _is_trace_colour(colours: Frames) -> Mask:
    """Green, cyan and yellow, in which ECGs are drawn. Doppler shows them only beside its red and blue."""
    red, blue = (colours[..., channel].astype(np.int16) - _NEUTRAL for channel in (1, 2))
    is_green_or_cyan = (red < -_PALE) & (blue < _CYAN_SLOPE * -red)
    is_yellow = (blue < -_PALE) & (red < _YELLOW_SLOPE * -blue)
    return is_green_or_cyan | is_yellow


def _has_solid_colour(picture: Frames) -> bool:
    return bool(_solid(_off_map(cv2.cvtColor(picture, cv2.COLOR_RGB2YCrCb), _GREY_MAP)).any())


def _solid(mask: Frames) -> Mask:
    return cv2.morphologyEx(mask, cv2.MORPH_OPEN, _SQUARE) > 0


def _hull(mask: Mask) -> Mask:
    filled = np.zeros(mask.shape, np.uint8)
    cv2.fillConvexPoly(filled, cv2.convexHull(cv2.findNonZero(mask.view(np.uint8))), 1)
    return filled > 0
