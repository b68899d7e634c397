"""A whole run, from its recipe to the model in its folder."""

import os
import zlib
from datetime import timedelta
from pathlib import Path
from typing import Any

import torch
from accelerate import Accelerator, InitProcessGroupKwargs
from accelerate.utils import gather_object

from echokeyframe.data.labelling import describe_overruns
from echokeyframe.data.sources import describe_skipped
from echokeyframe.errors import EchoKeyframeError
from echokeyframe.models import KeyframeModel
from echokeyframe.training.fine_tuning import FineTuning
from echokeyframe.training.loop import Loop, Task, finish_trackers
from echokeyframe.training.recipe import Recipe
from echokeyframe.training.run_folder import RunFolder
from echokeyframe.training.setup import RunData, build_data, build_model, planned_card

_LONGEST_WAIT = timedelta(days=2)
"""The other processes wait while one prepares the clips, which takes hours for a large archive."""


def train(recipe: Recipe, output: str | os.PathLike) -> list[dict[str, Any]]:
    """Train, or go on from where a run in `output` stopped, and keep the best model there.

    Args:
        recipe: from `load_recipe`. With `start_from`, the run is judged against that model.
        output: the run's folder.

    Returns:
        The log's entries. After fine-tuning, the last one is the verdict.

    Raises:
        EchoKeyframeError: the data cannot be used, the folder holds another run, or the loss is not finite.
    """
    accelerator = _accelerator(recipe, Path(output))
    folder = RunFolder(Path(output), accelerator)
    start = build_model(recipe)
    with folder.claim():
        log = _train_in(folder, recipe, start)
    accelerator.wait_for_everyone()
    return log


def _train_in(folder: RunFolder, recipe: Recipe, start: KeyframeModel) -> list[dict[str, Any]]:
    accelerator = folder.accelerator
    with accelerator.local_main_process_first():
        data = build_data(recipe, start, Path(recipe.cache or folder.path / "cache"))
    accelerator.print(_describe(data, accelerator))
    identity = _identity(recipe, start, data, accelerator)

    accelerator.init_trackers("echokeyframe")
    if recipe.is_fine_tuning:
        log = FineTuning(recipe, start, data, folder, identity).run()
    else:
        start.config.card = planned_card(recipe, start)
        log = Loop(recipe, start, Task("Training", data.train, data.held_out), folder, identity).run()
    finish_trackers(accelerator)
    if recipe.onnx:
        folder.add_graph()
    return log


def _accelerator(recipe: Recipe, output: Path) -> Accelerator:
    accelerator = Accelerator(
        mixed_precision=_precision(recipe),
        gradient_accumulation_steps=recipe.accumulation,
        step_scheduler_with_optimizer=False,
        log_with=list(recipe.log_with) or None,
        project_dir=output,
        kwargs_handlers=[InitProcessGroupKwargs(timeout=_LONGEST_WAIT)],
    )
    if len(accelerator.log_with) < len(recipe.log_with):
        raise EchoKeyframeError(f"log_with names a tracker that is not installed: {', '.join(recipe.log_with)}.")
    return accelerator


def _precision(recipe: Recipe) -> str:
    if recipe.mixed_precision != "auto":
        return recipe.mixed_precision
    if not torch.cuda.is_available():
        return "no"
    return "bf16" if torch.cuda.is_bf16_supported(including_emulation=False) else "fp16"


def _describe(data: RunData, accelerator: Accelerator) -> str:
    overruns = sum(member.labelling.overran for member in data.train.members + data.held_out.members)
    sentences = (
        f"{len(data.train)} training and {len(data.held_out)} validation clips, "
        f"{accelerator.num_processes} process(es) on {accelerator.device.type}.",
        describe_skipped(data.skipped),
        describe_overruns(overruns),
    )
    return " ".join(filter(None, sentences))


def _identity(recipe: Recipe, start: KeyframeModel, data: RunData, accelerator: Accelerator) -> dict[str, Any]:
    """All that shapes the weights. The keys are words for the message that refuses another run's folder."""
    if len(set(gather_object([data.checksum]))) > 1:
        raise EchoKeyframeError("The machines of this run hold different clips or labels. Give each the same copy.")
    return recipe.outcome_settings | {
        "clips or labels": data.checksum,
        "starting weights": _weights_checksum(start) if recipe.start_from else None,
        "number of processes": accelerator.num_processes,
    }


def _weights_checksum(model: KeyframeModel) -> int:
    return zlib.crc32(b"".join(weight.numpy().tobytes() for weight in model.state_dict().values()))
