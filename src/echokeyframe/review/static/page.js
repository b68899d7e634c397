// The review: the server says which clip comes next, and the ones after it load while the reader looks.

import { connect } from "../static/controls.js";
import { Editor } from "../static/editor.js";
import { post, Reel, request } from "../static/reel.js";
import { make, part, say } from "../static/view.js";

const FILTERS = ["show", "kind", "text"];

const settings = await (await request("settings")).json();
const editor = new Editor();
/** The reels of the open clip and the next few, by address. */
const reels = new Map();
/** The filters, and the ids of the clips seen, the open one last. They outlive a reload. */
const visit = JSON.parse(sessionStorage.getItem(settings.visit_key)) ?? { filters: {}, seen: [] };
let place = { clip: null };
let isBusy = false;

const addressOf = (id, showsWhole) => `clips/${id}?whole=${showsWhole}`;

function reelOf(id, showsWhole) {
  const address = addressOf(id, showsWhole);
  if (!reels.has(address)) reels.set(address, new Reel((signal) => request(address, { signal })));
  return reels.get(address);
}

function keepOnlyReelsOf(ids) {
  const wanted = ids.map((id) => addressOf(id, editor.showsWhole));
  for (const [address, reel] of reels) {
    if (wanted.includes(address) && !reel.hasFailed) continue;
    reel.stop();
    reels.delete(address);
  }
}

/** One at a time, so that the open clip never waits for a later one. */
async function loadAhead(shown, showsWhole) {
  await shown.finished;
  for (const id of place.upcoming) {
    if (shown === editor.reel) await reelOf(id, showsWhole).finished;
  }
}

function openReel(showsWhole) {
  const reel = reelOf(place.clip, showsWhole);
  loadAhead(reel, showsWhole);
  return reel;
}

/** Ask the server for the next place, and go there. If that fails, the clip and its marks stay. */
async function move(path, order, { seen = visit.seen, filters = visit.filters } = {}) {
  isBusy = true;
  try {
    const left = place.clip;
    place = await post(path, { ...order, filters });
    Object.assign(visit, { filters, seen: [...seen, place.clip] });
    sessionStorage.setItem(settings.visit_key, JSON.stringify(visit));
    // The reel of the clip that was open holds the marks from before any decision.
    keepOnlyReelsOf([place.clip, ...place.upcoming].filter((id) => id !== left));
    showPlace();
  } catch (error) {
    say(`${path === "decisions" ? "Not saved. " : ""}${error.message}`, { isProblem: true });
  } finally {
    isBusy = false;
    showFilters();
  }
}

function showPlace() {
  const { clip, progress, message, is_decided } = place;
  if (clip) editor.open(openReel, "Opening…");
  else editor.close(settings.finished);
  part("progress").textContent = progress;
  part("back").disabled = !visit.seen.slice(0, -1).some(Boolean);
  part("skip").disabled = !clip;
  part("withdraw").hidden = !is_decided;
  say(message);
}

function showFilters() {
  for (const name of FILTERS) part(name).value = visit.filters[name] ?? part(name).options?.[0].value ?? "";
}

function decide(marks) {
  if (editor.reel?.pictures.length) move("decisions", { clip: place.clip, marks, times_s: editor.clip.times_s });
  else if (editor.reel?.problem) say("A clip cannot be decided unseen. Skip (K) moves on.", { isProblem: true });
}

function goBack() {
  const seen = visit.seen.slice(0, -1).filter(Boolean);
  if (seen.length && editor.mayLeave()) move("place", { at: seen.pop() }, { seen });
}

function changeFilters() {
  const filters = Object.fromEntries(FILTERS.map((name) => [name, part(name).value]));
  if (!isBusy && editor.mayLeave()) move("place", {}, { filters });
  else showFilters();
}

document.title = settings.title;
part("kind").append(...settings.kinds.map(([value, label]) => make("option", { value }, label)));
for (const name of FILTERS) part(name).onchange = changeFilters;
editor.onchange = () => (part("accept").disabled = part("no-heart").disabled = !editor.clip);
const actions = {
  enter: () => decide(editor.frames),
  n: () => decide({ ed_frames: [], es_frames: [] }),
  u: () => place.is_decided && editor.mayLeave() && move("decisions", { clip: place.clip, marks: null }),
  k: () => place.clip && editor.mayLeave() && move("place", { after: place.clip }),
  b: goBack,
};
connect(editor, actions, () => isBusy);
move("place", { at: visit.seen.at(-1) }, { seen: visit.seen.slice(0, -1) });
