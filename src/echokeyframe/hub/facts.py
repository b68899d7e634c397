"""What a checkpoint's config says about it, under the key `card`."""

from typing import Any, NotRequired, TypedDict, cast

CAMUS_LICENSE = "cc-by-nc-sa-4.0"
FIGURE_KEYS = ("evaluations", "figures", "validation", "verdict")
_CLAIM_KEYS = ("summary", "limits", "command")
_CHANGED_SINCE = "The weights were then changed, with data that was not recorded."


class Evaluation(TypedDict):
    """The figures on one data set."""

    dataset: str
    method: str
    metrics: dict[str, float | None]
    """These also go into the card's `model-index`."""
    tables: NotRequired[list[list[list[Any]]]]
    """Each is a header row and then its rows. Without them, `metrics` is shown as a table."""


class CardFacts(TypedDict, total=False):
    summary: str
    license: str | None
    data: list[str]
    command: str
    limits: list[str]
    evaluations: list[Evaluation]
    figures: str
    """Figures as free Markdown."""
    validation: dict[str, Any]
    """The figures on the validation split of the training data."""
    verdict: str
    """How a fine-tuned model compares with the one that it started from."""
    weights: str
    """The digest of the weights that these facts are about."""


def facts_for_weights(facts: CardFacts, digest: str, as_loaded: CardFacts | None) -> CardFacts:
    """The facts that hold for the weights with this digest.

    Args:
        facts: a config's own. If they name no weights, they are taken to be about these.
        digest: of the present weights.
        as_loaded: the facts that came with the model. What the user has written since is kept.
    """
    kept: dict[str, Any] = dict(facts)
    if kept.get("weights", digest) != digest:
        loaded: dict[str, Any] = dict(as_loaded or {})
        outdated = [*FIGURE_KEYS, *(key for key in _CLAIM_KEYS if kept.get(key) == loaded.get(key))]
        kept = {key: value for key, value in kept.items() if key not in outdated}
        if (data := kept.get("data")) and data == loaded.get("data") and data[-1] != _CHANGED_SINCE:
            kept["data"] = [*data, _CHANGED_SINCE]
    return cast(CardFacts, kept | {"weights": digest})
