// The box and what is attached to it, as a view of this tab's draft.

import { Draft } from "./draft.js";
import { chat, state } from "./live.js";
import { clearError, showError } from "./notice.js";
import { byId, inBrowser, kept } from "./page.js";
import { photoFrom } from "./photos.js";

// `problem` is the position of the one that the work is for, and `editing` that of a message.
const NO_WORK = { text: "", photos: [], problem: null, editing: null };
export const draft = new Draft(chat, { ...NO_WORK, aside: null, sent: null });
export const hasKeyboard = matchMedia("(pointer: fine)").matches;

const box = byId("text");
const dock = byId("dock");
const mostPhotos = Number(byId("attach").dataset.most);
const activeProblem = () => byId("problem")?.dataset.position ?? null;
const hasWork = ({ text, photos }) => Boolean(text || photos.length);
const joined = (...texts) => texts.filter(Boolean).join("\n");
// Photos go with a message or with working, not with an answer or an edit.
export const takesPhotos = () => !draft.value.editing && !byId("answer");
export const focusBox = () => hasKeyboard && box.focus();
export let photosBeingRead = 0;

function setWork(changes) {
  draft.set({ ...changes, problem: hasWork({ ...draft.value, ...changes }) ? activeProblem() : null });
}

// What was typed or attached since stays.
export function removeSent({ text, photos }) {
  const now = draft.value;
  setWork({
    text: now.text.startsWith(text) ? now.text.slice(text.length) : now.text,
    photos: now.photos.filter(({ id }) => !photos.includes(id)),
    editing: null,
  });
}

const together = (first, second) => ({
  text: joined(first?.text, second.text),
  photos: [...(first?.photos ?? []), ...second.photos],
});

function setAside() {
  const { aside } = draft.value;
  // In this order, because storage may have no room for the photos twice.
  draft.set({ ...NO_WORK, aside: hasWork(draft.value) ? together(aside, draft.value) : aside });
}

// Working never passes unasked from its problem to another, nor an edit to another message.
export function reviewWork() {
  const { problem, editing } = draft.value;
  if (editing && editing !== state().editable) draft.set({ editing: null });
  if (problem && problem !== activeProblem() && (activeProblem() || "dismissed" in state())) setAside();
}

export function startEditing() {
  if (draft.value.editing) return box.focus();
  setAside();
  draft.set({ text: state().editableText, editing: state().editable });
  box.focus();
}

function cancelEditing() {
  draft.set(NO_WORK);
  focusBox();
}

// A shown list may be options or givens, so a press only writes. It replaces the press before.
function pick({ value }) {
  const { text } = draft.value;
  const options = [...dock.querySelectorAll("[name=pick]")].map((option) => option.value);
  const picked = options.find((option) => `\n${text}`.endsWith(`\n${option}`)) ?? "";
  setWork({ text: joined(text.slice(0, text.length - picked.length).trimEnd(), value) });
  clearError();
  focusBox();
}

async function attach(files) {
  if (!takesPhotos()) return;
  clearError();
  photosBeingRead += files.length;
  render();
  for (const file of files) {
    try {
      const photo = await photoFrom(file);
      if (draft.value.photos.length >= mostPhotos) throw new Error(`A message holds up to ${mostPhotos} photos.`);
      setWork({ photos: [...draft.value.photos, photo] });
    } catch (error) {
      showError(error);
    }
    photosBeingRead--;
    render();
  }
}

function renderPhotos() {
  const tray = byId("tray");
  const wanted = [...draft.value.photos, ...Array(photosBeingRead).fill({ id: "" })];
  if (wanted.map(({ id }) => `${id},`).join("") === [...tray.children].map((item) => `${item.dataset.id},`).join("")) return;
  tray.replaceChildren();
  for (const { id, url } of wanted) {
    const item = tray.appendChild(byId("attached").content.firstElementChild.cloneNode(true));
    item.dataset.id = id;
    if (url) item.querySelector("img").src = url;
    else item.replaceChildren();
  }
}

function render() {
  const { text, editing, aside } = draft.value;
  if (box.value !== text) box.value = text;
  const usual = byId("problem") ? "Your working, or your answer" : "Write to the tutor";
  box.placeholder = editing ? "Your message" : byId("answer") ? "Your answer" : usual;
  box.setAttribute("aria-label", box.placeholder);
  dock.classList.toggle("editing", Boolean(editing));
  byId("attach").hidden = byId("tray").hidden = !takesPhotos();
  byId("aside").hidden = !aside;
  byId("aside-text").textContent = aside?.text.trim().slice(0, 200) || (aside?.photos.length > 1 ? "Photos" : "A photo");
  renderPhotos();
}

const CLICKS = {
  attach: () => byId("photo-files").click(),
  pick,
  "cancel-edit": cancelEditing,
  "put-back": () => (setWork({ aside: null, ...together(draft.value.aside, draft.value) }), box.focus()),
  discard: () => (draft.set({ aside: null }), focusBox()),
};
dock.addEventListener("click", ({ target }) => {
  const button = target.closest("button");
  CLICKS[button?.name || button?.id]?.(button);
  const removed = target.closest(".remove")?.parentElement.dataset.id;
  if (!removed) return;
  clearError();
  setWork({ photos: draft.value.photos.filter(({ id }) => id !== removed) });
  byId("attach").focus();
});

box.addEventListener("input", () => {
  setWork({ text: box.value });
  // Retry would send the text as it was before this edit.
  clearError();
});
box.addEventListener("keydown", ({ key, isComposing }) => {
  if (key === "Escape" && !isComposing && draft.value.editing) cancelEditing();
});
box.addEventListener("paste", (event) => {
  // A word processor puts a picture of the copied text beside it.
  if (!event.clipboardData.files.length || event.clipboardData.types.includes("text/rtf")) return;
  event.preventDefault();
  attach([...event.clipboardData.files]);
});
byId("photo-files").addEventListener("change", ({ target }) => {
  attach([...target.files]);
  // So that choosing the same file again is a change.
  target.value = "";
});
// What the service drops is imported.
if (byId("sidebar").dataset.learner) {
  for (const type of ["dragover", "drop"]) {
    document.addEventListener(type, (event) => {
      if (!event.dataTransfer.types.includes("Files")) return;
      event.preventDefault();
      if (type === "drop") attach([...event.dataTransfer.files]);
    });
  }
}

// The box can be typed in before this script arrives, and 0.1.0 kept its text under another name.
const older = kept(`typed ${chat}`, inBrowser);
const [saved, early] = [joined(older.get(), draft.value.text), box.value];
const text = saved.startsWith(early) ? saved : early.startsWith(saved) ? early : joined(saved, early);
if (text !== draft.value.text) draft.set({ text, problem: draft.value.problem ?? activeProblem() });
older.set(null);

draft.addEventListener("change", render);
document.addEventListener("chat-shown", render);
render();
