"""Publishes a model, or the demo as a Space."""

import os
import tempfile
from pathlib import Path
from typing import NamedTuple

from echokeyframe.hub import DEFAULT_MODEL
from echokeyframe.hub.locations import CARD_FILE
from echokeyframe.hub.space import stage_space
from echokeyframe.hub.upload import upload


class Publication(NamedTuple):
    repo_type: str
    sizes: dict[str, int]
    """Each file's path in the repo, and its bytes."""
    card: str
    commit_url: str | None
    """None for a dry run."""


def publish(
    repo_id: str,
    model: str | os.PathLike = DEFAULT_MODEL,
    space: str | os.PathLike | None = None,
    public: bool = False,
    source_url: str | None = None,
    dry_run: bool = False,
) -> Publication:
    """What `echokeyframe push` does.

    Args:
        repo_id: as owner/name.
        model: a bundled model's name, or a saved folder.
        space: the project's `space` folder, to publish the demo and not a model.
        public: make a new repo public. One that exists keeps its visibility.
        source_url: the git address of echokeyframe, for the card's install command.
        dry_run: send nothing.

    Returns:
        What was sent, or would be.

    Raises:
        EchoKeyframeError: the model does not load, or the Hub cannot be reached or refuses.
    """
    with tempfile.TemporaryDirectory() as name:
        staging, repo_type = Path(name), "space" if space else "model"
        if space:
            stage_space(Path(space), staging)
        else:
            from echokeyframe.models import load_model  # A Space needs no torch.

            load_model(model).stage_for_hub(staging, repo_id, source_url)
        commit = None if dry_run else upload(staging, repo_id, private=not public, repo_type=repo_type)
        files = sorted(filter(Path.is_file, staging.rglob("*")))
        return Publication(
            repo_type,
            sizes={file.relative_to(staging).as_posix(): file.stat().st_size for file in files},
            card=(staging / CARD_FILE).read_text(encoding="utf-8"),
            commit_url=commit and commit.commit_url,
        )
