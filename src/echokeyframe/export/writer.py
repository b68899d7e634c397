"""Writes one clip's outputs. This is what runs in each worker process."""

import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from echokeyframe.clip import Frames
from echokeyframe.errors import EchoKeyframeError
from echokeyframe.export.beats import read_spans, write_lossless
from echokeyframe.export.plan import ClipPlan, Kind, Output
from echokeyframe.io import read_pictures
from echokeyframe.plots import NoSectorError, SectorMask, find_mask, why_hidden, write_png
from echokeyframe.plots.frames import PLAYBACK_FPS
from echokeyframe.saving import written_whole

CHANGED = "its file has changed since it was analysed. Run `detect` again."


class Target(NamedTuple):
    output: Output
    path: Path
    stamp: str


class Job(NamedTuple):
    plan: ClipPlan
    targets: list[Target]
    """The outputs that are not there yet."""


@dataclass
class Outcome:
    plan: ClipPlan
    """With the crop and the spacing that were used, where the table gave none."""
    written: list[Output] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)


def write_clip(job: Job) -> Outcome:
    """Write what can be written. An output that fails is named in the outcome, and costs no other.

    Raises:
        OSError: an output folder cannot be written to, which no other clip would escape.
    """
    writer = _ClipWriter(job)
    # pydicom's warnings quote header values, which may name the patient.
    with warnings.catch_warnings(action="ignore"):
        for write in (writer.write_frames, writer.write_beats, writer.write_key_objects, writer.write_derived_image):
            try:
                write()
            except EchoKeyframeError as error:
                writer.outcome.problems.append(str(error).removeprefix(f"{job.plan.path}: "))
            except OSError:
                raise
            except Exception as error:
                # Libraries raise every kind of error on an odd header, and their messages may quote it.
                writer.outcome.problems.append(f"an output could not be made from it ({type(error).__name__}).")
    writer.outcome.problems = list(dict.fromkeys(writer.outcome.problems))
    return writer.outcome


class _ClipWriter:
    def __init__(self, job: Job) -> None:
        self.outcome = Outcome(job.plan)
        self._source, self._targets = job.plan.path, job.targets

    def write_frames(self) -> None:
        for target in self._showable(self._of_kind("frames")):
            with self._writing(target) as path:
                write_png(path, self._stills[target.output.frames[0]], target.stamp)

    def write_beats(self) -> None:
        targets = self._showable(self._of_kind("beats"))
        spans = read_spans(self._source, [target.output.frames for target in targets])
        for target, span in zip(targets, spans, strict=True):
            pictures = (self._mask.cut(index, picture) for index, picture in span)
            with self._writing(target) as path:
                write_lossless(path, pictures, self.outcome.plan.result["fps"] or PLAYBACK_FPS, target.stamp)

    def write_key_objects(self) -> None:
        """They hold no pixels, so even a clip that may not be shown gets them."""
        for target in self._of_kind("dicom", "ED", "ES"):
            from echokeyframe.export import dicom  # highdicom takes a second to import.

            output, plan = target.output, self.outcome.plan
            origins = dicom.find_origins(self._source, output.frames)
            if len(origins) == 1 and origins[0].frame_numbers:
                self._check_same("sop_instance_uid", origins[0].header.SOPInstanceUID)
            document = dicom.key_object(origins, output.cells["part"], plan.checked, output.digest)
            with self._writing(target) as path:
                dicom.save(document, path, target.stamp)

    def write_derived_image(self) -> None:
        for target in self._showable(self._of_kind("dicom", "image")):
            from echokeyframe.export import dicom

            output, aspect = target.output, self._mask.pixel_aspect
            pictures = {frame: self._stills[frame] for frame in output.frames}
            origins = dicom.find_origins(self._source, output.frames)
            image = dicom.derived_image(origins, pictures, self.outcome.plan.checked, aspect, output.digest)
            with self._writing(target) as path:
                dicom.save(image, path, target.stamp)

    def _of_kind(self, kind: Kind, *parts: str) -> list[Target]:
        return [
            target
            for target in self._targets
            if target.output.kind == kind and (not parts or target.output.cells["part"] in parts)
        ]

    def _showable(self, targets: list[Target]) -> list[Target]:
        frames = {frame for target in targets for frame in target.output.frames}
        if hidden := {frame for frame in frames if not self._mask.shows(frame)}:
            self.outcome.problems.append(why_hidden(hidden))
        return [target for target in targets if hidden.isdisjoint(target.output.frames)]

    @contextmanager
    def _writing(self, target: Target) -> Iterator[Path]:
        with written_whole(target.path) as partial:
            yield partial
        self.outcome.written.append(target.output)

    @cached_property
    def _stills(self) -> Mapping[int, Frames]:
        targets = self._of_kind("frames") + self._of_kind("dicom", "image")
        pictures = read_pictures(self._source, {frame for target in targets for frame in target.output.frames})
        return {index: self._mask.cut(index, picture) for index, picture in pictures}

    @cached_property
    def _mask(self) -> SectorMask:
        plan = self.outcome.plan
        try:
            mask = find_mask(self._source, plan.result)
        except NoSectorError as error:
            raise NoSectorError(f"no picture was saved. {error}") from None
        self._check_same("n_frames", mask.clip.n_frames)
        self._check_same("sop_instance_uid", mask.clip.sop_instance_uid)
        # A CSV of format 1 has no crop, and neither format 1 has a spacing.
        spacing = plan.result["pixel_spacing_mm"] or list(mask.clip.spacing_in(mask.box) or ()) or None
        result = plan.result.copy()
        result["crop"], result["pixel_spacing_mm"] = list(mask.box), spacing
        self.outcome.plan = replace(plan, checked=plan.checked._replace(result=result))
        return mask

    def _check_same(self, key: str, found: object) -> None:
        """A table of format 1 records nothing else by which to notice that its clip was replaced."""
        if self.outcome.plan.result.get(key) not in (None, found):
            raise EchoKeyframeError(CHANGED)
