// The demo: one file at a time, which the browser keeps, and sends again for another model or the whole picture.

import { connect } from "../static/controls.js";
import { Editor } from "../static/editor.js";
import { post, Reel, request } from "../static/reel.js";
import { make, part, say } from "../static/view.js";

const settings = await (await request("settings")).json();
const editor = new Editor();
/** What is open: the model's name, a function that gives the file, and its reels by `showsWhole`. */
let shown = { model: settings.models[0], getFile: null, reels: new Map() };
let isAccepted = false;

/** Replace whatever is open or on its way. Nothing that arrives later for an earlier choice can reach the page. */
function show(getFile) {
  if (!editor.mayLeave()) {
    part("model").value = shown.model;
    return;
  }
  for (const reel of shown.reels.values()) reel.stop();
  // The choice to see one clip's text does not carry over to the next.
  editor.showsWhole &&= getFile === shown.getFile;
  shown = { model: part("model").value, getFile, reels: new Map() };
  if (getFile) editor.open(reelFor, "Analysing…");
  else editor.close(settings.welcome);
}

function reelFor(showsWhole) {
  const { model, getFile, reels } = shown;
  const send = async (signal) => {
    const file = await getFile();
    if (file.size > settings.most_bytes) throw new Error(settings.too_large);
    const query = new URLSearchParams({ name: file.name, model, whole: showsWhole });
    return request(`reel?${query}`, { method: "POST", body: file, signal });
  };
  if (!reels.has(showsWhole) || reels.get(showsWhole).hasFailed) reels.set(showsWhole, new Reel(send));
  return reels.get(showsWhole);
}

function showFiles(files) {
  const [file] = files;
  if (file) show(() => file);
}

async function fetchExample(name) {
  return new File([await (await request(`examples/${encodeURIComponent(name)}`)).blob()], name);
}

function setAccepted(value) {
  part("accept").ariaPressed = isAccepted = value;
  say(value ? "Every beat is checked. The download will say so." : "");
}

function markNoHeart() {
  editor.edit([]);
  setAccepted(true);
}

/** The marks go with the request, so the file holds what was on screen at the click. */
async function download(suffix) {
  const { clip, marks, draft } = editor;
  try {
    const order = { ...draft, suffix, complete: isAccepted, content_id: clip.content_id };
    const { name, text } = await post("download", order);
    make("a", { download: name, href: URL.createObjectURL(new Blob([text])) }).click();
    if (clip === editor.clip) editor.keep(marks);
  } catch (error) {
    say(error.message, { isProblem: true });
  }
}

part("model").append(...settings.models.map((name) => make("option", { value: name }, name)));
part("model").onchange = () => show(shown.getFile);
for (const [label, name] of Object.entries(settings.examples)) {
  part("examples").append(make("button", { onclick: () => show(() => fetchExample(name)) }, label));
}
part("choose").onclick = () => part("upload").click();
part("upload").onchange = ({ target }) => {
  showFiles(target.files);
  target.value = ""; // Or choosing the same file again would do nothing.
};
part("clear").onclick = () => show(null);
part("download-csv").onclick = () => download("csv");
part("download-json").onclick = () => download("json");
document.addEventListener("dragover", (event) => event.preventDefault());
document.addEventListener("drop", (event) => {
  event.preventDefault();
  showFiles(event.dataTransfer.files);
});

editor.onchange = () => {
  setAccepted(false);
  for (const button of part("verdict").querySelectorAll("button")) button.disabled = !editor.clip;
};
show(null);
connect(editor, { enter: () => editor.clip && setAccepted(!isAccepted), n: () => editor.clip && markNoHeart() });
// A file may have been chosen before this script arrived.
showFiles(part("upload").files);
