"""Publishes a staged folder. Nothing else on the machine is read or sent.

transformers' own `push_to_hub` is not used: it makes a public repo, does so before it knows that the model can be
saved, and replaces the card with a blank one.
"""

import tempfile
from collections.abc import Sequence
from http import HTTPStatus
from pathlib import Path
from typing import Any

import yaml
from huggingface_hub import CommitInfo, HfApi, ModelCard
from huggingface_hub.errors import EntryNotFoundError, HfHubHTTPError, RepositoryNotFoundError, RevisionNotFoundError
from huggingface_hub.utils import httpx

from echokeyframe.errors import EchoKeyframeError
from echokeyframe.hub.card_edits import read_saved_card, with_edits
from echokeyframe.hub.locations import CARD_FILE, CONFIG_FILE, GRAPH_FILE, SHARD_INDEX_FILE, WEIGHTS_FILE

_PAYMENT_NEEDED = {
    "space": "a Gradio Space on the Hub's CPUs needs a paid account. `echokeyframe demo` runs the same page for free.",
    "model": "the account has used up its storage. Free some, pay for more, or publish with --public.",
}


def upload(
    folder: Path,
    repo_id: str,
    *,
    private: bool | None = True,
    token: str | bool | None = None,
    repo_type: str = "model",
    tags: Sequence[str] | None = None,
    **options: Any,
) -> CommitInfo:
    """Commit a folder to a repo, which is made if it is new.

    Args:
        folder: a saved model or a staged Space.
        repo_id: as owner/name.
        private: a new repo is private unless this is False. One that exists keeps its visibility.
        token: by default, that of `hf auth login`.
        repo_type: `model` or `space`.
        tags: added to a model's card.
        options: `commit_message`, `commit_description`, `revision` and `create_pr`.

    Raises:
        EchoKeyframeError: the Hub cannot be reached, or refuses the repo, the card or the files.
    """
    api, revision = HfApi(token=token), options.get("revision")
    options["commit_message"] = options.get("commit_message") or f"Upload the echokeyframe {repo_type}"
    try:
        _check_card(folder, repo_type)
        sdk = "gradio" if repo_type == "space" else None
        repo = api.create_repo(repo_id, private=private is not False, repo_type=repo_type, space_sdk=sdk, exist_ok=True)
        if revision and not revision.startswith("refs/"):
            api.create_branch(repo.repo_id, branch=revision, repo_type=repo_type, exist_ok=True)
        if repo_type == "model":
            _update_card(api, folder, repo.repo_id, revision, tags or ())
            options["delete_patterns"] = _outdated_files(api, folder, repo.repo_id, revision) or None
        return api.upload_folder(repo_id=repo.repo_id, folder_path=folder, repo_type=repo_type, **options)
    except HfHubHTTPError as error:
        if error.response.status_code == HTTPStatus.PAYMENT_REQUIRED:
            raise EchoKeyframeError(f"{repo_id}: the Hub answered 402: {_PAYMENT_NEEDED[repo_type]}") from None
        raise EchoKeyframeError(f"{repo_id}: the Hub refused the upload. Check `hf auth login`. {error}") from None
    except (httpx.TransportError, ConnectionError) as error:
        raise EchoKeyframeError(f"{repo_id}: the Hub cannot be reached. {error}") from None
    except ValueError as error:
        raise EchoKeyframeError(f"{repo_id}: {error}") from None


def _check_card(folder: Path, repo_type: str) -> None:
    """Before the repo is made, so that a refusal leaves no empty one."""
    try:
        ModelCard.load(folder / CARD_FILE).validate(repo_type)
    except (ValueError, yaml.YAMLError) as error:
        raise ValueError(f"the Hub rejects the card's metadata. {error}") from None


def _update_card(api: HfApi, folder: Path, repo_id: str, revision: str | None, tags: Sequence[str]) -> None:
    """Keep what was written in the card on the Hub, unless the card that is sent has edits of its own."""
    staged = read_saved_card(folder)
    if staged is None:
        return
    card = staged.found
    if not staged.is_edited:
        with tempfile.TemporaryDirectory() as published:
            try:
                for name in (CONFIG_FILE, CARD_FILE):
                    api.hf_hub_download(repo_id, name, revision=revision, local_dir=published)
            except (EntryNotFoundError, RevisionNotFoundError, RepositoryNotFoundError):
                pass  # Nothing has been pushed yet.
            else:
                saved = read_saved_card(Path(published))
                card = with_edits(card, saved) if saved and saved.is_edited else card
    card.data["tags"] = list(dict.fromkeys([*(card.data.get("tags") or ()), *tags]))
    card.save(folder / CARD_FILE)


def _outdated_files(api: HfApi, folder: Path, repo_id: str, revision: str | None) -> list[str]:
    """Weights in another layout, left by an earlier push, would be loaded in place of these."""
    absent = (name for name in (WEIGHTS_FILE, SHARD_INDEX_FILE, GRAPH_FILE) if not (folder / name).exists())
    return [name for name in absent if api.file_exists(repo_id, name, revision=revision)]
