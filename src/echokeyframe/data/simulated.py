"""The simulator as a data set. A row holds only the arguments that make its cine."""

import json
from collections.abc import Mapping

import numpy as np
from pydantic import BaseModel

from echokeyframe.beats import SYSTOLE_SHARE
from echokeyframe.data.schema import SPLITS, Rows
from echokeyframe.simulation import NO_HEART, VIEW_SHARES
from echokeyframe.simulation.noise import log_uniform, pick

SHORT_LOOP = 22
"""In frames. Little but a gated heart is stored so briefly."""


class Simulation(BaseModel, extra="forbid"):
    seed: int = 0
    stills: str | None = None
    views: dict[str, float] = VIEW_SHARES
    """Each view's share of the clips."""
    size: int = 112
    frames: tuple[int, int] = (6, 88)
    frames_per_cycle: tuple[float, float] = (4.2, 72)
    systole_only: float = 0.13
    """The share of clips that run from one ED to its ES, where that leaves them enough frames."""
    plain: bool = False


def simulated_rows(counts: Mapping[str, int], settings: Simulation) -> Rows:
    """`counts` gives the number of clips in each split."""
    rows = Rows()
    for split, count in counts.items():
        for index in range(count):
            rng = np.random.default_rng([settings.seed, index, SPLITS.index(split)])
            cycle = log_uniform(rng, *settings.frames_per_cycle)
            systole_frames = round(SYSTOLE_SHARE * cycle) + 1
            is_systole = rng.random() < settings.systole_only and systole_frames >= settings.frames[0]
            view = pick(rng, settings.views)
            length = systole_frames if is_systole else _clip_length(rng, cycle, *settings.frames)
            if view == NO_HEART and length < SHORT_LOOP:
                # A second draw leaves a few other scans, which keep the length from giving the answer away.
                view = pick(rng, settings.views)
            arguments = {
                "seed": int(rng.integers(2**62)),
                "view": view,
                "frames_per_cycle": cycle,
                "n_frames": length,
                "systole_only": is_systole,
                "size": settings.size,
                "stills": settings.stills,
                "split": split,
                "plain": settings.plain,
            }
            rows.add(
                simulation=json.dumps(arguments),
                view=arguments["view"],
                patient=f"{split}-{index}",
                split=split,
                complete=True,
            )
    return rows


def _clip_length(rng: np.random.Generator, cycle: float, shortest: int, longest: int) -> int:
    """Half a beat, one or two whole beats as gated loops have, or any stretch."""
    luck = rng.random()
    if luck < 0.3:
        length = cycle * rng.choice([0.43, 1, 2], p=[0.12, 0.6, 0.28]) + rng.uniform(0, 1.2)
    elif luck < 0.9:
        length = cycle * rng.uniform(0.7, 1.3 + 30 / cycle + 8 / cycle**0.8)
    else:
        length = rng.uniform(shortest, longest)
    if length < shortest:
        length = rng.uniform(shortest, 4 * shortest)
    return min(round(length), longest)
