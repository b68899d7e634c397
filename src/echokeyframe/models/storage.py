"""Loading, saving and publishing a model."""

import copy
import hashlib
import json
import os
import tempfile
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
from huggingface_hub import CommitInfo, ModelCard
from safetensors import SafetensorError
from safetensors.torch import load_file
from torch import Tensor
from transformers import AutoConfig, PreTrainedModel
from transformers.utils import logging

from echokeyframe.checkpoint import find_checkpoint
from echokeyframe.errors import EchoKeyframeError
from echokeyframe.hub import BUNDLED, CardFacts, model_path, weight_files
from echokeyframe.hub.card_edits import updated_readme
from echokeyframe.hub.cards import UNKNOWN_LOCATION, render_card
from echokeyframe.hub.facts import facts_for_weights
from echokeyframe.hub.locations import CARD_FILE, GRAPH_FILE, PROCESSOR_FILE, SHARD_INDEX_FILE, WEIGHTS_FILE
from echokeyframe.hub.upload import upload
from echokeyframe.models.configuration import KeyframeConfig
from echokeyframe.runtime import OnnxNetwork, network_config, open_graph

_LOADER_MODULE = "modeling_echokeyframe"
_PROCESSOR_CLASS = "EchoKeyframeProcessor"
_HUB_OPTIONS = ("private", "token", "commit_message", "commit_description", "revision", "create_pr", "tags")
LOCATING_OPTIONS = ("cache_dir", "local_files_only", "revision", "subfolder", "token")


class StoredModel(PreTrainedModel):
    """A model whose folder also holds a card that stays true, a processor, and an ONNX graph."""

    config: KeyframeConfig
    _facts_as_loaded: CardFacts | None = None
    _opened_graph: tuple[object, OnnxNetwork | None] | None = None

    @classmethod
    def register_for_auto_class(cls, auto_class: str = "AutoModel") -> None:
        """Do nothing, as in `KeyframeConfig`."""

    @classmethod
    def from_pretrained(cls, pretrained_model_name_or_path: Any, *args: Any, **kwargs: Any) -> Any:
        """As in transformers. Layers that the call adds or resizes start fresh.

        Raises:
            EchoKeyframeError: the file lacks weights that its own config calls for, and `ignore_mismatched_sizes` is
                not set. Such a model would answer, and be wrong.
        """
        wants_report = kwargs.pop("output_loading_info", False)
        # Half-precision files only save space. The networks run in float32 unless asked otherwise.
        if (kwargs.get("dtype") or kwargs.get("torch_dtype")) in (None, "auto"):
            kwargs["dtype"] = torch.float32
        loaded: Any = super().from_pretrained(pretrained_model_name_or_path, *args, output_loading_info=True, **kwargs)
        model, report = loaded
        if report["missing_keys"] and not kwargs.get("ignore_mismatched_sizes"):
            cls._refuse_incomplete(pretrained_model_name_or_path, report["missing_keys"], kwargs)
        if facts := model.config.card:
            model._facts_as_loaded = copy.deepcopy(facts)
            if "weights" not in facts:
                is_as_saved = not (report["missing_keys"] or report["mismatched_keys"])
                facts["weights"] = _digest(model.state_dict()) if is_as_saved else "unknown"
        return (model, report) if wants_report else model

    @classmethod
    def _refuse_incomplete(cls, name: Any, missing: set[str], options: Mapping[str, Any]) -> None:
        locating = {key: options[key] for key in LOCATING_OPTIONS if key in options}
        with torch.device("meta"):
            as_saved = cls(cls.config_class.from_pretrained(name, **locating))  # type: ignore[union-attr]
        if lacking := sorted(missing & as_saved.state_dict().keys()):
            raise EchoKeyframeError(
                f"{name}: the checkpoint lacks {len(lacking)} of the model's weights, such as {lacking[0]}."
            )

    def vouch_for_card(self) -> None:
        """Declare that the figures in `config.card` were measured on the present weights."""
        self.config.card = (self.config.card or CardFacts()) | CardFacts(weights=_digest(self.state_dict()))

    def card(self, location: str = UNKNOWN_LOCATION, source_url: str | None = None) -> ModelCard:
        """A fresh card for the present weights. `location` is what its snippet loads."""
        return render_card(self.config.model_type, self._true_facts(self.state_dict()), location, source_url)

    def save_pretrained(  # type: ignore[override]
        self,
        save_directory: str | os.PathLike,
        is_main_process: bool = True,
        state_dict: dict[str, Tensor] | None = None,
        push_to_hub: bool = False,
        **kwargs: Any,
    ) -> None:
        """As in transformers, and also write the card, the processor, and the graph if it needs no tracing.

        The card loses figures that were measured on other weights, and keeps what a person wrote in it, here or in
        the folder that the model was loaded from.
        """
        repo_id = kwargs.pop("repo_id", Path(save_directory).name)
        hub_options = {key: kwargs.pop(key) for key in _HUB_OPTIONS if key in kwargs}
        if not self.should_save_on_this_rank(is_main_process):
            return
        self._save(Path(save_directory), state_dict=state_dict, **kwargs)
        if "variant" not in kwargs:
            self._write_graph(Path(save_directory), may_trace=False)
        if push_to_hub:
            self.push_to_hub(repo_id, max_shard_size=kwargs.get("max_shard_size"), **hub_options)

    def export_onnx(self, save_directory: str | os.PathLike, reuse: bool = True) -> Path:
        """Save the model with an ONNX graph, which the command runs on a CPU.

        Args:
            save_directory: as for `save_pretrained`.
            reuse: take the graph of the same network from this folder, the one that it was loaded from, or a bundled
                model. Otherwise, or if there is none, the network is traced, which takes up to a minute.

        Returns:
            The graph's file. It reads its weights from the safetensors file beside it.

        Raises:
            EchoKeyframeError: the model is not in float32, or cannot be exported.
        """
        if self.dtype != torch.float32:
            raise EchoKeyframeError(f"Only a float32 model has an ONNX graph, and this one is {self.dtype}.")
        self._save(Path(save_directory))
        self._write_graph(Path(save_directory), may_trace=True, reuse=reuse)
        return Path(save_directory, GRAPH_FILE)

    def stage_for_hub(
        self, folder: Path, repo_id: str, source_url: str | None = None, max_shard_size: int | str | None = None
    ) -> None:
        """Write exactly what `push_to_hub` sends."""
        sharding: dict[str, Any] = {"max_shard_size": max_shard_size} if max_shard_size else {}
        self._save(folder, repo_id, source_url, **sharding)
        try:
            self._write_graph(folder, may_trace=True)
        except EchoKeyframeError as error:
            warnings.warn(f"{error} It is published with no graph, so the command will use torch.", stacklevel=2)

    def push_to_hub(
        self,
        repo_id: str,
        source_url: str | None = None,
        *,
        max_shard_size: int | str | None = None,
        tags: Sequence[str] | None = None,
        **options: Any,
    ) -> CommitInfo:
        """Upload the weights, config, processor, graph and card.

        Args:
            repo_id: as owner/name. A new repo is private unless `private=False`.
            source_url: the git address of echokeyframe, for the card's install command.
            max_shard_size: as in transformers.
            tags: added to the card.
            options: `private`, `token`, `commit_message`, `commit_description`, `revision` and `create_pr`.

        Raises:
            EchoKeyframeError: the Hub cannot be reached, or refuses.
            TypeError: there is no such option.
        """
        if unknown := sorted(options.keys() - _HUB_OPTIONS):
            raise TypeError(f"Unknown option '{unknown[0]}'. The options are {', '.join(_HUB_OPTIONS)}.")
        tags = [*(self.model_tags or ()), *([tags] if isinstance(tags, str) else tags or ())]
        with tempfile.TemporaryDirectory() as staging:
            self.stage_for_hub(Path(staging), repo_id, source_url, max_shard_size)
            return upload(Path(staging), repo_id, tags=tags, **options)

    def saved_graph(self) -> OnnxNetwork | None:
        """The graph in the folder that this model came from, if it still computes just what this model does."""
        if self.device.type != "cpu" or self.dtype != torch.float32 or self._source_folder is None:
            return None
        state = (_digest(self.state_dict()), network_config(self.config.to_diff_dict()))
        if self._opened_graph is None or self._opened_graph[0] != state:
            self._opened_graph = (state, _open_graph_of(self._source_folder, *state))
        return self._opened_graph[1]

    def _true_facts(self, weights: Mapping[str, Tensor]) -> CardFacts:
        return facts_for_weights(self.config.card or CardFacts(), _digest(weights), self._facts_as_loaded)

    @property
    def _source_folder(self) -> Path | None:
        return Path(self.name_or_path) if self.name_or_path and Path(self.name_or_path).is_dir() else None

    def _save(
        self,
        folder: Path,
        location: str = UNKNOWN_LOCATION,
        source_url: str | None = None,
        state_dict: dict[str, Tensor] | None = None,
        **options: Any,
    ) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self.config.card = self._true_facts(state_dict or self.state_dict())
        fresh = render_card(self.config.model_type, self.config.card, location, source_url)
        readme = updated_readme(fresh, folder if (folder / CARD_FILE).exists() else self._source_folder)

        self._write_loader(folder)
        (folder / SHARD_INDEX_FILE).unlink(missing_ok=True)
        with no_progress_bars():
            super().save_pretrained(folder, state_dict=state_dict, **options)
        if (folder / SHARD_INDEX_FILE).exists():
            # transformers leaves an earlier, whole file in place, and would load it rather than the shards.
            (folder / WEIGHTS_FILE).unlink(missing_ok=True)
        (folder / CARD_FILE).write_bytes(readme)

    def _write_loader(self, folder: Path) -> None:
        """The one-line module that lets `trust_remote_code=True` find the installed package."""
        classes = {"AutoConfig": type(self.config).__name__, "AutoModel": type(self).__name__}
        self.config.auto_map = {auto: f"{_LOADER_MODULE}.{name}" for auto, name in classes.items()}
        imports = ", ".join(sorted([*classes.values(), _PROCESSOR_CLASS]))
        (folder / f"{_LOADER_MODULE}.py").write_text(f"from echokeyframe import {imports}  # noqa: F401\n")
        # The processor reads its settings from config.json, so that the two can never disagree.
        auto_map = {"AutoProcessor": f"{_LOADER_MODULE}.{_PROCESSOR_CLASS}"}
        processor = {"auto_map": auto_map, "processor_class": _PROCESSOR_CLASS}
        (folder / PROCESSOR_FILE).write_text(json.dumps(processor, indent=2) + "\n")

    def _write_graph(self, folder: Path, may_trace: bool, reuse: bool = True) -> None:
        from echokeyframe.models.graphs import write_graph  # onnx is slow to import.

        bundled = [Path(model_path(name)) for name in BUNDLED]
        reusable = [place / GRAPH_FILE for place in (folder, self._source_folder, *bundled) if place and reuse]
        if self.dtype == torch.float32:
            checkpoint = find_checkpoint(folder.absolute())
            # A copy from the files is on the CPU and in eval mode, whatever this model is doing.
            with torch.random.fork_rng(devices=[]), no_progress_bars():
                saved = type(self).from_pretrained(checkpoint.folder)
            if write_graph(saved, checkpoint, reusable, may_trace):
                return
        (folder / GRAPH_FILE).unlink(missing_ok=True)


@contextmanager
def no_progress_bars() -> Iterator[None]:
    """A few megabytes need none."""
    were_shown = logging.is_progress_bar_enabled()
    logging.disable_progress_bar()
    try:
        yield
    finally:
        if were_shown:
            logging.enable_progress_bar()


def _open_graph_of(folder: Path, digest: str, config: Mapping[str, Any]) -> OnnxNetwork | None:
    try:
        checkpoint = find_checkpoint(folder.absolute())
        weights = {name: value for file in weight_files(folder) for name, value in load_file(file).items()}
    except (EchoKeyframeError, SafetensorError):
        return None
    saved = AutoConfig.for_model(**checkpoint.config).to_diff_dict()
    is_same = _digest(weights) == digest and network_config(saved) == config
    return open_graph(checkpoint, threads=None) if is_same else None


def _digest(weights: Mapping[str, Tensor]) -> str:
    digest = hashlib.sha256()
    for name in sorted(weights):
        digest.update(weights[name].detach().to("cpu", torch.float32).numpy().tobytes())
    return digest.hexdigest()[:16]
