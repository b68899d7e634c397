"""Real ED and ES stills from CAMUS, with the motion that carries one into the other."""

import csv
import io
import zipfile
from dataclasses import dataclass
from functools import cache, lru_cache
from pathlib import Path
from typing import NamedTuple

import cv2
import nibabel
import numpy as np
import PIL.Image
from numpy.random import Generator

from echokeyframe.errors import EchoKeyframeError
from echokeyframe.simulation.drawing import distance_from, mix, sample
from echokeyframe.simulation.noise import Image, blur
from echokeyframe.simulation.phantom import Phantom, Points, Pose, hinged_valve
from echokeyframe.simulation.probe import Probe, pixel_grid

CAVITY, MUSCLE, ATRIUM = 1, 2, 3
STILL_SIZE = (224, 184)
_OFFICIAL_VIEWS = {"A2C": "2CH", "A4C": "4CH"}
_FIT_SHRINK = 4


class Stills(NamedTuple):
    path: str
    split: str


@dataclass(frozen=True)
class StillPair:
    """Both stills warped to the half-way shape."""

    textures: np.ndarray
    """(H, W, 3) bytes: ED, ES, and where the original sector lies."""
    motion: Image
    hinges: Points
    apex: Points
    view: str


@cache
def list_patients(stills: str, split: str) -> tuple[str, ...]:
    """The patients of `train`, `validation` or `test` in a stills archive or the official download."""
    root = Path(stills)
    if zipfile.is_zipfile(root):
        rows = csv.DictReader(zipfile.Path(root, "pairs.csv").read_text().splitlines())
        patients = {row["patient"] for row in rows if row["split"][:2] == split[:2]}
    else:
        listing = next(root.glob(f"database_split/subgroup_{split[:2]}*.txt"), None)
        patients = {folder.name for folder in root.glob("database_nifti/patient*")}
        patients &= set(listing.read_text().split()) if listing else patients
    if not patients:
        raise EchoKeyframeError(
            f"{stills}: no CAMUS {split} patients. Expected a zip with pairs.csv, or a folder with database_nifti."
        )
    return tuple(sorted(patients))


@lru_cache(maxsize=1000)
def load_pair(stills: str, patient: str, view: str) -> StillPair:
    (ed, ed_mask), (es, es_mask) = (_read_still(stills, patient, view, phase) for phase in ("ED", "ES"))
    (ed_hinges, ed_apex), (es_hinges, es_apex) = _landmarks(ed_mask), _landmarks(es_mask)
    hinges, apex = (ed_hinges + es_hinges) / 2, (ed_apex + es_apex) / 2
    descent = _valve_plane_motion(ed.shape, apex, hinges.mean(0), (es_hinges - ed_hinges).mean(0))
    motion = _fit_motion(_features(ed, ed_mask), _features(es, es_mask), descent)
    grid, half = pixel_grid(ed.shape), cv2.resize(motion, ed.shape[::-1]) / 2
    sector = np.zeros_like(ed)
    cv2.fillConvexPoly(sector, cv2.convexHull(cv2.findNonZero(cv2.medianBlur(np.maximum(ed, es), 5) // 8)), 255)
    textures = np.stack([sample(ed, grid - half), sample(es, grid + half), cv2.erode(sector, np.ones((9, 9)))], -1)
    return StillPair(textures, motion, hinges, apex, view)


def place_pair(rng: Generator, probe: Probe, pair: StillPair, pose: Pose, surroundings: Image, embed: bool) -> Phantom:
    """`pose` takes still pixels to the picture. With `embed`, only the heart is kept, and not the tissue around it."""
    scale = float(np.sqrt(abs(np.linalg.det(pose.matrix))))
    base = pair.hinges.mean(0)
    length = float(np.hypot(*(base - pair.apex)))
    centre = 0.75 * base + 0.25 * pair.apex
    source = pose.unplace(pixel_grid(probe.shape))
    looks = sample(cv2.GaussianBlur(pair.textures, (0, 0), 0.35 / scale), source).astype(np.float32) / 255
    kept = blur(looks[..., 2] * ((source >= 0) & (source < STILL_SIZE)).all(-1), 0.015 * probe.size)
    if embed:
        kept *= (5 - 4.5 * np.hypot(*(source - centre).T).T / length).clip(0, 1).astype(np.float32)
    contrast = rng.uniform(1, 1.7)
    ed, es = (mix(surroundings, looks[..., phase] ** contrast, kept) for phase in (0, 1))

    flow, span = pair.apex - base, pair.hinges[1] - pair.hinges[0]
    anterior, posterior = pair.hinges[:: 1 if pair.view == "A4C" else -1]
    leaflets = hinged_valve(rng, anterior, posterior, flow)
    if pair.view == "A4C":
        septal = pair.hinges[0] - 0.2 * span + 0.06 * flow
        leaflets += hinged_valve(rng, septal - 0.8 * span, septal, flow)
    offset = source - base - 0.03 * flow
    near_valve = np.exp(-((offset @ span / (0.42 * span @ span)) ** 4) - (offset @ flow / (0.16 * length**2)) ** 4)
    pool = cv2.erode(blur(ed + es, 0.01 * probe.size) / 2, np.ones((probe.size // 10,) * 2))

    grid = pose.unplace(probe.grid)
    fade = cv2.resize(blur(kept, 0.04 * probe.size), grid.shape[1::-1])[..., None] * 0.7 + 0.3 * (not embed)
    motion = sample(pair.motion, (grid + 0.5) / _FIT_SHRINK - 0.5) @ pose.matrix.T * fade
    return Phantom(
        textures=(ed, es),
        motion=(motion * rng.uniform(0.6, 1.45)).astype(np.float32),
        centre=pose.place(centre),
        radius=0.75 * length * scale,
        leaflets=pose.place_leaflets(leaflets),
        shut_valve=(near_valve * ((ed + es) / 2 - pool).clip(0, None)).astype(np.float32),
        swing=rng.uniform(0, 0.03) if rng.random() < 0.9 else rng.uniform(0.03, 0.09),
    )


@cache
def _archive(stills: str) -> dict[str, bytes]:
    # Held in memory, since forked workers cannot share an open zip file.
    with zipfile.ZipFile(stills) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def _read_still(stills: str, patient: str, view: str, phase: str) -> tuple[np.ndarray, np.ndarray]:
    if Path(stills).is_file():
        names = (f"images/{patient}_{view}_{phase}.jpg", f"masks/{patient}_{view}_{phase}.png")
        image, mask = (np.asarray(PIL.Image.open(io.BytesIO(_archive(stills)[name]))) for name in names)
    else:
        stem = Path(stills, "database_nifti", patient, f"{patient}_{_OFFICIAL_VIEWS[view]}_{phase}")
        volumes = (nibabel.Nifti1Image.from_filename(f"{stem}{end}.nii.gz") for end in ("", "_gt"))
        image, mask = (np.squeeze(volume.get_fdata()).T.astype(np.uint8) for volume in volumes)
    return (
        cv2.resize(image, STILL_SIZE, interpolation=cv2.INTER_AREA),
        cv2.resize(mask, STILL_SIZE, interpolation=cv2.INTER_NEAREST),
    )


def _landmarks(mask: np.ndarray) -> tuple[Points, Points]:
    """The mitral hinges, left one first, and the apex."""
    cavity = np.argwhere(mask == CAVITY)[:, ::-1].astype(float)
    to_atrium = distance_from((mask == ATRIUM).astype(np.float32))[mask == CAVITY]
    border = cavity[to_atrium <= to_atrium.min() + 1.5]
    hinges = border[[border[:, 0].argmin(), border[:, 0].argmax()]] + [(-1, 0), (1, 0)]
    return hinges, cavity[((cavity - hinges.mean(0)) ** 2).sum(1).argmax()]


def _valve_plane_motion(shape: tuple[int, ...], apex: Points, base: Points, travel: Points) -> Image:
    """A first guess that also moves the right heart, which has no mask."""
    grid = pixel_grid(shape)[_FIT_SHRINK // 2 :: _FIT_SHRINK, _FIT_SHRINK // 2 :: _FIT_SHRINK] - apex
    axis = (base - apex) / ((base - apex) ** 2).sum()
    lengthwise = np.interp(grid @ axis, [0, 1, 1.7], [0, 1, 0])
    sideways = np.interp(grid @ (axis[1], -axis[0]), [-1.2, -0.7, 0.35, 0.8], [0, 1, 1, 0])
    return ((lengthwise * sideways)[..., None] * travel).astype(np.float32)


def _features(image: np.ndarray, mask: np.ndarray) -> Image:
    layers = [mask == CAVITY, (mask == CAVITY) | (mask == MUSCLE), mask == ATRIUM, image / 160]
    stack = np.stack(layers, -1).astype(np.float32)
    return blur(cv2.resize(stack, None, fx=1 / _FIT_SHRINK, fy=1 / _FIT_SHRINK, interpolation=cv2.INTER_AREA), 1.0)


def _fit_motion(ed: Image, es: Image, guess: Image) -> Image:
    """Demons registration, in which both stills move half-way."""
    grid, start = pixel_grid(ed.shape), guess / _FIT_SHRINK
    motion, channel_sum = start, np.ones(ed.shape[-1], np.float32)
    for _ in range(20):
        before, after = sample(ed, grid - motion / 2), sample(es, grid + motion / 2)
        slope_y, slope_x = np.gradient((before + after) / 2, axis=(0, 1))
        mismatch = before - after
        weight = (slope_x**2 + slope_y**2 + 0.5 * mismatch**2) @ channel_sum + 0.004
        step = np.stack([(mismatch * slope) @ channel_sum / weight for slope in (slope_x, slope_y)], -1)
        motion = start + blur(motion - start + 1.5 * blur(step, 1.2), 0.75)
    return motion * _FIT_SHRINK
