"""The review's page and routes."""

import getpass
import os
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

from fastapi import FastAPI, Response
from fastapi.middleware import Middleware
from fastapi.middleware.trustedhost import TrustedHostMiddleware
from pydantic import BaseModel

from echokeyframe.detector import open_detector
from echokeyframe.editor.reel import Opened, stream_reel
from echokeyframe.editor.server import editor_page, editor_routes, refusing, serve_until_stopped, serving
from echokeyframe.editor.summary import Marks
from echokeyframe.errors import EchoKeyframeError
from echokeyframe.flow import Detector, ReadOptions
from echokeyframe.io import read_clip, usable_cores
from echokeyframe.review.worklist import Filters, Place, Worklist
from echokeyframe.tables import Entry, Verdict, check_reader, open_table

_LOOPBACK = "127.0.0.1"
_PAGE = Path(__file__).with_name("static")
_GUARDS = (
    # Another site can point its own name at this machine, and would then be allowed to read the pictures.
    Middleware(TrustedHostMiddleware, allowed_hosts=[_LOOPBACK, "localhost"]),
    refusing("^/gradio_api/upload"),
)


class _Move(BaseModel):
    filters: Filters
    at: str | None = None
    after: str | None = None


class _Decision(BaseModel):
    filters: Filters
    clip: str
    marks: Marks | None
    """None withdraws the reader's decision."""
    times_s: list[float] | None = None


def launch(table: str | os.PathLike, reader: str | None = None, port: int | None = None) -> None:
    """Serve the review until interrupted. The arguments and errors are those of `running`."""
    serve_until_stopped(running(table, reader, port))


@contextmanager
def running(table: str | os.PathLike, reader: str | None = None, port: int | None = None) -> Iterator[str]:
    """Serve the review of a results table, to this machine only, for the length of a `with` block.

    Args:
        table: a results file. Decisions are appended to a file beside it.
        reader: the name that is saved with each decision. By default the login name.
        port: by default the first free one from 7860.

    Yields:
        The page's address.

    Raises:
        EchoKeyframeError: the table cannot be read or has no analysed clip, or the name cannot be used.
        OSError: the port is taken.
    """
    reader = check_reader(getpass.getuser() if reader is None else reader)
    worklist = Worklist(open_table(Path(table)), reader)
    if not worklist:
        raise EchoKeyframeError(f"{table}: it has no analysed clip to review.")
    routes = _routes(worklist, open_detector(device="cpu"))
    page = editor_page("echokeyframe review", _PAGE)
    with serving(page, routes, _GUARDS, server_name=_LOOPBACK, server_port=port, footer_links=[]) as address:
        yield address


def _routes(worklist: Worklist, detector: Detector) -> FastAPI:
    routes = editor_routes(_PAGE)

    @routes.get("/settings")
    def settings() -> dict[str, Any]:
        return {
            "title": f"{worklist.table.path.name} · {worklist.reader}",
            "visit_key": f"{worklist.table.path} {worklist.reader}",
            "kinds": worklist.kinds(),
            "finished": _closing_words(worklist),
        }

    @routes.post("/place", response_model=None)
    def place(move: _Move) -> Place:
        return worklist.place(move.filters, move.at, move.after)

    @routes.get("/clips/{clip_id}")
    def reel(clip_id: str, whole: bool = False) -> Response:
        return stream_reel(partial(_open, worklist, worklist.entry(clip_id), detector), whole)

    @routes.post("/decisions", response_model=None)
    def decide(decision: _Decision) -> Place:
        entry, marks = worklist.entry(decision.clip), decision.marks
        if marks is None:
            worklist.table.decide(entry, worklist.reader, "withdrawn")
            return worklist.place(decision.filters, at=decision.clip)
        verdict = _verdict(entry, marks)
        worklist.table.decide(entry, worklist.reader, verdict, marks.ed_frames, marks.es_frames, decision.times_s)
        next_place = worklist.place(decision.filters, after=decision.clip)
        receipt = f"Saved {entry.path.name}: {verdict.replace('_', ' ')}."
        next_place["message"] = f"{receipt} {next_place['message']}".strip()
        return next_place

    return routes


def _verdict(entry: Entry, marks: Marks) -> Verdict:
    if not marks.ed_frames and not marks.es_frames:
        return "no_heart"
    return "corrected" if marks.differ_from(entry.result) else "accepted"


def _open(worklist: Worklist, entry: Entry, detector: Detector) -> Opened:
    """The events are the table's, or this reader's own. A table holds no curve, so that is worked out again."""
    result, state = entry.result, entry.file_state()
    if state == "missing":
        raise EchoKeyframeError(f"{entry.name}: the file is missing. It was looked for at {entry.path}.")
    given_fps = result["fps"] if result["timing"] == "given" else None
    clip = read_clip(entry.path, given_fps, threads=usable_cores())
    if state == "changed" or clip.n_frames != result["n_frames"]:
        raise EchoKeyframeError(f"{entry.name}: the file has changed since it was analysed. Run `detect` again.")
    curves = detector(clip, ReadOptions(crop=result["crop"]), return_curves=True)["curves"]
    marked = worklist.table.checked(entry, worklist.reader).result
    return Opened(entry.name, entry.path, clip, result, marked, curves.get("phase", []))


def _closing_words(worklist: Worklist) -> str:
    name = worklist.table.path.name
    words = f"No clip is left under these filters.\n\nEvery decision is saved beside {name}, and export, compare, "
    words += "evaluate and train use them."
    if unread := sum(entry.result["status"] == "error" for entry in worklist.table.entries):
        words += f"\n\nFiles that could not be read, and so cannot be reviewed: {unread:,}."
    return words
