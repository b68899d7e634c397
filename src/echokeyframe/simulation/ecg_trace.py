"""Draws an ECG with exact R times over any frames, in the many ways that scanners show one."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

import cv2
import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from echokeyframe.clip import Frames

Colour = tuple[int, int, int]
Series = NDArray[np.float64]
Display = Literal["cursor", "growing", "wiped", "scrolling"]
Signal = Literal["ecg", "flat", "noise", "breathing"]

DISPLAYS: tuple[Display, ...] = ("cursor", "growing", "wiped", "scrolling")
GREEN, CYAN, TEAL = (70, 240, 70), (130, 230, 240), (40, 170, 150)
YELLOW, ORANGE, BLUE, RED = (235, 225, 70), (250, 150, 40), (90, 140, 255), (240, 50, 60)
WHITE, GREY = (245, 245, 245), (170, 170, 170)

_QRS_SHAPES = {
    "qRs": ((-0.028, 0.008, -0.12), (0, 0.012, 1), (0.03, 0.01, -0.25)),
    "RS": ((0, 0.012, 1), (0.035, 0.013, -0.7)),
    "R": ((0, 0.015, 1),),
    "notched": ((0, 0.018, 1), (0.045, 0.018, 0.6)),
}
"""Each deflection's time from the R wave and its width, in cycles, and its height."""
_POINTS_A_PIXEL = 3
_SUBPIXEL_BITS = 4


@dataclass(frozen=True)
class TraceStyle:
    """How a trace looks. Places and lengths are shares of the picture's width or height."""

    display: Display
    signal: Signal
    colour: Colour
    thickness: int
    smooth: bool
    left: float
    right: float
    baseline: float
    amplitude: float
    """The R wave's height. Negative is inverted."""
    cycle_width: float
    """The width of one cycle. A still or growing trace is squeezed further until the clip fits."""
    qrs: str
    t_wave: float
    """The T wave's height, as a share of the R wave's. So are `noise` and `wander`."""
    noise: float
    wander: float
    cursor: Literal["bar", "tick", "gap"]
    cursor_colour: Colour
    end_marks: bool
    breathing: bool
    """Whether a respiration trace runs above the ECG."""


def random_style(rng: Generator) -> TraceStyle:
    """A style with a readable ECG."""

    def pick(*options: Any) -> Any:
        return options[rng.integers(len(options))]

    colour = pick(GREEN, GREEN, GREEN, CYAN, TEAL, TEAL, YELLOW, ORANGE, BLUE, WHITE, GREY)
    left = rng.uniform(0.02, 0.15)
    return TraceStyle(
        display=pick(*DISPLAYS),
        signal="ecg",
        colour=colour,
        thickness=pick(1, 1, 2),
        smooth=pick(False, True),
        left=left,
        right=rng.uniform(left + 0.35, 0.97),
        baseline=pick(rng.uniform(0.86, 0.93), rng.uniform(0.86, 0.93), rng.uniform(0.7, 0.86), rng.uniform(0.1, 0.15)),
        amplitude=rng.uniform(0.022, 0.07) * pick(1, 1, -1),
        cycle_width=rng.uniform(0.1, 0.26),
        qrs=pick(*_QRS_SHAPES),
        t_wave=rng.uniform(-0.3, 0.55),
        noise=rng.uniform(0, 0.03),
        wander=rng.uniform(0, 0.5) ** 2,
        cursor=pick("bar", "bar", "tick", "gap"),
        cursor_colour=pick(colour, WHITE, RED, YELLOW),
        end_marks=rng.random() < 0.3,
        breathing=rng.random() < 0.15,
    )


def draw_trace(frames: Frames, r_frames: Sequence[float], seed: int = 0, **style: Any) -> Frames:
    """Burn an ECG into a copy of some frames.

    Args:
        frames: (T, H, W) in grey or (T, H, W, 3) in RGB.
        r_frames: when the R waves come, in frames, which may be fractions. Beats outside the clip are added.
        seed: chooses the style.
        **style: fields of `TraceStyle` to fix, such as `display="scrolling"` or `signal="flat"`.

    Returns:
        (T, H, W, 3) in RGB.
    """
    rng = np.random.default_rng(seed)
    look = replace(random_style(rng), **style)
    pictures = np.repeat(frames[..., None], 3, -1) if frames.ndim == 3 else frames.copy()
    count, height, width = pictures.shape[:3]
    cycle = float(np.median(np.diff(r_frames))) if len(r_frames) > 1 else float(count)
    screen = _Screen(rng, look, count, width, cycle)

    times = np.arange(-screen.span - 1, count + screen.span + 1, 1 / (screen.speed * _POINTS_A_PIXEL))
    beats = _with_outer_beats(r_frames, cycle, count, screen.span)
    traces = [(look.baseline - look.amplitude * _signal(rng, look, times, beats, cycle), look.colour)]
    if look.breathing:
        rows = look.baseline - 0.05 + 0.025 * _breathing(rng, times, cycle)
        traces.append((rows, BLUE if look.colour == YELLOW else YELLOW))

    for index, picture in enumerate(pictures):
        for rows, colour in traces:
            for shown, columns in screen.stretches(times, index):
                _draw_line(picture, columns, height * rows[shown], colour, look)
        row_now = height * float(np.interp(index, times, traces[0][0]))
        _draw_marks(picture, look, screen, index, row_now)
    return pictures


class _Screen:
    """Where each moment is drawn."""

    def __init__(self, rng: Generator, look: TraceStyle, count: int, width: int, cycle: float) -> None:
        self.look, self.count = look, count
        self.left, self.width = look.left * width, (look.right - look.left) * width
        self.speed = look.cycle_width * width / cycle
        if look.display in ("cursor", "growing"):
            self.speed = min(self.speed, self.width / count)
        self.span = self.width / self.speed
        """The frames that fit across the trace."""
        lead = {"cursor": self.span - count, "wiped": self.span}.get(look.display, 0)
        self.start = -rng.uniform(0, max(lead, 0))
        """The time at the trace's left end."""
        has_gap = look.display == "wiped" or (look.display == "cursor" and look.cursor == "gap")
        self.gap = rng.uniform(0.008, 0.025 if look.display == "wiped" else 0.012) * width * has_gap

    def column(self, time: Any) -> Any:
        return self.left + self.speed * ((time - self.start) % self.span)

    def stretches(self, times: Series, now: int) -> list[tuple[NDArray[np.bool_], Series]]:
        """The unbroken parts of the trace in one frame: which of `times` each shows, and in which columns."""
        if self.look.display == "scrolling":
            shown = (now - self.span < times) & (times <= now)
            return [(shown, self.left + self.width - self.speed * (now - times[shown]))]
        sweep_start = now - (now - self.start) % self.span
        parts = [(sweep_start, float(now))]
        resumes = now + self.gap / self.speed
        if self.look.display == "cursor":
            parts.append((resumes, sweep_start + self.span))
        elif self.look.display == "wiped":
            parts.append((resumes - self.span, sweep_start))
        masks = [(first < times) & (times < last) for first, last in parts]
        return [(shown, self.column(times[shown])) for shown in masks]


def _with_outer_beats(r_frames: Sequence[float], cycle: float, count: int, span: float) -> Series:
    steps = cycle * np.arange(span / cycle + 2)
    before = min(r_frames[0] - cycle, -0.15 * cycle) - steps
    after = max(r_frames[-1] + cycle, count + 0.15 * cycle) + steps
    return np.concatenate([before[::-1], r_frames, after])


def _signal(rng: Generator, look: TraceStyle, times: Series, beats: Series, cycle: float) -> Series:
    """The voltage at each time, where an R wave is 1."""

    def hiss(points_a_cycle: float) -> Series:
        knots = np.arange(times[0], times[-1] + cycle, cycle / points_a_cycle)
        return np.interp(times, knots, rng.standard_normal(len(knots)))

    if look.signal == "breathing":
        return 0.6 * _breathing(rng, times, cycle)
    if look.signal == "noise":
        return 0.3 * hiss(rng.uniform(6, 70))
    voltage = look.noise * hiss(60) + look.wander * _breathing(rng, times, cycle)
    if look.signal == "flat":
        return voltage
    p_wave = (-rng.uniform(0.15, 0.22), 0.025, rng.uniform(0, 0.18))
    t_wave = (rng.uniform(0.25, 0.38), rng.uniform(0.045, 0.07), look.t_wave)
    for beat in beats:
        near = slice(*np.searchsorted(times, [beat - cycle, beat + cycle]))
        gain = rng.normal(1, 0.06)
        for delay, spread, size in (p_wave, *_QRS_SHAPES[look.qrs], t_wave):
            voltage[near] += gain * size * np.exp(-0.5 * (((times[near] - beat) / cycle - delay) / spread) ** 2)
    return voltage


def _breathing(rng: Generator, times: Series, cycle: float) -> Series:
    return np.sin(2 * np.pi * (times / (cycle * rng.uniform(2, 5)) + rng.random()))


def _draw_line(picture: Frames, columns: Series, rows: Series, colour: Colour, look: TraceStyle) -> None:
    points = np.round(np.stack([columns, rows], -1) * 2**_SUBPIXEL_BITS).astype(np.int32)
    line_type = cv2.LINE_AA if look.smooth else cv2.LINE_8
    cv2.polylines(picture, [points], False, colour, look.thickness, line_type, _SUBPIXEL_BITS)


def _draw_marks(picture: Frames, look: TraceStyle, screen: _Screen, now: int, row_now: float) -> None:
    """The cursor, and the still marks at the loop's ends."""
    height = len(picture)

    def upright(time: float, row: float, reach: float, colour: Colour, thickness: int) -> None:
        column = round(screen.column(time))
        cv2.line(
            picture, (column, round(row - reach * height)), (column, round(row + reach * height)), colour, thickness
        )

    if look.display == "cursor" and look.end_marks:
        for time in (0, screen.count - 1):
            upright(time, look.baseline * height, 0.06, GREY, 1)
    if look.display in ("cursor", "wiped") and look.cursor == "bar":
        upright(now, look.baseline * height, 0.045, look.cursor_colour, look.thickness)
    if look.display in ("cursor", "wiped") and look.cursor == "tick":
        upright(now, row_now, 0.012, look.cursor_colour, 2)
