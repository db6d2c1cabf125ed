// A chat: what each control sends, and what the learner is told when it fails.

import { draft, focusBox, hasKeyboard, photosBeingRead, removeSent, reviewWork, startEditing, takesPhotos } from "./composer.js";
import { base, chat, follow, isFollowing, isRunning, refresh, state } from "./live.js";
import { clearError, hasError, reviewError, reword, showError } from "./notice.js";
import { byId, chatsChanged, enableButtons, whileVisible } from "./page.js";
import { asImage } from "./photos.js";
import { newKey, piece, post } from "./requests.js";
import { Sender } from "./sender.js";
import { addEarlier, earlierCursor, showNewest } from "./thread.js";

const HINT_REQUEST = "Can I have a hint?";
// A hint can come back between the two halves of a double tap.
const DOUBLE_TAP_MS = 400;
const main = document.querySelector("main");
const sender = new Sender(draft, (work) => {
  if (work) removeSent(work);
  clearError();
});
let isSending = false;
// Once for each page load at most, so that nothing can loop.
let mayResume = true;

const isBusy = () => isSending || isFollowing || isRunning();

function showBusy() {
  main.classList.toggle("busy", isBusy());
  main.classList.toggle("running", isRunning());
  byId("working").hidden = !isBusy();
}

// A review for an error that lasts until the chat changes from how it is next shown.
function untilMovedOn() {
  let version;
  return () => (version ??= state().version) !== state().version;
}

async function watch(response) {
  const failure = await follow(response);
  // A failure that the log holds is already on offer, with its Retry.
  if (!failure || byId("offer").querySelector("[role=alert]")) return;
  const { version } = state();
  const retry = byId("continue") && (() => send({ type: "continue" }));
  showError(failure, { retry, review: () => state().version !== version });
}

function explain(error, input, retry) {
  const isInDoubt = !error.status;
  const hasMovedOn = untilMovedOn();
  function review() {
    // The server answers again, and does not have it.
    if (isInDoubt) reword("That was not sent.");
    return error.code === "turn_running" ? !isRunning() : hasMovedOn();
  }
  if (input.type === "continue" && ["turn_running", "refused"].includes(error.code)) return;
  const isHopeless = [403, 404, 409, 413, 422].includes(error.status);
  showError(error, { retry: isHopeless ? null : retry, review });
}

// `at` is the version of the chat that an input without a position of its own is about.
async function send(input, { work = null, at = null, restMs = 0 } = {}) {
  if (isBusy()) return;
  [isSending, mayResume] = [true, false];
  const rested = new Promise((done) => setTimeout(done, restMs));
  clearError();
  showBusy();
  showNewest();
  focusBox();
  const response = await sender
    .send(`${base}/turns${at ? `?at=${at}` : ""}`, input, work)
    .catch((error) => explain(error, input, () => send(input, { work, at, restMs })));
  if (response) chatsChanged();
  // Once the input is stored, catching up rejoins its turn or offers to continue it.
  const isShown = response && (await watch(response).then(() => true, () => false));
  if (restMs) await rested;
  isSending = false;
  showBusy();
  if (!isShown) await catchUp();
}

async function catchUp() {
  if (isSending || isFollowing) return;
  try {
    await sender.settle();
    await refresh();
    await carryOn();
  } catch (error) {
    if (["unknown_chat", "erased_chat"].includes(error.code)) leaveErased();
    else if (!hasError()) showError(error, { review: () => true });
  }
}

async function carryOn() {
  if (isSending || isFollowing) return;
  if (isRunning()) await watch().finally(showBusy);
  if (isRunning()) return;
  const resumes = mayResume && "resumes" in state();
  mayResume = false;
  if (resumes) await send({ type: "continue" });
}

// Nothing of an erased chat stays on the screen or in storage.
function leaveErased() {
  draft.forgetAll();
  location.reload();
}

// A command that can interrupt a turn. The chat itself shows whether it was stored.
async function interrupt(route, body, isDone, key = newKey()) {
  clearError();
  focusBox();
  main.classList.add(`awaiting-${route}`);
  try {
    // A conflict means that the chat is already past it.
    await post(`/v1/chats/${chat}/${route}`, body, key).catch((error) => error.status === 409 || Promise.reject(error));
    chatsChanged();
    await sender.settle();
    await refresh();
  } catch (error) {
    if (!isDone()) showError(error, { retry: () => interrupt(route, body, isDone, key), review: isDone });
  } finally {
    main.classList.remove(`awaiting-${route}`);
  }
}

function callOf({ dataset }, key) {
  return { [key]: decodeURIComponent(dataset.callId), position: Number(dataset.position) };
}

function dismiss() {
  const problem = callOf(byId("problem"), "problem_call_id");
  interrupt("dismissal", problem, () => Number(byId("problem")?.dataset.position) !== problem.position);
}

async function showEarlier() {
  try {
    addEarlier((await piece(`${base}/earlier?cursor=${earlierCursor()}`)).getElementById("messages"));
    if (!earlierCursor()) byId("thread").focus({ preventScroll: true });
  } catch (error) {
    showError(error, { retry: () => (clearError(), showEarlier()), review: () => true });
  }
}

function sendWork(button) {
  if (photosBeingRead) return;
  const photos = takesPhotos() ? draft.value.photos : [];
  const work = { text: draft.value.text, photos: photos.map(({ id }) => id) };
  const text = work.text.trim() ? work.text : "";
  const images = photos.map(asImage);
  const isEmpty = !text && !images.length;
  if (isEmpty && button !== "hint") return byId("text").focus();
  if (button === "save") return send({ type: "edit", text }, { work, at: state().version });
  if (button === "send") return send({ type: "text", text, images }, { work });
  if (button === "answer") return send({ type: "answer", ...callOf(byId("answer"), "call_id"), text }, { work });
  const thinking = { type: "thinking", ...callOf(byId("problem"), "problem_call_id"), commit: button === "commit" };
  if (isEmpty) send({ ...thinking, text: HINT_REQUEST }, { restMs: DOUBLE_TAP_MS });
  else send({ ...thinking, text, images }, { work, restMs: button === "hint" ? DOUBLE_TAP_MS : 0 });
}

const CLICKS = {
  next: () => send({ type: "next" }),
  continue: () => send({ type: "continue" }),
  regenerate: () => send({ type: "regenerate" }, { at: state().version }),
  choose: (button) => send({ type: "answer", ...callOf(button.closest(".message"), "call_id"), text: button.value }),
  edit: startEditing,
  dismiss,
  stop: () => interrupt("stop", {}, () => !isRunning()),
  earlier: showEarlier,
};
main.addEventListener("click", (event) => {
  const button = event.target.closest("button");
  // The second half of a double click lands on whatever has taken the first button's place.
  if (event.detail > 1) return button && event.preventDefault();
  CLICKS[button?.name || button?.id]?.(button);
});
main.addEventListener("keydown", (event) => {
  if (event.key === "Enter" && event.repeat && !event.shiftKey) event.preventDefault();
});

byId("dock").addEventListener("submit", (event) => {
  event.preventDefault();
  sendWork(event.submitter.id);
});
byId("text").addEventListener("keydown", (event) => {
  if (event.key !== "Enter" || event.shiftKey || event.isComposing || event.repeat || !hasKeyboard) return;
  event.preventDefault();
  sendWork(draft.value.editing ? "save" : ["answer", "commit", "send"].find(byId));
});

document.addEventListener("chat-shown", () => {
  if (!sender.isInFlight) reviewWork();
  reviewError();
  showBusy();
});

showBusy();
whileVisible(3, catchUp);
if (draft.value.sent) catchUp();
else (reviewWork(), carryOn().catch(catchUp));
enableButtons();
