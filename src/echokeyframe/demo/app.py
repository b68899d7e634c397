"""The demo's page, routes and API. The server keeps nothing of a visitor's between calls."""

import asyncio
import io
from collections.abc import AsyncIterator, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any, Literal

import gradio as gr
from fastapi import Depends, FastAPI, HTTPException, Request, Response
from starlette.requests import ClientDisconnect

from echokeyframe.demo.analysis import MAX_FRAMES, Analyst
from echokeyframe.demo.examples import EXAMPLES
from echokeyframe.demo.uploads import private_upload_folder
from echokeyframe.editor.reel import stream_reel
from echokeyframe.editor.server import editor_page, editor_routes, serve_until_stopped, serving
from echokeyframe.editor.summary import Draft
from echokeyframe.errors import EchoKeyframeError
from echokeyframe.hub import DEFAULT_MODEL
from echokeyframe.result import Result, failed_result
from echokeyframe.tables import download_text

MAX_UPLOAD_MB = 500
_MAX_UPLOAD_BYTES = MAX_UPLOAD_MB * 2**20
_AT_ONCE = 5
"""Each clip is held in memory while it is analysed, so further ones wait their turn."""
_LONGEST_QUEUE = 50
_LONGEST_SILENCE_S = 60
"""A phone that loses its signal in mid-upload never says so, and must not keep its turn."""
_PAGE = Path(__file__).with_name("static")
_TOO_LARGE = f"The demo takes files of up to {MAX_UPLOAD_MB} MB. Use `echokeyframe detect` for larger ones."
_WELCOME = f"""Drop a DICOM loop or a video here, or try an example, to find the end-diastole (ED) and end-systole \
(ES) frames of every beat. Research software, not a medical device.

A file may have {MAX_UPLOAD_MB} MB and {MAX_FRAMES:,} frames. It is analysed in memory, and is not kept.

Do not upload identifiable patient data to a public Space. Run “echokeyframe demo” on your own machine for that."""


class _Download(Draft):
    suffix: Literal["csv", "json"]
    complete: bool
    content_id: str | None


def launch(host: str | None = "127.0.0.1", port: int | None = None, extra_models: Sequence[str] = ()) -> None:
    """Serve the demo until interrupted. The arguments and errors are those of `running`."""
    serve_until_stopped(running(host, port, extra_models))


@contextmanager
def running(host: str | None = "127.0.0.1", port: int | None = None, extra_models: Sequence[str] = ()) -> Iterator[str]:
    """Serve the demo for the length of a `with` block.

    Args:
        host: the address to listen on. None leaves it to Gradio, as a Space needs.
        port: by default the first free one from 7860.
        extra_models: folders or Hub repos to offer beside the bundled models.

    Yields:
        The page's address.

    Raises:
        EchoKeyframeError: a model does not load.
        OSError: the port is taken.
    """
    analyst = Analyst(extra_models)
    with (
        private_upload_folder(),
        serving(
            _page(analyst),
            _routes(analyst),
            server_name=host,
            server_port=port,
            max_file_size=_MAX_UPLOAD_BYTES,
            footer_links=["api"],
        ) as address,
    ):
        yield address


def _page(analyst: Analyst) -> gr.Blocks:
    def detect(file: str | None, model: str = DEFAULT_MODEL) -> Result:
        """The result for one DICOM loop or video. A file that cannot be read gives the status `error`."""
        if not file:
            return failed_result(None, "No file was sent.")
        return analyst.detect(Path(file).name, Path(file).read_bytes(), model)

    with editor_page("echokeyframe", _PAGE) as blocks:
        file = gr.File(label="file", visible=False)
        model = gr.Radio(list(analyst.detectors), value=DEFAULT_MODEL, label="Model", visible=False)
        gr.Button(visible=False).click(detect, [file, model], gr.JSON(visible=False), api_name="detect")
    return blocks.queue(default_concurrency_limit=_AT_ONCE, max_size=_LONGEST_QUEUE)


def _routes(analyst: Analyst) -> FastAPI:
    routes = editor_routes(_PAGE)
    turns = asyncio.Semaphore(_AT_ONCE)

    async def take_a_turn() -> AsyncIterator[None]:
        async with turns:
            yield

    @routes.get("/settings")
    def settings() -> dict[str, Any]:
        return {
            "models": list(analyst.detectors),
            "examples": {example.label: name for name, example in EXAMPLES.items()},
            "most_bytes": _MAX_UPLOAD_BYTES,
            "too_large": _TOO_LARGE,
            "welcome": _WELCOME,
        }

    @routes.get("/examples/{name}")
    def example(name: str) -> Response:
        if name not in EXAMPLES:
            raise HTTPException(404)
        return Response(EXAMPLES[name].read())

    @routes.post("/reel", dependencies=[Depends(take_a_turn)])
    async def reel(request: Request, name: str, model: str, whole: bool = False) -> Response:
        return stream_reel(partial(analyst.open, name, await _receive(request), model), whole)

    @routes.post("/download")
    def download(order: _Download) -> dict[str, str]:
        text = download_text(
            order.corrected(),
            "csv" if order.suffix == "csv" else "jsonl",
            corrected=order.differ_from(order.detected),
            complete=order.complete,
            content_id=order.content_id,
        )
        return {"name": f"{_stem(order.result['source'])}.{order.suffix}", "text": text}

    return routes


async def _receive(request: Request) -> bytes:
    """An upload, straight into memory."""
    received, chunks = io.BytesIO(), request.stream()
    try:
        while chunk := await asyncio.wait_for(anext(chunks, b""), _LONGEST_SILENCE_S):
            received.write(chunk)
            if received.tell() > _MAX_UPLOAD_BYTES:
                raise EchoKeyframeError(_TOO_LARGE)
    except (ClientDisconnect, TimeoutError):
        raise EchoKeyframeError("The upload was broken off.") from None
    return received.getvalue()


def _stem(name: str) -> str:
    """A DICOM file is often named for its UID, whose last number is no suffix and tells it from the next file."""
    return name if Path(name).suffix[1:].isdigit() else Path(name).stem
