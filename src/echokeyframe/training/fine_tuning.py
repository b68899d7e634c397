"""Fine-tuning that keeps what the model knew, is judged against it, and is undone if it does not help."""

import copy
import json
import shutil
from dataclasses import asdict
from functools import cached_property
from typing import Any

import numpy as np
from accelerate.utils import broadcast_object_list

from echokeyframe.data.example_set import ExampleSet
from echokeyframe.evaluation.scoring import compare
from echokeyframe.models import KeyframeModel, load_model
from echokeyframe.training.conventions import Shift, measure_shift, shifted, with_both_kinds
from echokeyframe.training.loop import Loop, Task, finish_trackers
from echokeyframe.training.recipe import Recipe
from echokeyframe.training.run_folder import RunFolder
from echokeyframe.training.setup import RunData, planned_card
from echokeyframe.training.verdict import ENOUGH_PATIENTS, Trial, Verdict, judge

VERDICT_FILE = "verdict.json"
_UNFINISHED = "This run has not finished, so it has not been judged against the starting model."


class FineTuning:
    def __init__(
        self, recipe: Recipe, start: KeyframeModel, data: RunData, folder: RunFolder, identity: dict[str, Any]
    ) -> None:
        self.recipe, self.data, self.folder, self.identity = recipe, data, folder, identity
        self.accelerator = folder.accelerator
        self.start = start.to(self.accelerator.device)
        self.learner = copy.deepcopy(start)
        self.learner.config.card = planned_card(recipe, start) | {"verdict": _UNFINISHED}
        self.has_enough_held_out = len(set(data.held_out.patients)) >= ENOUGH_PATIENTS
        self.keeps_last = bool(recipe.folds) and not self.has_enough_held_out

    def run(self) -> list[dict[str, Any]]:
        """Train, judge, and leave the better model in the folder. Returns the log, which ends with the verdict."""
        task, shift = self._task("Fine-tuning", self.data.train, self.data.held_out)
        if any(shift):
            self.accelerator.print(
                f"Against the starting model, these labels put ED {shift.ed:+.0%} and ES {shift.es:+.0%} of a cycle "
                "later. The simulated clips are labelled to match."
            )
        log = Loop(self.recipe, self.learner, task, self.folder, self.identity).run()
        # The folds are not runs of their own, so they stay out of the trackers.
        finish_trackers(self.accelerator)

        path = self.folder.path / VERDICT_FILE
        (is_judged,) = broadcast_object_list([path.exists()])
        if not is_judged:
            crossed = self._cross_validate()
            if self.accelerator.is_main_process:
                self.folder.write_text(VERDICT_FILE, json.dumps(asdict(self._judge(crossed, shift)), indent=2) + "\n")
        if not self.accelerator.is_main_process:
            return log
        verdict = Verdict(**json.loads(path.read_text(encoding="utf-8")))
        self._apply(verdict)
        print(verdict.text)
        return [*log, {"split": "verdict"} | asdict(verdict)]

    def _task(self, title: str, train: ExampleSet, held_out: ExampleSet) -> tuple[Task, Shift]:
        """The task, and the convention of its labels that rehearsal follows."""
        rehearsal, shift = None, Shift()
        if self.data.simulated and self.start.needs_labels:
            shift = measure_shift(self.start, train)
            rehearsal = shifted(self._simulated_as_start_sees_it.in_split("train"), shift)
        elif self.data.simulated:
            rehearsal = self.data.simulated.in_split("train").without_labels()
        return Task(title, with_both_kinds(self.start, train), held_out, rehearsal, self.keeps_last), shift

    @cached_property
    def _simulated_as_start_sees_it(self) -> ExampleSet:
        """The starting model may already follow some lab's convention, which rehearsal must not undo."""
        simulated = self.data.simulated
        assert simulated is not None
        to_labels = measure_shift(self.start, simulated.in_split("validation"))
        return shifted(simulated, Shift(-to_labels.ed, -to_labels.es))

    def _cross_validate(self) -> Trial:
        """Train again without each fold of the patients, and try that model on them."""
        train, trial = self.data.train, Trial()
        patients = list(dict.fromkeys(train.labelled().patients))
        if self.has_enough_held_out or not self.recipe.validation_share or len(patients) < 2:
            return trial
        order = np.random.default_rng(self.recipe.seed).permutation(patients).tolist()
        count = min(self.recipe.folds, len(patients))
        recipe = self.recipe.model_copy(update={"validations": 1})
        for fold in range(count):
            left_out = set(order[fold::count])
            others = train.of_patients(set(train.patients) - left_out)
            task, _ = self._task(f"Fold {fold + 1} of {count}", others, held_out=train.of_patients(()))
            folder = RunFolder(self.folder.path / "folds" / str(fold + 1), self.accelerator)
            Loop(recipe, self.learner, task, folder, self.identity).run()
            if self.accelerator.is_main_process:
                trial += self._try(self._saved_model(folder), train.labelled().of_patients(left_out))
        return trial

    def _judge(self, crossed: Trial, shift: Shift) -> Verdict:
        tuned = self._saved_model(self.folder)
        own = crossed + self._try(tuned, self.data.held_out.labelled())
        other_hearts = Trial()
        if self.data.simulated:
            simulated = self._simulated_as_start_sees_it.in_split("validation")
            other_hearts = self._try(tuned, simulated, labelled_for_tuned=shifted(simulated, shift))
        if crossed.patients:
            method = "each judged by a model that was tuned without it"
        elif own.patients:
            method = "held out of training" if self.keeps_last else "held out, and used to choose the checkpoint"
        else:
            method = "No labelled patient was kept out of training, so nothing shows whether it helped."
        return judge(own, other_hearts, method)

    def _try(self, tuned: KeyframeModel, examples: ExampleSet, labelled_for_tuned: ExampleSet | None = None) -> Trial:
        before = [compare(self.start, example) for example in examples]
        after = [compare(tuned, example) for example in labelled_for_tuned or examples]
        return Trial(before, after, examples.patients)

    def _apply(self, verdict: Verdict) -> None:
        """Doing this twice does no harm, so a run that was stopped here can be run again."""
        model = self._saved_model(self.folder) if verdict.keeps_tuned else self.start
        model.config.card = (model.config.card or {}) | {"verdict": verdict.text}
        self.folder.save_model(model)
        shutil.rmtree(self.folder.path / "folds", ignore_errors=True)

    def _saved_model(self, folder: RunFolder) -> KeyframeModel:
        return load_model(folder.path).to(self.accelerator.device)
