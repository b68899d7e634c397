"""A window's training targets as one array, which any collator and `Trainer` can batch."""

from collections.abc import Mapping

import numpy as np
from numpy.typing import ArrayLike, NDArray

LABEL_COLUMNS = ("phase", "systole", "ed_distance", "es_distance", "cycle", "mask", "heart", "heart_mask", "view")
"""The last axis of a model's `labels`. `data.targets` describes them. `view` is an index in `VIEWS`, or -1."""


def pack_labels(targets: Mapping[str, ArrayLike]) -> NDArray[np.float32]:
    """(frames, len(LABEL_COLUMNS)), from each target by name. One value, such as the view, is given to every frame."""
    return np.stack(np.broadcast_arrays(*(targets[name] for name in LABEL_COLUMNS)), -1, dtype=np.float32)
