"""What the families' losses share."""

from collections.abc import Mapping

from torch import Tensor

from echokeyframe.errors import EchoKeyframeError
from echokeyframe.labels import LABEL_COLUMNS

Labels = Mapping[str, Tensor]
"""A batch of targets by name, each (batch, frames), but for `view`, which is one index for each window."""


def named_labels(labels: Tensor | Labels) -> Labels:
    """The columns of a (batch, frames, len(LABEL_COLUMNS)) tensor."""
    if isinstance(labels, Mapping):
        return labels
    if labels.ndim != 3 or labels.shape[2] != len(LABEL_COLUMNS):
        raise EchoKeyframeError(
            f"labels must be (batch, frames, {len(LABEL_COLUMNS)}), as pack_labels gives, not {tuple(labels.shape)}."
        )
    named = dict(zip(LABEL_COLUMNS, labels.unbind(-1), strict=True))
    return named | {"view": named["view"][:, 0].long()}


def masked_mean(values: Tensor, mask: Tensor) -> Tensor:
    return (values * mask).sum() / mask.sum().clamp_min(1)
