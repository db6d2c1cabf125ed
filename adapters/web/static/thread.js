// The messages on the screen. Each is known by its position in the log.

import { byId } from "./page.js";

const list = byId("messages");
const positionOf = (message) => Number(message.dataset.position);

function setEarlier(cursor) {
  list.dataset.earlier = cursor;
  byId("earlier").hidden = !cursor;
}

function insert(messages) {
  for (const message of [...messages]) {
    let before = list.lastElementChild;
    while (before && positionOf(before) > positionOf(message)) before = before.previousElementSibling;
    if (!before) list.prepend(message);
    else if (positionOf(before) < positionOf(message)) before.after(message);
  }
}

export function addNewest(fresh) {
  const last = list.lastElementChild;
  // So much has happened that some of it lies between: start over from the newest.
  if (Number(fresh.dataset.earlier) > (last ? positionOf(last) : 0)) {
    list.replaceChildren();
    setEarlier(fresh.dataset.earlier);
  }
  // `fresh` is whole from its first message on, so whatever else is there was taken back.
  const standing = new Set([...fresh.children].map(positionOf));
  for (const message of [...list.children]) {
    const position = positionOf(message);
    if (position > Number(fresh.dataset.earlier) && !standing.has(position)) message.remove();
  }
  insert(fresh.children);
  showOffers();
}

// A message is drawn once, but what can be done with it changes.
function showOffers() {
  const { editable, questions } = byId("offer").dataset;
  const at = (element) => element.closest(".message").dataset.position;
  for (const problem of list.querySelectorAll(".is-problem")) problem.hidden = at(problem) === byId("problem")?.dataset.position;
  for (const edit of list.querySelectorAll("[name=edit]")) edit.hidden = at(edit) !== editable;
  for (const choice of list.querySelectorAll("[name=choose]")) choice.disabled = !questions.split(" ").includes(at(choice));
}

export function addEarlier(fresh) {
  setEarlier(fresh.dataset.earlier);
  insert(fresh.children);
  showOffers();
}

// A reader who has scrolled back stays where they are while the thread grows below.
export function keepingPlace(change) {
  const thread = byId("thread");
  const isAtEnd = thread.scrollTop > -8;
  const { top } = list.getBoundingClientRect();
  change();
  if (!isAtEnd) thread.scrollBy(0, list.getBoundingClientRect().top - top);
}

export const earlierCursor = () => list.dataset.earlier;

// The thread is laid out from its end, so that is where it scrolls from.
export const showNewest = () => byId("thread").scrollTo(0, 0);

showOffers();
