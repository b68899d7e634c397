// Keys, buttons and pointers. A button's `data-key` names its key, so that both do the same thing.

import { markAfter, markBefore, removed, swapped } from "./marks.js";
import { frameUnder, part } from "./view.js";

// Any other key acts once however long it is held, so that a held Enter accepts no unseen clip.
const REPEATING_KEYS = ["arrowleft", "arrowright", "arrowup", "arrowdown"];
const NEW_NUMBER_AFTER_MS = 2000;

let lastDigitAt = 0;

/** Wire the page to `editor`. `pageActions` adds the page's own keys, and `isBusy()` holds every key back. */
export function connect(editor, pageActions, isBusy = () => false) {
  const clipActions = actionsOn(editor);
  const actionFor = (key) => pageActions[key] ?? (editor.clip && clipActions[key]);
  const act = (key, withShift) => isBusy() || actionFor(key)?.(withShift);

  document.addEventListener("keydown", (event) => {
    const key = event.key.toLowerCase();
    if (belongsToBrowser(event, key)) return;
    if (/^\d$/.test(key)) return typeFrame(event);
    if (!actionFor(key)) return;
    event.preventDefault();
    document.activeElement.blur();
    if (!event.repeat || REPEATING_KEYS.includes(key)) act(key, event.shiftKey);
  });

  part("editor").addEventListener("click", (event) => {
    const button = event.target.closest("button");
    // After a click with a pointer, Space and Enter must not press the button again.
    if (event.detail) button?.blur();
    if (button?.dataset.key) act(button.dataset.key, event.shiftKey);
    if (button?.parentElement === part("keyframes")) editor.goTo(Number(button.value));
  });
  part("editor").addEventListener("change", (event) => event.target.blur());
  window.addEventListener("beforeunload", (event) => editor.hasUnkeptEdits && event.preventDefault());
  connectFrameBox(editor);
  connectTimeline(editor);
  part("editor").inert = false;
}

function actionsOn(editor) {
  const step = (by) => (withShift) => (withShift ? editor.carryTo(editor.frame + by) : editor.goTo(editor.frame + by));
  const remove = () => editor.edit(removed(editor.marks, editor.frame));
  return {
    " ": () => editor.togglePlay(),
    arrowleft: step(-1),
    arrowright: step(1),
    arrowup: () => editor.goTo((markBefore(editor.marks, editor.frame) ?? editor.marks.at(-1))?.frame),
    arrowdown: () => editor.goTo((markAfter(editor.marks, editor.frame) ?? editor.marks[0])?.frame),
    home: () => editor.goTo(0),
    end: () => editor.goTo(Infinity),
    d: (withShift) => editor.markHere("ED", { alwaysAdds: withShift }),
    s: (withShift) => editor.markHere("ES", { alwaysAdds: withShift }),
    delete: remove,
    backspace: remove,
    x: () => editor.edit(swapped(editor.marks)),
    z: () => editor.undo(),
    w: () => editor.toggleWhole(),
    v: () => editor.changeSpeed(),
  };
}

function belongsToBrowser({ target, altKey, ctrlKey, metaKey }, key) {
  if (target.matches("select, textarea, input:not(#frame)")) return true;
  if (altKey || ((ctrlKey || metaKey) && key !== "z")) return true;
  if (target === part("frame")) return ["backspace", "delete", "enter"].includes(key);
  return target.matches("button, summary, a") && ["enter", " "].includes(key);
}

/** A digit, typed anywhere, goes to the frame box. After a pause it starts a new number. */
function typeFrame({ timeStamp }) {
  part("frame").focus();
  if (timeStamp - lastDigitAt > NEW_NUMBER_AFTER_MS) part("frame").select();
  lastDigitAt = timeStamp;
}

function connectFrameBox(editor) {
  const box = part("frame");
  box.addEventListener("focus", () => {
    editor.goTo();
    box.select();
  });
  box.addEventListener("input", () => box.value && editor.goTo(Number(box.value.replace(/\D/g, ""))));
  box.addEventListener("keydown", (event) => event.key === "Enter" && box.blur());
  box.addEventListener("blur", () => (box.value = editor.frame));
}

/** Dragging a mark carries it. Dragging anywhere else steps through the frames. */
function connectTimeline(editor) {
  const track = part("track");
  track.addEventListener("pointerdown", (press) => {
    if (!editor.clip || press.button) return;
    const { mark } = press.target;
    const start = frameUnder(press, editor.clip);
    const editsBefore = editor.history.length;
    editor.goTo(mark?.frame ?? start);
    track.setPointerCapture(press.pointerId);
    const { clip } = editor;
    track.onpointermove = (move) => {
      if (clip !== editor.clip) return;
      const frame = frameUnder(move, clip);
      if (mark) editor.carryTo(mark.frame + frame - start, { joinsLast: editor.history.length > editsBefore });
      else editor.goTo(frame);
    };
  });
  track.addEventListener("lostpointercapture", () => (track.onpointermove = null));
}
