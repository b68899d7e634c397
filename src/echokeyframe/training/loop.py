"""The one Accelerate loop that trains every model."""

import math
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import nullcontext
from pathlib import Path
from typing import Any

import torch
from accelerate import Accelerator
from accelerate.utils import send_to_device
from torch import nn
from torch.utils.data import DataLoader
from tqdm.auto import tqdm

from echokeyframe.data.batches import Batches
from echokeyframe.data.sources import describe_skipped
from echokeyframe.errors import EchoKeyframeError
from echokeyframe.io import usable_cores
from echokeyframe.training.optimizer import build_optimizer, learning_rate
from echokeyframe.training.recipe import Recipe
from echokeyframe.training.run_folder import RunFolder
from echokeyframe.training.setup import build_data, build_model
from echokeyframe.training.validation import merit, validate


def train(recipe: Recipe, output: str | Path) -> list[dict[str, Any]]:
    """Train, or go on from where a run in `output` stopped, and keep the best model there. Returns the log."""
    return _Run(recipe, Path(output)).finish()


class _Run:
    def __init__(self, recipe: Recipe, output: Path) -> None:
        self.recipe, self.folder = recipe, RunFolder(output)
        self.accelerator = accelerator = Accelerator(
            mixed_precision=_precision(recipe), log_with=list(recipe.log_with) or None, project_dir=output
        )
        if len(accelerator.log_with) < len(recipe.log_with):
            raise EchoKeyframeError(f"log_with names a tracker that is not installed: {', '.join(recipe.log_with)}.")
        self.model = build_model(recipe).to(accelerator.device)
        with accelerator.local_main_process_first():
            self.examples, self.held_out, skipped = build_data(
                recipe, self.model, Path(recipe.cache or output / "cache")
            )
        self.batches = Batches(self.examples, recipe.batch_size, recipe.sampling, recipe.augmentation, recipe.seed)
        self.per_step = recipe.accumulation * accelerator.num_processes
        self.steps = (
            math.ceil(recipe.epochs * self.batches.per_epoch / self.per_step) if recipe.epochs else recipe.steps
        )
        accelerator.print(
            f"{len(self.examples)} training and {len(self.held_out)} validation clips, {self.steps} steps, "
            f"{accelerator.num_processes} process(es) on {accelerator.device.type}. {describe_skipped(skipped)}"
        )
        self.identity = recipe.outcome_settings | {
            "clip count": len(self.examples),
            "process count": accelerator.num_processes,
        }
        self.network, self.optimizer = accelerator.prepare(self.model, build_optimizer(self.model, recipe))
        self.step, self.best = 0, (-math.inf, -math.inf)
        self.log: list[dict[str, Any]] = []
        self.totals: dict[str, float] = defaultdict(float)
        if state := self.folder.load_state(self.identity):
            self._restore(state)

    def finish(self) -> list[dict[str, Any]]:
        recipe = self.recipe
        self.accelerator.init_trackers("echokeyframe")
        if not self.log:
            self._save()
            self._validate()
        batches = self._remaining_batches()
        validation_steps = {
            math.ceil(self.steps * (index + 1) / recipe.validations) for index in range(recipe.validations)
        }
        hidden = None if self.accelerator.is_main_process else True
        with tqdm(desc="Training", total=self.steps, initial=self.step, unit="step", disable=hidden) as bar:
            while self.step < self.steps:
                self._take_step(batches)
                bar.update()
                if self.step % recipe.log_every == 0 or self.step == self.steps:
                    bar.set_postfix(loss=self._log_training()["loss"])
                if self.step in validation_steps:
                    self._validate()
                if self.step in validation_steps or self.step % recipe.save_every == 0:
                    self._save()
        self.accelerator.wait_for_everyone()
        self.accelerator.end_training()
        return self.log

    def _remaining_batches(self) -> Iterator[Any]:
        accelerator, workers = self.accelerator, self.recipe.workers
        if workers is None:
            workers = 0 if accelerator.device.type == "cpu" else min(usable_cores() // accelerator.num_processes, 8)
        numbers = range(
            self.step * self.per_step + accelerator.process_index, self.steps * self.per_step, accelerator.num_processes
        )
        return iter(
            DataLoader(
                self.batches, None, sampler=numbers, num_workers=workers, pin_memory=accelerator.device.type == "cuda"
            )
        )

    def _take_step(self, batches: Iterator[Any]) -> None:
        recipe, accelerator, started = self.recipe, self.accelerator, time.perf_counter()
        # Seeding each step leaves no random state to save.
        torch.manual_seed(hash((recipe.seed, self.step, accelerator.process_index)))
        self.network.train()
        if self.step >= recipe.freeze_norm_after * self.steps:
            for module in self.model.modules():
                if isinstance(module, nn.BatchNorm1d | nn.BatchNorm2d):
                    module.eval()
        for group in self.optimizer.param_groups:
            group["lr"] = learning_rate(recipe, self.step, self.steps)
        for remaining in reversed(range(recipe.accumulation)):
            asked = time.perf_counter()
            pixels, labels = send_to_device(next(batches), accelerator.device, non_blocking=True)
            waited = time.perf_counter() - asked
            with accelerator.no_sync(self.network) if remaining else nullcontext():
                output = self.network(pixels, labels)
                accelerator.backward(output.loss / recipe.accumulation)
            losses = {"loss": output.loss} | {f"loss_{name}": part for name, part in output.loss_parts.items()}
            counts = {"batches": 1, "frames": pixels.shape[0] * pixels.shape[1], "waiting": waited}
            for name, amount in ({name: loss.item() for name, loss in losses.items()} | counts).items():
                self.totals[name] += amount
        if not math.isfinite(self.totals["loss"]):
            raise EchoKeyframeError(f"The loss is not finite at step {self.step}. Try a lower learning_rate.")
        if recipe.max_gradient_norm:
            accelerator.clip_grad_norm_(self.model.parameters(), recipe.max_gradient_norm)
        self.optimizer.step()
        self.optimizer.zero_grad()
        self.totals["seconds"] += time.perf_counter() - started
        self.step += 1

    def _log_training(self) -> dict[str, Any]:
        totals, self.totals = self.totals, defaultdict(float)
        figures = {
            name: round(total / totals["batches"], 4) for name, total in totals.items() if name.startswith("loss")
        }
        figures["frames_per_s"] = round(totals["frames"] * self.accelerator.num_processes / totals["seconds"], 1)
        figures["loading_share"] = round(totals["waiting"] / totals["seconds"], 3)
        self._record("train", figures)
        return figures

    def _validate(self) -> None:
        figures = validate(self.model, self.examples, self.held_out, self.recipe.sampling.window, self.accelerator)
        self._record("validation", figures)
        if not self.accelerator.is_main_process:
            return
        if shown := ", ".join(f"{name} {value}" for name, value in figures.items() if value is not None):
            tqdm.write(f"Step {self.step}: {shown}")
        if merit(figures) >= self.best:
            self.best = merit(figures)
            self.model.config.card = (self.model.config.card or {}) | {
                "validation": {"clips": len(self.held_out), "step": self.step} | figures
            }
            self.folder.save_model(self.model)

    def _record(self, split: str, figures: dict[str, Any]) -> None:
        self.log.append({"step": self.step, "split": split} | figures)
        self.accelerator.log(
            {f"{split}/{name}": value for name, value in figures.items() if value is not None}, self.step
        )
        if self.accelerator.is_main_process:
            self.folder.write_log(self.log)

    def _save(self) -> None:
        if self.accelerator.is_main_process:
            scaler = self.accelerator.scaler
            self.folder.save_state(
                {name: getattr(self, name) for name in ("identity", "step", "best", "log")}
                | {
                    "model": self.model.state_dict(),
                    "optimizer": self.optimizer.state_dict(),
                    "scaler": scaler and scaler.state_dict(),
                }
            )

    def _restore(self, state: dict[str, Any]) -> None:
        self.step, self.best, self.log = state["step"], state["best"], state["log"]
        self.model.load_state_dict(state["model"])
        self.optimizer.load_state_dict(state["optimizer"])
        if state["scaler"] and self.accelerator.scaler:
            self.accelerator.scaler.load_state_dict(state["scaler"])
        self.accelerator.print(f"Going on from step {self.step}.")


def _precision(recipe: Recipe) -> str:
    if recipe.mixed_precision != "auto":
        return recipe.mixed_precision
    return "no" if not torch.cuda.is_available() else "bf16" if torch.cuda.is_bf16_supported(False) else "fp16"
