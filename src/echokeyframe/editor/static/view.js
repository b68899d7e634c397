// Draws the editor's state. All text goes in as text, and never as HTML.

import { markAt, markToCorrect } from "./marks.js";

const THUMBNAIL_WIDTH = 360;

export const part = (id) => document.getElementById(id);

export function make(tag, properties = {}, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

export function say(message, { isProblem = false } = {}) {
  part("message").textContent = message;
  part("message").classList.toggle("is-problem", isProblem);
}

/** The picture, its number and its mark, together, so that they cannot part. */
export function drawFrame({ clip, reel, frame, marks, notice, fps, isPlaying, showsWhole, speed }) {
  const picture = reel?.pictures[frame];
  const type = markAt(marks, frame)?.type ?? "";
  paint(part("picture"), picture, picture?.width);
  part("picture").ariaLabel = `${type} frame ${frame}`.trim();
  part("stage").dataset.mark = part("badge").textContent = type;
  part("stage-note").textContent = picture ? "" : (reel?.problem ?? notice);
  part("frame").value = frame;
  part("play").ariaPressed = isPlaying;
  part("whole").ariaPressed = showsWhole;
  part("speed-name").textContent = speed.name;
  part("controls").disabled = !clip;
  if (!clip) return;
  part("delete").disabled = !type;
  for (const kind of ["ED", "ES"]) {
    part(`verb-${kind}`).textContent = markToCorrect(marks, kind, frame, fps) ? "Move" : "Add";
  }
  for (const thumbnail of part("keyframes").children) {
    const isCurrent = Number(thumbnail.value) === frame;
    thumbnail.ariaCurrent = isCurrent;
    if (isCurrent && !isPlaying) keepThumbnailInView(thumbnail);
  }
  place(part("cursor"), frame, clip);
  keepCursorInView();
}

/** What editing never changes: the name, the phase curve and the R waves. */
export function drawClip({ clip }) {
  const phase = clip?.phase ?? [];
  const rWaves = clip?.result.r_wave_frames ?? [];
  part("editor").classList.toggle("is-empty", !clip);
  part("clip-name").textContent = clip?.title ?? "";
  part("last-frame").textContent = clip ? clip.result.n_frames - 1 : "";
  part("curve").setAttribute("viewBox", `-0.5 0 ${phase.length || 1} 1`);
  part("curve").firstElementChild.setAttribute("points", phase.map((value, frame) => [frame, 1 - value]).join(" "));
  part("r-waves").replaceChildren(...rWaves.map((frame) => place(make("span", {}, "R"), frame, clip)));
}

export function drawMarks({ clip, reel, marks, history }) {
  const handle = ({ type, frame }) => make("span", { className: type, title: `${type}, frame ${frame}` }, type);
  const handles = marks.map((mark) => Object.assign(place(handle(mark), mark.frame, clip), { mark }));
  part("marks").replaceChildren(...handles);
  part("track").style.setProperty("--marks", marks.length);
  part("undo").disabled = !history.length;

  const thumbnail = ({ type, frame }) =>
    make("button", { className: type, value: frame }, make("canvas"), `${type} ${frame}`);
  part("keyframes").replaceChildren(...marks.map(thumbnail));
  for (const { frame } of marks) drawThumbnail(reel, frame);
}

export function drawThumbnail(reel, frame) {
  const canvas = part("keyframes").querySelector(`[value="${frame}"] canvas`);
  if (canvas) paint(canvas, reel.pictures[frame], THUMBNAIL_WIDTH);
}

/** The server's account of the marks: the rate, the confidence, the warnings, the beats and the gaps. */
export function drawSummary(clip, { headline = "", trust = "", is_doubtful, notes = [], beats = [], gaps = [] } = {}) {
  part("headline").textContent = headline;
  part("trust").textContent = trust;
  part("trust").classList.toggle("is-doubtful", Boolean(is_doubtful));
  part("notes").replaceChildren(...notes.map((note) => make("li", {}, note)));
  part("beats").hidden = !beats.length;
  const row = (cells) => make("tr", {}, ...cells.map((cell) => make("td", {}, cell)));
  part("beats").tBodies[0].replaceChildren(...beats.map(row));
  const shade = ([first, last]) => {
    const band = place(make("span", { title: "No beat is counted across this gap" }), first, clip);
    band.style.width = `${(100 * (last - first)) / clip.result.n_frames}%`;
    return band;
  };
  part("gaps").replaceChildren(...gaps.map(shade));
}

/** The frame under a pointer on the timeline. It may lie outside the clip. */
export function frameUnder(pointer, clip) {
  const { left, width } = part("track").getBoundingClientRect();
  return Math.floor(((pointer.clientX - left) / width) * clip.result.n_frames);
}

function place(element, frame, clip) {
  element.style.left = `${(100 * (frame + 0.5)) / clip.result.n_frames}%`;
  return element;
}

/** A clip with many beats has a timeline wider than the page. */
function keepCursorInView() {
  const timeline = part("timeline");
  const box = timeline.getBoundingClientRect();
  const { left } = part("cursor").getBoundingClientRect();
  if (left < box.left || left > box.right) timeline.scrollLeft += left - (box.left + box.right) / 2;
}

/** Unlike `scrollIntoView`, this never scrolls the page, which on a phone would hide the picture. */
function keepThumbnailInView(thumbnail) {
  const list = thumbnail.parentElement;
  const [box, { top, bottom }] = [list.getBoundingClientRect(), thumbnail.getBoundingClientRect()];
  list.scrollTop += Math.min(top - box.top, 0) || Math.max(bottom - box.bottom, 0);
}

function paint(canvas, picture, width) {
  canvas.hidden = !picture;
  if (!picture) return;
  canvas.width = width;
  canvas.height = Math.round((width * picture.height) / picture.width);
  canvas.getContext("2d").drawImage(picture, 0, 0, canvas.width, canvas.height);
}
