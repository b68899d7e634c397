"""Fetches a model's files from the Hub, and none of its code."""

from contextlib import suppress
from pathlib import Path
from typing import Any

from huggingface_hub import hf_hub_download
from huggingface_hub.errors import EntryNotFoundError

from echokeyframe.hub.locations import CONFIG_FILE, GRAPH_FILE, SHARD_INDEX_FILE, WEIGHTS_FILE, weight_files


def download_model(repo_id: str, **hub_options: Any) -> Path:
    """The folder in the Hub's cache that holds one commit's config, weights and graph."""
    folder = Path(hf_hub_download(repo_id, CONFIG_FILE, **hub_options)).parent
    # The folder is named after the commit. Asking for that keeps a push from landing between two of the files.
    hub_options["revision"] = folder.name
    try:
        hf_hub_download(repo_id, WEIGHTS_FILE, **hub_options)
    except EntryNotFoundError:
        hf_hub_download(repo_id, SHARD_INDEX_FILE, **hub_options)
        for shard in weight_files(folder):
            hf_hub_download(repo_id, shard.name, **hub_options)
    with suppress(EntryNotFoundError):
        hf_hub_download(repo_id, GRAPH_FILE, **hub_options)
    return folder
