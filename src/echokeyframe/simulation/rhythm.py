"""When each beat happens, and how the walls and valves move through it."""

from dataclasses import dataclass

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

Series = NDArray[np.float64]
RHYTHMS = {"sinus": 0.74, "fibrillation": 0.13, "ectopic": 0.09, "pause": 0.04}


def smoothstep(x: NDArray) -> NDArray:
    x = np.clip(x, 0, 1)
    return x * x * (3 - 2 * x)


@dataclass(frozen=True)
class Rhythm:
    """A run of beats, in seconds. ED is mitral closure; ES is aortic closure, when the ventricle is smallest."""

    ed_s: Series
    es_s: Series
    strength: Series
    """How far each beat contracts, 1 being a normal beat."""
    filling: Series
    """How far the ventricle has filled as each beat starts."""
    isovolumic_contraction_s: float
    isovolumic_relaxation_s: float
    early_filling_s: float
    kick_s: float
    kick_share: float
    diastasis_share: float
    ejection_skew: float
    closure_delay_s: float

    def _locate(self, times: Series) -> tuple[NDArray, Series, Series, Series]:
        """For each time: its beat, the time since ED, and the lengths of that systole and diastole."""
        beat = np.clip(np.searchsorted(self.ed_s, times, "right") - 1, 0, len(self.ed_s) - 2)
        systole = self.es_s[beat] - self.ed_s[beat]
        return beat, times - self.ed_s[beat], systole, self.ed_s[beat + 1] - self.es_s[beat]

    def _diastole(self, since_es: Series, diastole: Series) -> tuple[Series, Series, Series]:
        """Progress through early filling, the whole of filling, and the atrial kick. Fast beats fuse them."""
        pause = np.minimum(self.isovolumic_relaxation_s, 0.25 * diastole)
        filling, since = diastole - pause, since_es - pause
        kick = np.minimum(self.kick_s, 0.7 * filling)
        return since / np.minimum(self.early_filling_s, 0.9 * filling), since / filling, 1 + (since - filling) / kick

    def contraction(self, times: Series, kick_gain: float = 1.0) -> Series:
        """0 for a full ventricle and 1 at a normal ES. Some walls show more of the atrial kick than others."""
        beat, since_ed, systole, diastole = self._locate(times)
        start, peak, end = 1 - self.filling[beat], self.strength[beat], 1 - self.filling[beat + 1]
        pause = np.minimum(self.isovolumic_contraction_s, 0.15 * systole)
        progress = np.clip((since_ed - pause) / (systole - pause), 0, 1)
        ejected = 0.85 * smoothstep(progress**self.ejection_skew) + 0.15 * since_ed / systole
        early, whole, kick = self._diastole(since_ed - systole, diastole)
        kick_share = min(self.kick_share * kick_gain, 0.7)
        filled = (
            (0.94 - kick_share - self.diastasis_share) * smoothstep(np.clip(early, 0, 1) ** 0.8)
            + self.diastasis_share * np.clip(whole, 0, 1)
            + kick_share * smoothstep(kick)
            + 0.06 * np.clip((since_ed - systole) / np.minimum(0.1, diastole), 0, 1)
        )
        return np.where(since_ed < systole, start + (peak - start) * ejected, peak + (end - peak) * filled)

    def inflow_opening(self, times: Series, resting: float) -> Series:
        """The mitral and tricuspid valves: 0 shut, 1 wide open, and `resting` between the two filling waves."""
        _, since_ed, systole, diastole = self._locate(times - self.closure_delay_s)
        since_es = since_ed - systole + self.closure_delay_s
        early, whole, kick = self._diastole(since_es, diastole + self.closure_delay_s)
        early_wave = 1 - (1 - resting) * smoothstep((early - 0.35) / 0.75)
        kick_wave = min(0.45 + 1.3 * self.kick_share, 1) * smoothstep(kick / 0.45) * (self.kick_share > 0)
        closing = smoothstep((1 - kick) / 0.45) * (whole < 1)
        return smoothstep(early / 0.25) * np.maximum(early_wave, kick_wave) * closing

    def outflow_opening(self, times: Series) -> Series:
        """The aortic valve, open from the end of isovolumic contraction until ES."""
        _, since_ed, systole, _ = self._locate(times)
        opened = smoothstep((since_ed - self.isovolumic_contraction_s) / (0.12 * systole))
        return opened * smoothstep((systole - since_ed) / (0.12 * systole))

    def cycle_position(self, times: Series) -> Series:
        """The share of the current cycle that has passed."""
        _, since_ed, systole, diastole = self._locate(times)
        return since_ed / (systole + diastole)


def draw_rhythm(rng: Generator, bpm: float, duration_s: float, kind: str) -> Rhythm:
    """Beats that cover `duration_s` with room on both sides. One ED falls at time 0."""
    usual = 60 / bpm
    count = int(2 * duration_s / usual) + 12
    cycles = usual * (1 + rng.uniform(0.005, 0.04) * rng.standard_normal(count))
    odd_beat = int(rng.integers(3, 5 + int(duration_s / usual)))
    if kind == "fibrillation":
        cycles = usual * np.clip(rng.lognormal(0, rng.uniform(0.12, 0.28), count), 0.6, 1.8)
    elif kind == "ectopic":
        early = rng.uniform(0.6, 0.8)
        cycles[odd_beat :: rng.choice([2, 3, count])] *= early
        cycles[1:][cycles[:-1] < 0.83 * usual] *= 2 - early
    elif kind == "pause":
        cycles[odd_beat] *= rng.uniform(1.5, 2.3)
    before = np.roll(cycles, 1) / usual
    systole = min(0.5 - 0.0017 * min(bpm, 170), 0.54 * usual) * rng.uniform(0.78, 1.14)
    systoles = np.minimum(systole * np.minimum(before, 1.2) ** 0.3, 0.66 * cycles)
    ed_s = np.cumsum(cycles) - cycles - cycles[:3].sum()
    has_kick = kind != "fibrillation" and rng.random() > 0.05
    return Rhythm(
        ed_s=ed_s,
        es_s=ed_s + systoles,
        strength=np.clip(before, 0.6, 1.2) ** 0.35 * rng.normal(1, 0.03, count),
        filling=np.clip(before, 0.6, 1.1) ** 0.5 * rng.normal(1, 0.025, count),
        isovolumic_contraction_s=rng.uniform(0.0, 0.03) * min(usual / 0.8, 1),
        isovolumic_relaxation_s=rng.uniform(0.015, 0.085) * min(usual / 0.8, 1),
        early_filling_s=rng.uniform(0.13, 0.27),
        kick_s=rng.uniform(0.1, 0.17),
        kick_share=rng.uniform(0.08, 0.48) if has_kick else 0.0,
        diastasis_share=rng.uniform(0.02, 0.2),
        ejection_skew=rng.uniform(0.65, 1.15),
        # Readers mark the first frame in which the mitral valve is shut, so it shuts at or just before ED.
        closure_delay_s=rng.uniform(-0.03, 0.008) * min(usual / 0.8, 1),
    )
