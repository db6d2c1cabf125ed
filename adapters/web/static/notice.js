// The one error on the screen. It leaves when it stops being true.

import { byId } from "./page.js";

// The API words these for developers. On this page they mean that another tab got there first.
const IN_OTHER_WORDS = {
  turn_running: "That was not sent, because the tutor was still replying.",
  refused: "That was not sent, because the chat had moved on.",
  key_reused: "That was not sent. Please try again.",
  foreign_tools: "That was not sent, because another app tutors this chat. Go on there.",
};
let shown = null;

// `review` runs whenever the server has told how the chat stands, and says if the error is over.
export function showError(error, { retry = null, review = () => false } = {}) {
  shown = error && { retry, review };
  reword(IN_OTHER_WORDS[error?.code] ?? error?.message ?? "");
  byId("error").hidden = !error;
  byId("retry").hidden = !retry;
}

export const clearError = () => showError(null);
export const hasError = () => Boolean(shown);
export const reviewError = () => shown?.review() && clearError();

export function reword(message) {
  const words = byId("error").firstElementChild;
  // A screen reader would read it out again.
  if (words.textContent !== message) words.textContent = message;
}

byId("retry").addEventListener("click", () => shown.retry());
