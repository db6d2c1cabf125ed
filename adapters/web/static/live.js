// Keeps the screen as the server says that the chat stands. Fires "chat-shown" after each answer.

import { byId, chatsChanged, swap } from "./page.js";
import { eventsIn, parse, piece, request } from "./requests.js";
import { addNewest, keepingPlace } from "./thread.js";

export const chat = byId("sidebar").dataset.current;
export const base = `/page/chats/${chat}`;
export const state = () => byId("offer").dataset;
export const isRunning = () => "running" in state();
export let isFollowing = false;

const announce = () => document.dispatchEvent(new Event("chat-shown"));

let drafted = "";

// Each stream begins with the text so far. Drawing that again would undo a selection.
function showDraft(html) {
  if (html !== drafted) byId("draft").replaceChildren(parse(html));
  drafted = html;
}

const newestFromTutor = () => [...byId("messages").querySelectorAll(".from-tutor")].at(-1);

function apply(update) {
  const offer = update.getElementById("offer");
  if (!offer || Number(offer.dataset.version) < Number(state().version)) return;
  for (const id of ["heading", "slot", "actions", "offer"]) swap(update.getElementById(id));
  const before = newestFromTutor();
  addNewest(update.getElementById("messages"));
  // The draft's step can end while no stream is open.
  if (newestFromTutor() !== before || !isRunning()) showDraft("");
}

export async function refresh() {
  const update = await piece(`${base}/update?seen=${isRunning() ? 0 : state().version}`);
  keepingPlace(() => apply(update));
  announce();
}

function show({ type, html, version }) {
  // A refresh can overtake the stream, and bring the draft's own step.
  if (type === "draft") return Number(newestFromTutor()?.dataset.position) > version || showDraft(html);
  if (type === "step") showDraft("");
  apply(parse(html));
  announce();
}

// Shows the running turn, from the response that began it if there is one, and gives its failure.
// The server ends each stream soon, with `more`. A hidden tab does not come back for the rest.
export async function follow(response = null) {
  let failure = null;
  let hasMore = true;
  isFollowing = true;
  try {
    while (hasMore && (response || !document.hidden)) {
      hasMore = false;
      for await (const event of eventsIn(response ?? (await request(`${base}/turn?seen=${isRunning() ? state().version : 0}`)))) {
        if (event.type === "more") hasMore = true;
        else if (event.type === "error") failure = event;
        else keepingPlace(() => show(event));
      }
      response = null;
    }
    return failure;
  } finally {
    isFollowing = false;
    chatsChanged();
  }
}
