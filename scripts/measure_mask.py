"""Burns a name into real clips, spoils them, and counts how often the mask of saved pictures lets it through."""

import argparse
import json
import sys
from collections import Counter
from pathlib import Path

import cv2
import numpy as np

from echokeyframe.errors import EchoKeyframeError
from echokeyframe.io import read_pictures
from echokeyframe.plots import find_mask

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from support import names

FRAMES, LONG_SIDE = 36, 640
LEAK_SHARE = 0.02
"""Of the name's pixels, in the worst frame. One letter is about 0.06."""


def grey_frames(path: Path) -> np.ndarray:
    pictures = [cv2.cvtColor(picture, cv2.COLOR_RGB2GRAY) for _, picture in read_pictures(path, range(FRAMES))]
    shrink = min(LONG_SIDE / max(pictures[0].shape), 1)
    return np.stack([cv2.resize(each, None, fx=shrink, fy=shrink, interpolation=cv2.INTER_AREA) for each in pictures])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("labels", type=Path, nargs="+", help="JSON Lines with each clip's path, group and frames")
    parser.add_argument("--trials", type=int, default=110)
    arguments = parser.parse_args()
    clips = [(file, json.loads(line)) for file in arguments.labels for line in file.read_text().splitlines()]
    hearts = [file.parent / clip["path"] for file, clip in clips if clip["group"] != "no_heart" and clip["frames"] > 27]

    outcomes: Counter[tuple[str, str]] = Counter()
    for trial in range(arguments.trials):
        rng, change = np.random.default_rng(1000 + trial), names.CHANGES[trial % len(names.CHANGES)]
        place, style = rng.choice(list(names.PLACES)), rng.choice(list(names.STYLES))
        height, font = rng.choice([0.022, 0.035, 0.06]), rng.choice(["DejaVu Sans", "DejaVu Serif", "DejaVu Sans Mono"])
        frames = grey_frames(hearts[rng.integers(len(hearts))])
        clip = change(names.named(frames, place, height, style, str(font), clock=rng.random() < 0.4), rng)
        try:
            mask = find_mask(clip.frames, {"crop": [0, 0, *clip.frames.shape[:0:-1]]})
        except EchoKeyframeError:
            outcomes["frozen" if change in (names.frozen, names.frozen_and_shaky) else "live", "refused"] += 1
            continue
        left, kept = names.measure(clip, mask)
        outcomes[str(place), "leaked" if left > LEAK_SHARE else "hidden"] += 1
        print(f"{trial} {change.__name__}, {place}, {style}, {height}: {left:.2f} left, {kept:.2f} kept", flush=True)
    for (kind, outcome), count in sorted(outcomes.items()):
        print(f"{kind:8}{outcome:8}{count}")


if __name__ == "__main__":
    main()
