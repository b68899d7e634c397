"""The picture files that a batch writes for each clip."""

import hashlib
import os
import shutil
from dataclasses import dataclass
from pathlib import Path

from echokeyframe.errors import EchoKeyframeError
from echokeyframe.result import Result, failed_result


def output_name(source: str) -> str:
    """The clip's name and a hash of its whole path, so that two clips with one name never share outputs."""
    path = Path(source).resolve()
    return f"{path.stem[:60]}-{hashlib.sha256(os.fsencode(path)).hexdigest()[:10]}"


@dataclass(frozen=True)
class Pictures:
    plots: Path | None = None
    frames: Path | None = None
    videos: Path | None = None

    @property
    def folders(self) -> list[Path]:
        return [folder for folder in (self.plots, self.frames, self.videos) if folder]

    def targets(self, source: str, status: str) -> dict[str, Path]:
        wanted = {"plot": (self.plots, ".png"), "frames": (self.frames, ""), "video": (self.videos, ".mp4")}
        kinds = {"ok": list(wanted), "no_heartbeat": ["plot"]}.get(status, [])
        return {
            kind: folder / (output_name(source) + suffix)
            for kind, (folder, suffix) in wanted.items()
            if folder and kind in kinds
        }

    def write(self, result: Result) -> Result:
        """Each output is made under another name first, so one that exists is whole. Drops the result's curves."""
        from echokeyframe import plots  # matplotlib is slow to import, and most runs draw nothing.

        source = result["source"] or ""
        for kind, target in self.targets(source, result["status"]).items():
            partial = target.with_name(f".{target.name}.partial")
            try:
                if kind == "plot":
                    plots.plot_result(source, result).savefig(partial, format="png", dpi=100)
                elif kind == "video":
                    plots.write_annotated_video(source, result, partial)
                else:
                    plots.save_keyframes(source, result, partial)
                    shutil.rmtree(target, ignore_errors=True)
            except EchoKeyframeError as error:
                return failed_result(source, str(error))
            partial.replace(target)
        result.pop("curves", None)
        return result
