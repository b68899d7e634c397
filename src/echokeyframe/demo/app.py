"""The demo's layout and events."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import gradio as gr
from starlette.middleware import Middleware
from starlette.responses import Response
from starlette.types import ASGIApp, Receive, Scope, Send

from echokeyframe.clip import Clip
from echokeyframe.demo import panels
from echokeyframe.demo.examples import EXAMPLES
from echokeyframe.demo.review import Review
from echokeyframe.errors import EchoKeyframeError
from echokeyframe.hub import BUNDLED, DEFAULT_MODEL
from echokeyframe.io import read_clip, usable_cores
from echokeyframe.pipeline import EchoKeyframePipeline, load
from echokeyframe.plots import sector_pictures
from echokeyframe.result import Result, failed_result

MAX_UPLOAD_MB = 500
MAX_FRAMES = 3000
_UPLOAD_LIFE_S = 60
_SESSION_LIFE_S = 3600
_SESSIONS = 50
_AT_ONCE = 5
_INTRODUCTION = f"""# echokeyframe
Finds the end-diastole (ED) and end-systole (ES) frames of every beat. Research software, not a medical device.

**Do not upload identifiable patient data to a public Space.** Run `echokeyframe demo` on your own machine for that.
Uploads of up to {MAX_UPLOAD_MB} MB are taken, and are deleted from disk after about a minute."""

Upload = tuple[str, bytes]
Updates = dict[Any, Any]


def launch(host: str | None = "127.0.0.1", port: int | None = None, extra_models: Sequence[str] = ()) -> None:
    """Serve the demo until interrupted. A `host` of None leaves the address to Gradio, as a Space needs."""
    pipelines = {name: load(name) for name in BUNDLED} | {
        f"yours: {Path(name).name}": load(name) for name in extra_models
    }
    _Page(pipelines).blocks.queue(default_concurrency_limit=_AT_ONCE, max_size=_SESSIONS).launch(
        server_name=host,
        server_port=port,
        share=False,
        max_file_size=f"{MAX_UPLOAD_MB}mb",
        app_kwargs={"middleware": [Middleware(_serve_no_files)]},
        state_session_capacity=_SESSIONS,
        run_history=False,
        enable_monitoring=False,
        ssr_mode=False,
        footer_links=["api"],
        theme=gr.themes.Default(primary_hue="sky", font=["system-ui", "sans-serif"], font_mono=["monospace"]),
        css_paths=Path(__file__).with_name("page.css"),
    )


def _serve_no_files(app: ASGIApp) -> ASGIApp:
    """Gradio hands an upload to anyone who has its path. This page never needs one back."""

    async def guarded(scope: Scope, receive: Receive, send: Send) -> None:
        is_file = re.search(r"/file[=/]", scope.get("path", ""))
        await (Response(status_code=403) if is_file else app)(scope, receive, send)

    return guarded


class _Page:
    def __init__(self, pipelines: dict[str, EchoKeyframePipeline]) -> None:
        self.pipelines = pipelines
        # The first call of each is slow, and no visitor should wait for it.
        panels.curve(pipelines[DEFAULT_MODEL](next(iter(EXAMPLES.values()))()[1], return_curves=True))
        # Two visitors who upload one file share its path, so uploads are deleted by age and not on use.
        self.blocks = gr.Blocks(title="echokeyframe", analytics_enabled=False, delete_cache=(10, _UPLOAD_LIFE_S))
        with self.blocks:
            self._lay_out()
            self._connect()

    def _lay_out(self) -> None:
        self.upload, self.review = (gr.State(time_to_live=_SESSION_LIFE_S) for _ in range(2))
        gr.Markdown(_INTRODUCTION)
        with gr.Row():
            self.file = gr.File(label="A DICOM loop or a video", height=170, elem_id="upload", scale=3)
            with gr.Column(scale=2):
                self.model = gr.Radio(
                    list(self.pipelines), value=DEFAULT_MODEL, label="Model", info="compact is the most accurate."
                )
                with gr.Row():
                    self.examples = {name: gr.Button(name, size="sm", min_width=130) for name in EXAMPLES}
        self.summary = gr.HTML(elem_id="summary")
        self.keyframes = gr.HTML(elem_id="keyframes")
        self.table = gr.HTML(elem_id="beats")
        with gr.Column(visible=False) as self.details:
            with gr.Row():
                with gr.Column(scale=2):
                    self.video = gr.HTML(elem_id="video")
                with gr.Column(scale=3):
                    self.curve = gr.HTML(elem_id="curve")
            gr.Markdown("## Check and correct\nFrames are counted from 0. Most DICOM viewers count from 1.")
            with gr.Row():
                with gr.Column():
                    self.frame = gr.HTML(elem_id="frame")
                with gr.Column():
                    self.slider = gr.Slider(0, 1, step=1, label="Frame", buttons=[], elem_id="slider")
                    self.buttons: dict[str, gr.Button] = {}
                    for names in (
                        ("◀ Frame", "Frame ▶"),
                        ("◀ Event", "Event ▶"),
                        ("Move nearest event here",),
                        ("Add ED", "Add ES"),
                        ("Delete this event", "Undo all changes"),
                    ):
                        with gr.Row():
                            self.buttons |= {name: gr.Button(name, size="md", min_width=120) for name in names}
            self.complete = gr.Checkbox(
                label="I have checked every beat of this clip", info="Training then uses all of it."
            )
            self.downloads = gr.HTML(elem_id="downloads")

    def _connect(self) -> None:
        private: dict[str, Any] = {"api_visibility": "private", "show_progress": "hidden"}
        shown = [
            self.summary,
            self.keyframes,
            self.table,
            self.video,
            self.curve,
            self.frame,
            self.slider,
            self.downloads,
        ]
        loading: dict[str, Any] = {
            "outputs": [*shown, self.upload, self.review, self.details, self.complete, self.file],
            **private,
        }
        self.file.upload(
            lambda path, model: (yield from self._show(_read(path), model)), [self.file, self.model], **loading
        )
        self.model.input(self._show, [self.upload, self.model], **loading)
        for name, button in self.examples.items():
            button.click(partial(self._show_example, name), [self.model], **loading)
        self.file.clear(lambda: self._cleared(""), **loading)

        editing: dict[str, Any] = {"inputs": [self.review, self.slider], "outputs": shown, **private}
        self.slider.input(partial(self._go, lambda _, frame: frame), trigger_mode="always_last", **editing)
        moves: dict[str, Callable[[Review, int], int]] = {
            "◀ Frame": lambda _, frame: frame - 1,
            "Frame ▶": lambda _, frame: frame + 1,
            "◀ Event": lambda review, frame: max((other for other in review.keyframes if other < frame), default=frame),
            "Event ▶": lambda review, frame: min((other for other in review.keyframes if other > frame), default=frame),
        }
        edits: dict[str, Callable[[Review, int], None]] = {
            "Move nearest event here": Review.move_nearest,
            "Add ED": lambda review, frame: review.mark(frame, "ED"),
            "Add ES": lambda review, frame: review.mark(frame, "ES"),
            "Delete this event": Review.delete,
            "Undo all changes": lambda review, _: review.reset(),
        }
        for name, move in moves.items():
            self.buttons[name].click(partial(self._go, move), **editing)
        for name, edit in edits.items():
            self.buttons[name].click(partial(self._edit, edit), trigger_mode="multiple", **editing)
        self.complete.input(_mark_complete, [self.review, self.complete], self.downloads, **private)
        gr.Button(visible=False).click(
            self._detect, [gr.File(visible=False, label="file"), self.model], gr.JSON(visible=False), api_name="detect"
        )

    def _detect(self, file: str, model: str = DEFAULT_MODEL) -> Result:
        """The pipeline's result for one DICOM loop or video. A file that cannot be read gives the status `error`."""
        if not file:
            return failed_result(None, "No file was sent.")
        name, data = _read(file)
        try:
            return self.pipelines[model](_decode(name, data))
        except EchoKeyframeError as error:
            return failed_result(name, str(error))

    def _show_example(self, name: str, model: str) -> Iterator[Updates]:
        for updates in self._show(EXAMPLES[name](), model):
            yield updates | {self.file: None}

    def _show(self, upload: Upload | None, model: str) -> Iterator[Updates]:
        """The keyframes first, and then the parts that need every frame at full size."""
        if upload is None:
            yield self._cleared("")
            return
        yield self._cleared(panels.message("Analysing…"))
        try:
            clip = _decode(*upload)
            result = self.pipelines[model](clip, return_curves=True)
            review = Review(clip, result)
            first_events = [event["frame"] for event in result["events"][: panels.MOST_SHOWN_EVENTS]]
            review.keep_pictures(sector_pictures(upload[1], result, first_events))
            yield self._findings(review) | {self.upload: upload}
            review.keep_pictures(sector_pictures(upload[1], result))
        except EchoKeyframeError as error:
            yield self._cleared(panels.message("This file could not be analysed", str(error), is_problem=True))
            return
        start = min(review.keyframes, default=0)
        yield self._review_panels(review, start) | {
            self.review: review,
            self.details: gr.Column(visible=True),
            self.slider: gr.Slider(maximum=len(clip.frames) - 1, value=start),
            self.video: panels.video(review),
        }

    def _cleared(self, summary: str) -> Updates:
        blank = dict.fromkeys((self.keyframes, self.table, self.video, self.curve, self.frame, self.downloads), "")
        return blank | {
            self.summary: summary,
            self.upload: None,
            self.review: None,
            self.details: gr.Column(visible=False),
            self.complete: False,
        }

    def _findings(self, review: Review) -> Updates:
        return {
            self.summary: panels.summary(review),
            self.keyframes: panels.keyframes(review),
            self.table: panels.beat_table(review.result),
        }

    def _review_panels(self, review: Review, frame: int) -> Updates:
        return {
            self.curve: panels.curve(review.result),
            self.frame: panels.frame(review, frame),
            self.downloads: panels.downloads(review),
        }

    def _go(self, move: Callable[[Review, int], int], review: Review | None, frame: float | None) -> Updates:
        review = _required(review)
        target = _inside(review, move(review, _inside(review, frame)))
        return {self.frame: panels.frame(review, target)} | ({self.slider: target} if target != frame else {})

    def _edit(
        self, edit: Callable[[Review, int], None], review: Review | None, frame: float | None
    ) -> Iterator[Updates]:
        review = _required(review)
        edit(review, _inside(review, frame))
        yield self._findings(review) | self._review_panels(review, _inside(review, frame))
        yield {self.video: panels.video(review)}


def _read(path: str) -> Upload:
    return Path(path).name, Path(path).read_bytes()


def _decode(name: str, data: bytes) -> Clip:
    try:
        clip = read_clip(data, threads=usable_cores())
    except EchoKeyframeError as error:
        raise EchoKeyframeError(f"{name}: {str(error).partition(': ')[2]}") from None
    if len(clip.frames) > MAX_FRAMES:
        raise EchoKeyframeError(
            f"{name}: the demo takes up to {MAX_FRAMES:,} frames. Use `echokeyframe detect` for longer clips."
        )
    return replace(clip, source=name)


def _required(review: Review | None) -> Review:
    if review is None:
        raise gr.Error("This clip is no longer held on the server. Upload it again.", print_exception=False)
    return review


def _inside(review: Review, frame: float | None) -> int:
    return min(max(int(frame or 0), 0), len(review.clip.frames) - 1)


def _mark_complete(review: Review | None, is_complete: bool) -> str:
    review = _required(review)
    review.is_complete = is_complete
    return panels.downloads(review)
