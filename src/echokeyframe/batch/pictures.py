"""The picture files that a batch writes for each clip."""

import hashlib
import os
from dataclasses import dataclass
from pathlib import Path

from echokeyframe.errors import EchoKeyframeError
from echokeyframe.notices import Notice
from echokeyframe.result import Result
from echokeyframe.saving import remove, written_whole

_MOST_NAME_CHARACTERS = 50
"""At four bytes each, these and the hash still fit a file system's 255."""


def output_name(source: str) -> str:
    """The clip's name and a hash of its whole path, so that two clips with one name never share outputs."""
    path = Path(source).resolve()
    return f"{path.stem[:_MOST_NAME_CHARACTERS]}-{hashlib.sha256(os.fsencode(path)).hexdigest()[:10]}"


@dataclass(frozen=True)
class Pictures:
    """The folders that pictures are wanted in."""

    plots: Path | None = None
    frames: Path | None = None
    videos: Path | None = None

    @property
    def folders(self) -> list[Path]:
        return [folder for folder in (self.plots, self.frames, self.videos) if folder]

    def targets(self, source: str, status: str) -> dict[str, Path]:
        """The outputs that a clip with this status gets."""
        wanted = {"plot": (self.plots, ".png"), "frames": (self.frames, ""), "video": (self.videos, ".mp4")}
        kinds = {"ok": list(wanted), "no_heartbeat": ["plot"]}.get(status, [])
        return {
            kind: folder / (output_name(source) + suffix)
            for kind, (folder, suffix) in wanted.items()
            if folder and kind in kinds
        }

    def write(self, result: Result) -> Result:
        """Write a clip's outputs, and give back its result without curves.

        A picture that is not safe, or that cannot be made, adds a warning. It never costs the clip its result.
        """
        source = result["source"] or ""
        # The file may have held another clip when these were made.
        for earlier in self.targets(source, "ok").values():
            remove(earlier)
        try:
            notices = _draw(source, result, self.targets(source, result["status"]))
        except EchoKeyframeError as error:
            notices = [Notice("no_picture", f"No picture was saved. {error}")]
        result.pop("curves", None)
        result["warnings"] += [notice.text for notice in notices]
        result["flags"] += [notice.flag for notice in notices]
        return result


def _draw(source: str, result: Result, targets: dict[str, Path]) -> list[Notice]:
    from echokeyframe import plots  # Most runs draw nothing, and need not import it.

    if not targets:
        return []
    try:
        mask = plots.find_mask(source, result) if result["events"] else None
    except plots.NoSectorError:
        if "plot" in targets:
            plots.save_plot(source, result, targets["plot"])
        raise
    if "plot" in targets:
        plots.save_plot(source, result, targets["plot"], mask)
    if "video" in targets:
        with written_whole(targets["video"]) as partial:
            plots.write_annotated_video(source, result, partial, plots.sector_pictures(source, result, mask=mask))
    if "frames" in targets:
        with written_whole(targets["frames"]) as partial:
            hidden = plots.save_keyframes(source, result, partial, mask)
        if hidden:
            return [Notice("no_picture", plots.why_hidden(hidden))]
    return []
