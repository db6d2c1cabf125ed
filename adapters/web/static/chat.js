// A chat: sends the learner's inputs, and shows what the server makes of them.

import { byId, chatsChanged, enableButtons, kept, swap, whileVisible } from "./page.js";
import { eventsIn, newKey, parse, piece, post, request } from "./requests.js";
import { addEarlier, addNewest, earlierCursor, keepingPlace, showNewest } from "./thread.js";

const HINT_REQUEST = "Can I have a hint?";
// The API words these for developers. On this page they mean that another tab got there first.
const IN_OTHER_WORDS = {
  turn_running: "That was not sent, because the tutor was still replying.",
  refused: "That was not sent, because the chat had moved on.",
  foreign_tools: "That was not sent, because another app tutors this chat. Go on there.",
};
const chat = byId("sidebar").dataset.current;
const base = `/page/chats/${chat}`;
const main = document.querySelector("main");
const box = byId("text");
const hasKeyboard = matchMedia("(pointer: fine)").matches;
const typed = kept(`typed ${chat}`);
// A send that may or may not have arrived. Sending the same again reuses its key.
const unconfirmed = kept(`unconfirmed ${chat}`);
const state = () => byId("offer").dataset;
let busy = false;
let retry = null;
let shownError = null;
// Goes away by itself once a poll succeeds.
let pollError = null;
// Once for each page load at most, so that nothing can loop.
let mayResume = true;

function showError(error, again = null) {
  [shownError, retry] = [error, again];
  byId("error").firstElementChild.textContent = IN_OTHER_WORDS[error?.code] ?? error?.message ?? "";
  byId("error").hidden = !error;
  byId("retry").hidden = !again;
}

function labelBox() {
  const usual = byId("problem") ? "Your working, or your answer" : "Write to the tutor";
  box.placeholder = byId("answer") ? "Your answer" : usual;
  box.setAttribute("aria-label", box.placeholder);
}

function apply(update) {
  const offer = update.getElementById("offer");
  if (!offer || Number(offer.dataset.version) < Number(state().version)) return;
  for (const id of ["heading", "slot", "actions", "offer"]) swap(update.getElementById(id));
  addNewest(update.getElementById("messages"));
  labelBox();
}

function showProgress({ type, html }) {
  byId("draft").replaceChildren(type === "draft" ? parse(html) : "");
  if (type === "update") apply(parse(html));
}

function setBusy(value) {
  busy = value;
  main.classList.toggle("busy", busy);
  byId("working").hidden = !busy;
}

// Shows a turn to its end. `onStored` runs once the server has the input.
async function play(responding, onStored = () => {}) {
  setBusy(true);
  let failure = null;
  try {
    const response = await responding;
    onStored();
    chatsChanged();
    for await (const event of eventsIn(response)) {
      if (event.type === "error") failure = event;
      else keepingPlace(() => showProgress(event));
    }
    // A failure that the log holds is already on offer, with its Retry.
    if (failure && !byId("offer").querySelector("[role=alert]")) {
      showError(failure, byId("continue") && (() => send({ type: "continue" })));
    }
  } finally {
    byId("draft").replaceChildren();
    setBusy(false);
    chatsChanged();
  }
}

async function send(input, text = null, key = newKey()) {
  if (busy) return;
  mayResume = false;
  showError(null);
  showNewest();
  if (text) {
    const body = JSON.stringify(input);
    if (unconfirmed.get()?.body === body) key = unconfirmed.get().key;
    unconfirmed.set({ body, key });
  }
  if (hasKeyboard) box.focus();
  let isStored = false;
  try {
    await play(post(`${base}/turns`, input, key), () => {
      isStored = true;
      if (!text) return;
      unconfirmed.set(null);
      // What was typed since stays.
      if (box.value.startsWith(text)) typed.set((box.value = box.value.slice(text.length)));
    });
  } catch (error) {
    // Once the input is stored, catching up rejoins its turn or offers to continue it.
    const isUnderWay = input.type === "continue" && error.status === 409 && error.code !== "foreign_tools";
    const isHopeless = [404, 413, 422].includes(error.status) || ["refused", "foreign_tools"].includes(error.code);
    if (!isStored && !isUnderWay) showError(error, isHopeless ? null : () => send(input, text, key));
    await catchUp();
  }
}

async function catchUp() {
  if (busy) return;
  try {
    const update = await piece(`${base}/update?seen=${"running" in state() ? 0 : state().version}`);
    if (busy) return;
    if (shownError === pollError) showError(null);
    apply(update);
    await carryOn();
  } catch (error) {
    if (["unknown_chat", "erased_chat"].includes(error.code)) leaveErased();
    else if (!shownError) showError((pollError = error));
  }
}

// Nothing of an erased chat stays on the screen or in storage.
function leaveErased() {
  typed.set(null);
  unconfirmed.set(null);
  location.reload();
}

async function carryOn() {
  if ("running" in state()) await play(request(`${base}/turn`));
  if ("running" in state()) return;
  const resumes = mayResume && "resumes" in state();
  mayResume = false;
  if (resumes) await send({ type: "continue" });
}

function callOn(id, key) {
  const { callId, position } = byId(id).dataset;
  return { [key]: decodeURIComponent(callId), position: Number(position) };
}

const activeProblem = () => callOn("problem", "problem_call_id");

async function dismiss(problem, key = newKey()) {
  showError(null);
  main.classList.add("dismissing");
  if (hasKeyboard) box.focus();
  try {
    await post(`/v1/chats/${chat}/dismissal`, problem, key);
    apply(await piece(`${base}/update`));
    chatsChanged();
  } catch (error) {
    showError(error, error.status === 409 ? null : () => dismiss(problem, key));
  } finally {
    main.classList.remove("dismissing");
  }
}

async function showEarlier() {
  try {
    addEarlier((await piece(`${base}/earlier?cursor=${earlierCursor()}`)).getElementById("messages"));
    if (!earlierCursor()) byId("thread").focus({ preventScroll: true });
  } catch (error) {
    showError(error, () => (showError(null), showEarlier()));
  }
}

function sendTyped(button) {
  const text = box.value.trim() ? box.value : null;
  if (!text && button !== "hint") return box.focus();
  if (button === "send") return send({ type: "text", text }, text);
  if (button === "answer") return send({ type: "answer", ...callOn("answer", "call_id"), text }, text);
  const commit = button === "commit";
  send({ type: "thinking", ...activeProblem(), commit, text: text ?? HINT_REQUEST }, text);
}

const CLICKS = {
  next: () => send({ type: "next" }),
  continue: () => send({ type: "continue" }),
  dismiss: () => dismiss(activeProblem()),
  retry: () => retry(),
  earlier: showEarlier,
};
main.addEventListener("click", ({ target }) => CLICKS[target.closest("button")?.id]?.());

byId("dock").addEventListener("submit", (event) => {
  event.preventDefault();
  sendTyped(event.submitter.id);
});

box.addEventListener("input", () => {
  typed.set(box.value);
  // Retry would send the text as it was before this edit.
  if (retry) showError(null);
});
box.addEventListener("keydown", (event) => {
  if (event.key !== "Enter" || event.shiftKey || event.isComposing || !hasKeyboard) return;
  event.preventDefault();
  sendTyped(["answer", "commit", "send"].find(byId));
});

// The box can be typed in before this script arrives. What was saved then gets a line of its own.
const saved = typed.get() ?? "";
if (saved.startsWith(box.value)) box.value = saved;
else if (!box.value.startsWith(saved)) box.value = `${saved}\n${box.value}`;
typed.set(box.value);
labelBox();
whileVisible(3, catchUp);
carryOn().catch(catchUp);
enableButtons();
