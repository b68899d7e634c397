"""The one Accelerate loop that trains every model."""

import copy
import json
import math
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import nullcontext
from dataclasses import dataclass
from typing import Any

import torch
from accelerate import Accelerator
from accelerate.utils import broadcast, send_to_device
from torch import Tensor, nn
from torch.optim.swa_utils import AveragedModel
from torch.utils.data import DataLoader
from tqdm.auto import tqdm

from echokeyframe.data.example_set import ExampleSet
from echokeyframe.errors import EchoKeyframeError
from echokeyframe.io import usable_cores
from echokeyframe.models import KeyframeModel
from echokeyframe.models.outputs import KeyframeOutput
from echokeyframe.training.feed import Batch, Feed
from echokeyframe.training.optimizer import build_optimizer, build_schedule
from echokeyframe.training.recipe import Recipe
from echokeyframe.training.run_folder import RunFolder
from echokeyframe.training.validation import is_as_good, validate

_CALIBRATION_CLIPS = 96
_MOST_LOADER_PROCESSES = 8
_MOST_SKIPPED_IN_A_ROW = 50
"""The fp16 scaler halves its scale at each skipped step, so after this many the scale is not the cause."""


@dataclass(frozen=True)
class Task:
    """What one run of the loop learns from."""

    title: str
    train: ExampleSet
    held_out: ExampleSet
    rehearsal: ExampleSet | None = None
    keeps_last: bool = False
    """`held_out` is too small to choose a checkpoint by."""


class Loop:
    """Trains a copy of `start`, or goes on from the state in `folder`, and keeps the best model there."""

    def __init__(
        self, recipe: Recipe, start: KeyframeModel, task: Task, folder: RunFolder, identity: dict[str, Any]
    ) -> None:
        self.recipe, self.task, self.folder = recipe, task, folder
        self.accelerator = accelerator = folder.accelerator
        self.feed = Feed(recipe, task.train, task.rehearsal, accelerator.num_processes)
        self.model = copy.deepcopy(start).to(accelerator.device)
        # Accelerate wraps the model that trains. This one is validated and saved, and runs as users will run it.
        self.plain_model = copy.deepcopy(self.model).eval()

        optimizer = build_optimizer(self.model, recipe)
        schedule = build_schedule(optimizer, recipe, self.feed.steps)
        accelerator.free_memory()
        self.network, self.optimizer, self.schedule = accelerator.prepare(self.model, optimizer, schedule)
        self.mean = AveragedModel(self.model, use_buffers=True)
        if recipe.average_after < 1:
            accelerator.prepare_model(self.mean, evaluation_mode=True)  # So that it is saved with the state.
        self.progress = folder.resume(identity)
        self.meter = _Meter()
        self.skipped_in_a_row = 0

    def run(self) -> list[dict[str, Any]]:
        """Train to the last step, and return the log."""
        recipe, progress, steps = self.recipe, self.progress, self.feed.steps
        if not progress.log:
            self._validate()
            self.folder.save_state(progress)
        elif progress.step < steps:
            self.accelerator.print(f"{self.task.title}: going on from step {progress.step}.")
        validation_steps = {math.ceil(steps * (index + 1) / recipe.validations) for index in range(recipe.validations)}
        batches = self._remaining_batches()
        hidden = None if self.accelerator.is_main_process else True
        with tqdm(desc=self.task.title, total=steps, initial=progress.step, unit="step", disable=hidden) as bar:
            while progress.step < steps:
                self._take_step(batches)
                bar.update()
                if progress.step % recipe.log_every == 0 or progress.step == steps:
                    figures = self.meter.read(self.accelerator.num_processes)
                    self._record("train", figures)
                    bar.set_postfix(loss=figures.get("loss"))
                if progress.step in validation_steps:
                    self._validate()
                if progress.step in validation_steps or progress.step % recipe.save_every == 0:
                    self.folder.save_state(progress)
        return progress.log

    def _remaining_batches(self) -> Iterator[Batch]:
        accelerator, feed, workers = self.accelerator, self.feed, self.recipe.workers
        on_cpu = accelerator.device.type == "cpu"
        if workers is None:
            workers = 0 if on_cpu else min(usable_cores() // accelerator.num_processes, _MOST_LOADER_PROCESSES)
        first = self.progress.step * feed.per_step + accelerator.process_index
        numbers = range(first, feed.steps * feed.per_step, accelerator.num_processes)
        pinned = accelerator.device.type == "cuda"
        return iter(DataLoader(feed, batch_size=None, sampler=numbers, num_workers=workers, pin_memory=pinned))

    def _take_step(self, batches: Iterator[Batch]) -> None:
        accelerator, started = self.accelerator, time.perf_counter()
        # Seeding each step makes dropout the same after a resume, on every process.
        torch.manual_seed(hash((self.recipe.seed, self.progress.step, accelerator.process_index)))
        self._set_training_mode()
        statistics = [buffer.clone() for buffer in self.model.buffers()] if accelerator.scaler else []
        for _ in range(self.recipe.accumulation):
            asked = time.perf_counter()
            batch = send_to_device(next(batches), accelerator.device, non_blocking=True)
            self.meter.waiting_s += time.perf_counter() - asked
            with accelerator.accumulate(self.network):
                output = self.network(**batch)
                accelerator.backward(output.loss)
            self.meter.add(output, batch)

        # The gradients are shared by now, so every process sees the same norm and takes the same branch.
        norm = accelerator.clip_grad_norm_(self.model.parameters(), self.recipe.max_gradient_norm or math.inf)
        if torch.isfinite(norm):
            self.skipped_in_a_row = 0
        else:
            self._survive_overflow(statistics)
        # Muon's matrix products are a tenth of a step. bfloat16 has the range for them, and float16 has not.
        with accelerator.autocast() if accelerator.mixed_precision == "bf16" else nullcontext():
            self.optimizer.step()
        self.optimizer.zero_grad()
        self.schedule.step()
        self.progress.step += 1
        if self.progress.step > self.recipe.average_after * self.feed.steps:
            self.mean.update_parameters(self.model)
        self.meter.elapsed_s += time.perf_counter() - started

    def _set_training_mode(self) -> None:
        self.network.train()
        if self.progress.step >= self.recipe.freeze_norm_after * self.feed.steps:
            for module in self.model.modules():
                if isinstance(module, nn.BatchNorm1d | nn.BatchNorm2d):
                    module.eval()

    def _survive_overflow(self, statistics: list[Tensor]) -> None:
        """The fp16 scaler skips the step, but batch norm has already taken in what overflowed."""
        self.skipped_in_a_row += 1
        if not self.accelerator.scaler or self.skipped_in_a_row > _MOST_SKIPPED_IN_A_ROW:
            raise EchoKeyframeError(
                f"The loss is not finite at step {self.progress.step}. Try a lower learning_rate, in a new folder."
            )
        for buffer, before in zip(self.model.buffers(), statistics, strict=True):
            buffer.copy_(before)

    def _validate(self) -> None:
        task, progress, model = self.task, self.progress, self._refreshed_plain_model()
        figures, scores = validate(model, task.held_out, self.recipe.sampling.window, self.accelerator)
        self._record("validation", figures)
        shown = ", ".join(f"{name} {value}" for name, value in figures.items() if value is not None)
        if shown and self.accelerator.is_main_process:
            tqdm.write(f"Step {progress.step}: {shown}")
        if progress.step == 0:
            return
        top = progress.top_scores
        if top is None or task.keeps_last or is_as_good(scores, top):
            validation = {"clips": len(task.held_out), "step": progress.step} | figures
            model.config.card = (model.config.card or {}) | {"validation": validation}
            self.folder.save_model(model)
        if top is None or sum(scores) >= sum(top):
            progress.top_scores = scores

    def _refreshed_plain_model(self) -> KeyframeModel:
        model = self.plain_model
        model.load_state_dict((self.mean.module if self.mean.n_averaged else self.model).state_dict())
        # Each process has updated its own batch-norm statistics since they were last shared.
        broadcast(list(model.buffers()))
        clips = (example.prepared.frames for example in self.task.train.spread(_CALIBRATION_CLIPS))
        model.calibrate(
            torch.tensor(frames[: self.recipe.sampling.window], device=model.device) / 255 for frames in clips
        )
        return model

    def _record(self, split: str, figures: dict[str, Any]) -> None:
        step, log = self.progress.step, self.progress.log
        log.append({"step": step, "split": split} | figures)
        self.accelerator.log({f"{split}/{name}": value for name, value in figures.items() if value is not None}, step)
        self.folder.write_text("log.jsonl", "".join(json.dumps(entry) + "\n" for entry in log))


def finish_trackers(accelerator: Accelerator) -> None:
    """`end_training` would also end the process group, which later runs of this program need."""
    while accelerator.trackers:
        accelerator.trackers.pop().finish()


class _Meter:
    """Losses and speed since it was last read."""

    def __init__(self) -> None:
        self._reset()

    def _reset(self) -> None:
        self.losses: dict[str, list[float]] = defaultdict(list)
        self.frames = 0
        self.elapsed_s = self.waiting_s = 0.0

    def add(self, output: KeyframeOutput, batch: Batch) -> None:
        self.frames += math.prod(batch["pixel_values"].shape[:2])
        parts = {f"loss_{name}": part for name, part in (output.loss_parts or {}).items()}
        for name, loss in ({"loss": output["loss"]} | parts).items():
            if math.isfinite(value := loss.item()):
                self.losses[name].append(value)

    def read(self, processes: int) -> dict[str, float]:
        figures = {name: round(sum(values) / len(values), 4) for name, values in self.losses.items()}
        figures["frames_per_s"] = round(self.frames * processes / self.elapsed_s, 1)
        figures["loading_share"] = round(self.waiting_s / self.elapsed_s, 3)
        self._reset()
        return figures
