"""Publishes a staged folder. Nothing else on the machine is read or sent."""

from pathlib import Path
from typing import Any

from huggingface_hub import CommitInfo, HfApi
from huggingface_hub.errors import HfHubHTTPError

from echokeyframe.errors import EchoKeyframeError


def upload(
    folder: Path,
    repo_id: str,
    *,
    private: bool = True,
    token: str | bool | None = None,
    repo_type: str = "model",
    **options: Any,
) -> CommitInfo:
    """A new repo is private unless `private` is False. One that exists keeps its visibility."""
    api = HfApi(token=token)
    options["commit_message"] = options.get("commit_message") or f"Upload the echokeyframe {repo_type}"
    try:
        sdk = "gradio" if repo_type == "space" else None
        repo = api.create_repo(repo_id, private=private is not False, repo_type=repo_type, space_sdk=sdk, exist_ok=True)
        if (branch := options.get("revision")) and not branch.startswith("refs/"):
            api.create_branch(repo.repo_id, branch=branch, repo_type=repo_type, exist_ok=True)
        return api.upload_folder(repo_id=repo.repo_id, folder_path=folder, repo_type=repo_type, **options)
    except HfHubHTTPError as error:
        raise EchoKeyframeError(f"{repo_id}: the Hub refused the upload. Check `hf auth login`. {error}") from None
