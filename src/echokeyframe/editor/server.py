"""The Gradio page that holds the editor, and the routes that its script calls."""

import json
import re
import signal
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path
from string import Template
from typing import Any

import gradio as gr
from fastapi import FastAPI, Request
from fastapi.middleware import Middleware
from fastapi.responses import JSONResponse, Response
from fastapi.routing import Mount
from fastapi.staticfiles import StaticFiles
from starlette.datastructures import MutableHeaders
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from echokeyframe.editor.summary import Draft, Summary, summarise
from echokeyframe.errors import EchoKeyframeError

_STATIC = Path(__file__).with_name("static")
# Gradio's own script lies in a subfolder, so a bare import would start from there.
_START_SCRIPT = "import(new URL('editor/page/page.js', document.baseURI))"


class _AsciiJson(JSONResponse):
    """A file's name on disk need not be valid UTF-8."""

    def render(self, content: Any) -> bytes:
        return json.dumps(content).encode()


def editor_page(title: str, page_folder: Path) -> gr.Blocks:
    """The editor, with the `header.html`, `verdict.html` and `page.js` of `page_folder`."""
    slots = {name: (page_folder / f"{name}.html").read_text("utf-8") for name in ("header", "verdict")}
    html = Template((_STATIC / "editor.html").read_text("utf-8")).substitute(slots)
    with gr.Blocks(title=title, analytics_enabled=False, fill_width=True) as blocks:
        gr.HTML(html, js_on_load=_START_SCRIPT, apply_default_css=False)
    return blocks


def editor_routes(page_folder: Path) -> FastAPI:
    """The routes that every editor needs. A page adds its own, and all are served below `/editor`."""
    routes = FastAPI(openapi_url=None, default_response_class=_AsciiJson)
    routes.mount("/static", StaticFiles(directory=_STATIC))
    routes.mount("/page", StaticFiles(directory=page_folder))

    @routes.post("/summary", response_model=None)
    def summary(draft: Draft) -> Summary:
        return summarise(draft.corrected())

    @routes.exception_handler(EchoKeyframeError)
    @routes.exception_handler(OSError)
    def explain(_: Request, error: Exception) -> Response:
        return _AsciiJson({"problem": str(error)}, status_code=400)

    return routes


@contextmanager
def serving(
    blocks: gr.Blocks, routes: FastAPI, guards: Sequence[Middleware] = (), **launch_options: Any
) -> Iterator[str]:
    """Serve a page and its routes in the background, and give its address."""
    _, address, _ = blocks.launch(
        app_kwargs={
            "routes": [Mount("/editor", routes, middleware=[Middleware(_never_cached)])],
            # Gradio hands an upload to anyone who has its path. The editor never needs one back.
            "middleware": [*guards, refusing("/file[=/]")],
        },
        theme=gr.themes.Default(primary_hue="sky", font=["system-ui", "sans-serif"], font_mono=["monospace"]),
        head=f"<style>{(_STATIC / 'editor.css').read_text('utf-8')}</style>",
        share=False,
        run_history=False,
        enable_monitoring=False,
        ssr_mode=False,
        prevent_thread_lock=True,
        quiet=True,
        **launch_options,
    )
    try:
        yield address
    finally:
        blocks.close(verbose=False)


def serve_until_stopped(server: AbstractContextManager[str]) -> None:
    """Print a server's address, and keep it up until Ctrl-C, a plain `kill` or the closing of its terminal."""
    if threading.current_thread() is threading.main_thread():
        for stop in signal.Signals:
            # By default these end the process at once, with no cleaning up.
            if stop.name in ("SIGTERM", "SIGHUP") and signal.getsignal(stop) == signal.SIG_DFL:
                signal.signal(stop, signal.default_int_handler)
    with server as address, suppress(KeyboardInterrupt):
        print(f"Open {address} in a browser. Ctrl-C stops it.", flush=True)
        while True:
            time.sleep(1)


def refusing(path_pattern: str) -> Middleware:
    """A guard that answers 403 for every path in which the pattern is found."""

    def guard(app: ASGIApp) -> ASGIApp:
        async def guarded(scope: Scope, receive: Receive, send: Send) -> None:
            is_refused = re.search(path_pattern, scope.get("path", ""))
            await (Response(status_code=403) if is_refused else app)(scope, receive, send)

        return guarded

    return Middleware(guard)


def _never_cached(app: ASGIApp) -> ASGIApp:
    """Keeps patients' pictures out of the browser's cache on disk."""

    async def marked(scope: Scope, receive: Receive, send: Send) -> None:
        async def send_marked(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message)["Cache-Control"] = "no-store"
            await send(message)

        await app(scope, receive, send_marked)

    return marked
