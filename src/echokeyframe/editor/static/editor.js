// The open clip, its frame and its marks. Stepping and editing never wait for the server.

import * as edits from "./marks.js";
import { post } from "./reel.js";
import * as view from "./view.js";

const SPEEDS = [
  { name: "1×", factor: 1 },
  { name: "½×", factor: 0.5 },
  { name: "¼×", factor: 0.25 },
];
// For a clip that has no frame rate.
const PLAYBACK_FPS = 25;

export class Editor {
  clip = null;
  reel = null;
  frame = 0;
  marks = [];
  history = [];
  /** What the stage says while it has no picture. */
  notice = "";
  speed = SPEEDS[0];
  isPlaying = false;
  showsWhole = false;
  /** Called whenever the marks change, as they do when a clip opens or closes. */
  onchange = () => {};
  #reelFor = null;
  #keptMarks = [];
  #animation = 0;

  get fps() {
    return this.clip?.result.fps ?? PLAYBACK_FPS;
  }

  get hasUnkeptEdits() {
    return !edits.areSame(this.marks, this.#keptMarks);
  }

  /** The marks, as the server takes them. */
  get frames() {
    return { ed_frames: edits.framesOf(this.marks, "ED"), es_frames: edits.framesOf(this.marks, "ES") };
  }

  /** All that the server needs to work out the beats, since it keeps nothing between calls. */
  get draft() {
    return { result: this.clip.result, times_s: this.clip.times_s, ...this.frames };
  }

  /** Show a clip in place of any other. `reelFor(showsWhole)` gives its Reel. */
  open(reelFor, notice) {
    this.close(notice);
    this.#reelFor = reelFor;
    this.#loadReel();
  }

  close(notice = "") {
    if (this.reel) this.reel.onchange = () => {};
    Object.assign(this, { reel: null, frame: 0, notice });
    this.#reelFor = null;
    this.#start(null);
  }

  /** Note that these marks are now saved or downloaded. */
  keep(marks) {
    this.#keptMarks = marks;
  }

  mayLeave() {
    return !this.hasUnkeptEdits || confirm("Your corrections to this clip are not saved. Discard them?");
  }

  goTo(frame = this.frame) {
    this.isPlaying = false;
    this.frame = this.#inside(frame);
    view.drawFrame(this);
  }

  togglePlay() {
    this.isPlaying = !this.isPlaying;
    this.#play();
    view.drawFrame(this);
  }

  changeSpeed() {
    this.speed = SPEEDS[(SPEEDS.indexOf(this.speed) + 1) % SPEEDS.length];
    view.drawFrame(this);
  }

  toggleWhole() {
    this.showsWhole = !this.showsWhole;
    this.reel.onchange = () => {};
    this.#loadReel();
    view.drawMarks(this);
  }

  /** Say that this frame is an ED or an ES: a near one moves here, or else one is added. */
  markHere(type, { alwaysAdds = false } = {}) {
    const near = !alwaysAdds && edits.markToCorrect(this.marks, type, this.frame, this.fps);
    this.edit(near ? edits.moved(this.marks, near, this.frame) : edits.added(this.marks, type, this.frame));
  }

  /** Carry the mark on this frame, if there is one, to another frame. */
  carryTo(frame, options) {
    const mark = edits.markAt(this.marks, this.frame);
    if (!mark) return this.goTo(frame);
    const target = edits.freeFrame(this.marks, mark, this.#inside(frame));
    this.edit(edits.moved(this.marks, mark, target), { ...options, frame: target });
  }

  /** With `joinsLast`, one undo takes back this edit and the one before, as the steps of a drag need. */
  edit(marks, { frame = this.frame, joinsLast = false } = {}) {
    if (!edits.areSame(marks, this.marks)) {
      if (!joinsLast) this.history.push({ marks: this.marks, frame: this.frame });
      this.#setMarks(marks);
    }
    this.goTo(frame);
  }

  undo() {
    const before = this.history.pop();
    if (before) this.edit(before.marks, { frame: before.frame, joinsLast: true });
  }

  #inside(frame) {
    return Math.min(Math.max(frame, 0), this.clip.result.n_frames - 1);
  }

  #loadReel() {
    const reel = (this.reel = this.#reelFor(this.showsWhole));
    reel.onchange = (arrived = this.frame) => {
      if (reel.clip && !this.clip) this.#start(reel.clip);
      if (arrived === this.frame) view.drawFrame(this);
      view.drawThumbnail(reel, arrived);
    };
    reel.onchange();
  }

  #start(clip) {
    this.clip = clip;
    this.history = [];
    this.marks = this.#keptMarks = clip?.marks ?? [];
    this.frame = edits.framesOf(this.marks, "ED")[0] ?? this.marks[0]?.frame ?? 0;
    view.drawClip(this);
    view.drawMarks(this);
    view.drawSummary(clip, clip?.summary);
    view.drawFrame(this);
    this.onchange();
    this.#play();
  }

  async #setMarks(marks) {
    this.marks = marks;
    view.drawMarks(this);
    this.onchange();
    const summary = await post("summary", this.draft).catch((error) => ({ notes: [error.message] }));
    if (marks === this.marks) view.drawSummary(this.clip, summary);
  }

  /** Play while `isPlaying` holds. It holds from one clip to the next, for a reader who judges them in motion. */
  #play() {
    cancelAnimationFrame(this.#animation);
    let before = null;
    let framesDue = 0;
    const tick = (now) => {
      if (!this.isPlaying || !this.clip) return;
      framesDue += ((now - (before ?? now)) / 1000) * this.fps * this.speed.factor;
      before = now;
      if (framesDue >= 1) this.#advance(Math.floor(framesDue));
      framesDue %= 1;
      this.#animation = requestAnimationFrame(tick);
    };
    this.#animation = requestAnimationFrame(tick);
  }

  /** A screen slower than the clip skips frames, but never a marked one. */
  #advance(count) {
    const last = this.clip.result.n_frames - 1;
    const nextStop = edits.markAfter(this.marks, this.frame)?.frame ?? last;
    const frame = this.frame === last ? 0 : Math.min(this.frame + count, nextStop);
    if (!this.reel.pictures[frame]) return;
    this.frame = frame;
    view.drawFrame(this);
  }
}
