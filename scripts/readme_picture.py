"""Draw the README's picture: real output, on a clip that is drawn from nothing."""

from pathlib import Path

import echokeyframe

cine = echokeyframe.simulate(36, view="A4C", n_frames=90, frames_per_cycle=30, bpm=72, size=256, plain=True)
result = echokeyframe.load()(cine.frames, fps=cine.fps, return_curves=True)
echokeyframe.plot_result(cine.frames, result).savefig(Path(__file__).parents[1] / "docs" / "example.png", dpi=90)
