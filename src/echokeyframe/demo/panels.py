"""The page's panels as HTML. Pictures and downloads are inlined, so the server has no file to hand to anyone else."""

import io
from html import escape
from itertools import pairwise
from pathlib import Path

from echokeyframe.demo.review import Review, data_uri
from echokeyframe.plots import plot_curve
from echokeyframe.result import Result

MOST_SHOWN_EVENTS = 24


def message(headline: str, *details: str, is_problem: bool = False) -> str:
    lines = "".join(f"<br>{escape(detail)}" for detail in details)
    return f'<div class="ek-message{" problem" * is_problem}" role="status"><b>{escape(headline)}</b>{lines}</div>'


def summary(review: Review) -> str:
    result = review.result
    pace = f"at {result['fps']:.1f} fps" if result["fps"] else "with no known frame rate, so there are no times"
    clip = f"{result['source']}: {result['n_frames']} frames {pace}."
    if not result["events"]:
        return message("No heartbeat found", clip, "If you can see one, mark its frames below.", is_problem=True)
    count, rate = len(result["beats"]), result["heart_rate_bpm"]
    headline = [
        f"{count} beat{'s' * (count != 1)}" if count else "Part of a beat",
        f"{rate:.0f} bpm" if rate else None,
        result["view"],
    ]
    events = "; ".join(
        f"{kind} at frame {', '.join(map(str, frames))}" for kind, frames in _frames_by_kind(result) if frames
    )
    repeats = [
        f"There are two {first['type']} marks in a row, at frames {first['frame']} and {second['frame']}."
        for first, second in pairwise(result["events"])
        if first["type"] == second["type"]
    ]
    edited = ["With your corrections."] * review.is_corrected
    return message(
        " · ".join(filter(None, headline)),
        f"{events}.",
        clip,
        *edited,
        *repeats,
        *result["warnings"],
        is_problem=bool(repeats),
    )


def keyframes(review: Review) -> str:
    """Each beat's ED beside its ES. Events whose partner is outside the clip come last."""
    result = review.result
    events = [event["frame"] for event in result["events"][:MOST_SHOWN_EVENTS]]
    groups = {f"Beat {number}": [beat["ed_frame"], beat["es_frame"]] for number, beat in enumerate(result["beats"], 1)}
    paired = {frame for frames in groups.values() for frame in frames}
    groups["Partial beats"] = [frame for frame in events if frame not in paired]
    figures = []
    for title, frames in groups.items():
        if frames and set(frames) <= set(events):
            caption = ", ".join(f"{review.keyframes[frame].type} {frame}" for frame in frames)
            images = "".join(_image(review, frame, "") for frame in frames)
            figures.append(f"<figure><figcaption>{title}: {caption}</figcaption>{images}</figure>")
    more = "<p>Later beats are in the table, and on the slider below.</p>" * (len(result["events"]) > MOST_SHOWN_EVENTS)
    return f'<div class="ek-beats">{"".join(figures)}</div>{more}'


def beat_table(result: Result) -> str:
    def cell(value: float | None) -> str:
        return "-" if value is None else f"{value:.0f}"

    scores = {event["frame"]: event["score"] for event in result["events"]}
    rows = [
        [
            str(number),
            *map(cell, (beat["ed_frame"], beat["es_frame"], beat["systole_ms"], beat["cycle_ms"])),
            {True: "regular", False: "irregular", None: "-"}[beat["regular"]],
            f"{min(scores[beat['ed_frame']], scores[beat['es_frame']]):.2f}",
        ]
        for number, beat in enumerate(result["beats"], 1)
    ]
    if not rows:
        return "<p>The table lists each ED that has an ES after it. This clip has none.</p>" * bool(result["events"])
    head = "".join(
        f"<th>{name}</th>"
        for name in ("Beat", "ED frame", "ES frame", "Systole (ms)", "Cycle (ms)", "Rhythm", "Score (0-1)")
    )
    body = "".join(f"<tr>{''.join(f'<td>{text}</td>' for text in row)}</tr>" for row in rows)
    return f'<div class="ek-table"><table><thead><tr>{head}</tr></thead><tbody>{body}</tbody></table></div>'


def curve(result: Result) -> str:
    if not result["events"]:
        return ""
    plot_curve(result).savefig(buffer := io.BytesIO(), format="png", dpi=110)
    picture = data_uri(buffer.getvalue(), "image/png")
    return f'<img class="ek-wide" alt="The phase curve, with ED and ES marked" src="{picture}">'


def video(review: Review) -> str:
    return f'<video class="ek-picture" src="{review.video_uri()}" autoplay loop muted playsinline controls></video>'


def frame(review: Review, index: int) -> str:
    return _image(review, index, "ek-picture")


def downloads(review: Review) -> str:
    stem = escape(Path(review.detected["source"] or "clip").stem)
    files = {
        "csv": data_uri(review.to_csv().encode(), "text/csv"),
        "json": data_uri(review.to_json().encode(), "application/json"),
    }
    return "".join(
        f'<a class="ek-download" download="{stem}.{kind}" href="{uri}">Download {kind.upper()}</a>'
        for kind, uri in files.items()
    )


def _image(review: Review, index: int, style: str) -> str:
    keyframe = review.keyframes.get(index)
    description = f"{keyframe.type}, frame {index}" if keyframe else f"frame {index}"
    return f'<img class="{style}" alt="{description}" src="{review.frame_uri(index)}">'


def _frames_by_kind(result: Result) -> list[tuple[str, list[int]]]:
    return [("ED", result["ed_frames"]), ("ES", result["es_frames"])]
