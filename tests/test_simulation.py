import io
import zipfile

import nibabel
import numpy as np
import pytest
from PIL import Image
from support.common import read_lines

from echokeyframe import EchoKeyframeError, simulate
from echokeyframe.clip import VIEWS
from echokeyframe.simulation.cine import VARIANT_SHARES
from echokeyframe.simulation.probe import pixel_grid


@pytest.mark.parametrize("view", VIEWS)
def test_each_view_is_seeded_and_labelled_at_its_extremes(view):
    options = {"view": view, "n_frames": 80, "frames_per_cycle": 25, "size": 64, "plain": True}
    cine = simulate(3, **options)
    assert (cine.frames == simulate(3, **options).frames).all()
    assert (cine.frames != simulate(4, **options).frames).any()
    assert (cine.frames.shape, cine.view) == ((80, 64, 80), view)
    assert np.diff(cine.ed_frames) == pytest.approx(25, abs=3)
    assert cine.phase[cine.ed_frames].min() > 0.88
    assert cine.phase[cine.es_frames].max() < 0.12


@pytest.mark.parametrize(
    ("view", "variant"), [(view, name) for view, names in VARIANT_SHARES.items() for name in names]
)
def test_every_variant_moves(view, variant):
    cine = simulate(1, view=view, variant=variant, n_frames=30, frames_per_cycle=12, size=48)
    assert cine.frames.std(0).max() > 1
    assert bool(cine.ed_frames) == (view != "none")


def test_the_cavity_is_darker_at_ed_than_at_es():
    """The labels are checked against the pixels: bright wall moves into a short axis's middle in systole."""
    brightens = []
    for seed in range(12):
        cine = simulate(seed, view="PSAX", n_frames=60, frames_per_cycle=20, size=64, plain=True)
        middle = cine.frames[:, 22:46, 28:52].mean((1, 2))
        brightens.append(middle[cine.es_frames].mean() > middle[cine.ed_frames].mean())
    assert sum(brightens) >= 10


def test_a_stress_loop_runs_from_ed_to_es():
    for seed in range(8):
        cine = simulate(seed, view="PLAX", n_frames=12, systole_only=True, size=48, plain=True)
        assert cine.ed_frames == [0]
        assert cine.es_frames in ([8], [9], [10], [11])


def test_a_clip_with_no_heart_has_no_events():
    cine = simulate(0, view="none", size=64)
    assert cine.ed_frames == cine.es_frames == []


def still(phase):
    """A made-up ventricle over an atrium, smaller at ES."""
    x, y = pixel_grid((184, 224)).transpose(2, 0, 1)
    width, base = (26, 120) if phase == "ED" else (17, 106)
    cavity = (((x - 112) / width) ** 2 + ((y - base) / (base - 25)) ** 2 < 1) & (y < base)
    wall = (((x - 112) / (width + 10)) ** 2 + ((y - base) / (base - 15)) ** 2 < 1) & (y < base)
    mask = np.select([cavity, wall, (abs(x - 112) < width) & (y >= base) & (y < 165)], [1, 2, 3]).astype(np.uint8)
    return np.array([70, 10, 200, 10], np.uint8)[mask], mask


def test_stills_are_read_from_an_archive_or_the_official_download(tmp_path):
    official = tmp_path / "database_nifti/patient0001"
    official.mkdir(parents=True)
    with zipfile.ZipFile(tmp_path / "stills.zip", "w") as archive:
        archive.writestr("pairs.csv", "patient,view,split\npatient0001,A2C,train\n")
        for phase in ("ED", "ES"):
            for picture, end, name in zip(still(phase), ("", "_gt"), ("images/{}.jpg", "masks/{}.png"), strict=True):
                nibabel.Nifti1Image(picture.T, np.eye(4)).to_filename(official / f"patient0001_2CH_{phase}{end}.nii.gz")
                Image.fromarray(picture).save(buffer := io.BytesIO(), "PNG")
                archive.writestr(name.format(f"patient0001_A2C_{phase}"), buffer.getvalue())
    drawn, zipped, downloaded = (
        simulate(1, view="A2C", size=64, stills=path and str(path))
        for path in (None, tmp_path / "stills.zip", tmp_path)
    )
    assert (zipped.frames == downloaded.frames).all()
    assert (zipped.frames != drawn.frames).any()


def test_bad_settings_are_refused(tmp_path):
    for options, cause in (
        ({"view": "A9C"}, "Unknown view"),
        ({"view": "PLAX", "variant": "lung"}, "Unknown variant of PLAX"),
        ({"bpm": 0.1}, "bpm must be"),
        ({"view": "fetal", "stills": str(tmp_path)}, "no CAMUS"),
    ):
        with pytest.raises(EchoKeyframeError, match=cause):
            simulate(**options)


def test_the_command_writes_clips_and_labels_and_overwrites_nothing(command, tmp_path):
    assert command("simulate", tmp_path, "--count", 2, "--seed", 7, "--size", 64, "--format", "npy")[0] == 0
    row, cine = read_lines(tmp_path / "labels.jsonl")[1], simulate(8, size=64)
    assert (np.load(tmp_path / row["path"]) == cine.frames).all()
    assert (row["ed_frames"], row["view"]) == (cine.ed_frames, cine.view)
    assert command("simulate", tmp_path)[0] == 2
