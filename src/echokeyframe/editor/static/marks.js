// Edits to a clip's marks, a list of {type, frame} in order of frame. Each edit returns a new list.

// Under half a cycle, so that the ED of a missed beat is added and does not pull its neighbour over.
const REACH_IN_CYCLES = 0.4;
// Stands in for the cycle until two marks of one type give it.
const USUAL_CYCLE_S = 0.8;

export const markAt = (marks, frame) => marks.find((mark) => mark.frame === frame);
export const markBefore = (marks, frame) => marks.findLast((mark) => mark.frame < frame);
export const markAfter = (marks, frame) => marks.find((mark) => mark.frame > frame);
export const framesOf = (marks, type) => marks.filter((mark) => mark.type === type).map((mark) => mark.frame);
export const areSame = (marks, others) => JSON.stringify(marks) === JSON.stringify(others);

export const removed = (marks, frame) => marks.filter((mark) => mark.frame !== frame);
export const swapped = (marks) => marks.map(({ type, frame }) => ({ type: type === "ED" ? "ES" : "ED", frame }));
export const added = (marks, type, frame) =>
  [...removed(marks, frame), { type, frame }].sort((one, other) => one.frame - other.frame);
export const moved = (marks, mark, frame) => added(removed(marks, mark.frame), mark.type, frame);

/** The nearest to `frame` that `mark` can go without passing a neighbour. */
export function freeFrame(marks, mark, frame) {
  const first = (markBefore(marks, mark.frame)?.frame ?? -Infinity) + 1;
  const last = (markAfter(marks, mark.frame)?.frame ?? Infinity) - 1;
  return Math.min(Math.max(frame, first), last);
}

/** The mark that "ED is here" or "ES is here" corrects, or undefined where it means a new one. */
export function markToCorrect(marks, type, frame, fps) {
  const reach = REACH_IN_CYCLES * (cycleLength(marks) ?? USUAL_CYCLE_S * fps);
  const distance = (mark) => Math.abs(mark.frame - frame);
  return [markBefore(marks, frame), markAt(marks, frame), markAfter(marks, frame)]
    .filter((mark) => mark?.type === type && distance(mark) <= reach)
    .sort((one, other) => distance(one) - distance(other))[0];
}

/** The median distance between marks of one type. Of two it takes the shorter, since beats get missed. */
function cycleLength(marks) {
  const steps = (frames) => frames.slice(1).map((frame, index) => frame - frames[index]);
  const cycles = [...steps(framesOf(marks, "ED")), ...steps(framesOf(marks, "ES"))].sort((one, other) => one - other);
  return cycles[Math.floor((cycles.length - 1) / 2)];
}
