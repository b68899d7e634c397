"""No saved picture shows a name, and an ordinary heart is shown whole."""

import json
import zlib

import av
import cv2
import numpy as np
import pytest
from PIL import Image
from support import names
from support.studies import BANNER_ROWS, EVENTS, heart, screens, write_loop

from echokeyframe import plots
from echokeyframe.batch.pictures import Pictures
from echokeyframe.clip import Box
from echokeyframe.io import find_clips, read_clip, read_pictures
from echokeyframe.result import Keyframe, build_result

FROZEN = (names.frozen, names.frozen_and_shaky)
LIVE = [change for change in names.CHANGES if change not in FROZEN]
WRITINGS = {
    "banner": {"place": "banner", "style": "on a bar", "height": 0.06},
    "corner with a clock": {"place": "corner", "style": "grey", "clock": True},
    "over the edge": {"place": "edge", "font": "DejaVu Serif", "height": 0.045},
    "across the heart": {"place": "across", "style": "black on white"},
}


def whole_screen(frames):
    """A result whose crop cannot be trusted."""
    return {"crop": [0, 0, frames.shape[2], frames.shape[1]]}


def result_for(source):
    clip = read_clip(source)
    keyframes = [Keyframe(kind, frame) for frame, kind in EVENTS.items()]
    return build_result(clip.info, keyframes, Box(0, 0, *clip.source_size))


def spoiled(change, **writing):
    rng = np.random.default_rng(zlib.crc32(f"{change.__name__}{writing}".encode()))
    return change(names.named(heart(), **writing), rng)


@pytest.mark.parametrize("writing", WRITINGS)
@pytest.mark.parametrize("change", LIVE, ids=lambda change: change.__name__)
def test_the_name_is_gone_and_the_heart_is_kept(change, writing):
    clip = spoiled(change, **WRITINGS[writing])
    name_left, tissue_kept = names.measure(clip, plots.find_mask(clip.frames, whole_screen(clip.frames)))
    assert name_left < 0.02
    # Writing that lies over the heart for long is blacked out in every frame.
    assert tissue_kept > {names.captioned: 0.6, names.dissolving: 0.8}.get(change, 0.9)


@pytest.mark.parametrize("change", FROZEN, ids=lambda change: change.__name__)
def test_a_frozen_screen_is_refused_though_its_clock_runs(change):
    frames = spoiled(change).frames
    for index, frame in enumerate(frames):
        cv2.putText(frame, f"12:00:{index:02}", (220, 30), 0, 0.5, 255)
    with pytest.raises(plots.NoSectorError, match="no tissue moves"):
        plots.find_mask(frames, whole_screen(frames))


def test_the_faint_end_of_a_dissolve_is_hidden_though_a_cut_parts_it_from_the_title(monkeypatch):
    monkeypatch.setattr("echokeyframe.plots.mask.find_cuts", lambda frames: list(range(1, 13)))
    clip = names.under_title(names.unnamed(heart()), np.random.default_rng(0), np.clip(1 - np.arange(36) / 16, 0, 1), 0)
    name_left, tissue_kept = names.measure(clip, plots.find_mask(clip.frames, whole_screen(clip.frames)))
    assert name_left == 0
    assert tissue_kept > 0.95


def test_a_name_as_grey_as_the_tissue_is_found_by_its_stillness():
    speckle = np.random.default_rng(0).normal(130, 60, (24, 60, 80))
    frames = np.stack([cv2.resize(frame, (400, 300)) for frame in speckle.clip(0, 255).astype(np.uint8)])
    clip = names.named(frames, place="across", style="grey", height=0.05)
    name_left, tissue_kept = names.measure(clip, plots.find_mask(clip.frames, whole_screen(clip.frames)))
    assert (name_left < 0.02, tissue_kept > 0.9) == (True, True)


def test_a_name_is_found_in_any_colour_and_on_its_side():
    plain, named = names.unnamed(heart()), names.named(heart(), "across")
    blue = np.stack([plain.frames, plain.frames, named.frames], -1)
    assert names.measure(named, plots.find_mask(blue, whole_screen(blue)))[0] < 0.02
    turned = names.Named(*(np.ascontiguousarray(np.rot90(part, 1, (1, 2))) for part in named))
    assert names.measure(turned, plots.find_mask(turned.frames, whole_screen(turned.frames)))[0] < 0.02


def test_a_long_clip_is_shown_to_its_last_frame():
    clip = names.Named(*(part[np.arange(401) % 30, ::2, ::2] for part in names.named(heart(), height=0.07)))
    mask = plots.find_mask(clip.frames, whole_screen(clip.frames))
    assert names.measure(clip, mask)[0] == 0
    assert all(map(mask.shows, range(401)))


def test_real_hearts_are_shown_whole(real_data):
    clips = [json.loads(line) for line in (real_data / "clips.jsonl").read_text().splitlines()]
    for clip in [clip for clip in clips if clip["group"] != "no_heart"][::5]:
        frames = np.stack([picture for _, picture in read_pictures(real_data / clip["path"], range(40))])
        mask = plots.find_mask(frames, whole_screen(frames))
        motion = cv2.blur(frames[::3, ..., 1].std(0, np.float32), (25, 25))
        heart_area = motion > 0.5 * motion.max()
        assert min(mask.outline(index)[heart_area].mean() for index in range(len(frames))) > 0.97, clip["path"]


def test_a_batch_saves_masked_pictures_that_a_later_run_passes_over(tmp_path):
    source = str(write_loop(tmp_path / "IM0001"))
    pictures = Pictures(tmp_path, tmp_path, tmp_path)
    assert pictures.write(result_for(source))["flags"] == []
    targets = pictures.targets(source, "ok")
    saved = [np.asarray(Image.open(path)) for path in targets["frames"].iterdir()]
    assert len(saved) == len(EVENTS)
    assert all(picture.any() and not picture[:BANNER_ROWS].any() for picture in saved)
    with av.open(targets["video"]) as video:
        borders = np.array([frame.to_ndarray(format="rgb24")[200, 2].max() for frame in video.decode(video=0)])
    assert np.flatnonzero(borders > 100).tolist() == list(EVENTS), "each event is marked on its own frame alone"
    assert find_clips([str(tmp_path)]) == [source]

    # The file is replaced by a frozen one, whose result is kept and whose predecessor's pictures are not.
    result = pictures.write(result_for(write_loop(tmp_path / "IM0001", screens()[[0] * 36])))
    assert (result["status"], result["flags"], result["needs_review"]) == ("ok", ["no_picture"], False)
    assert "cannot be told" in result["warnings"][0]
    assert [kind for kind, target in targets.items() if target.exists()] == ["plot"]
    assert not any(axes.images for axes in plots.plot_result(source, result).axes)


def test_a_plot_shows_r_waves_and_the_need_for_review():
    result = result_for(screens()) | {"r_wave_frames": [1, 14], "needs_review": True, "flags": ["several_panels"]}
    figure = plots.plot_result(screens(), result)
    (r_waves,) = (lines for lines in figure.axes[0].collections if lines.get_label() == "R wave")
    assert [segment[0, 0] for segment in r_waves.get_segments()] == [1, 14]
    assert figure.subfigs[0].get_suptitle() == "Needs review: several_panels"
    assert not any(image.get_array()[:BANNER_ROWS].any() for axes in figure.axes for image in axes.images)
