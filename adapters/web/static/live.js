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

function apply(update) {
  const offer = update.getElementById("offer");
  if (!offer || Number(offer.dataset.version) < Number(state().version)) return;
  for (const id of ["heading", "slot", "actions", "offer"]) swap(update.getElementById(id));
  addNewest(update.getElementById("messages"));
}

export async function refresh() {
  const update = await piece(`${base}/update?seen=${isRunning() ? 0 : state().version}`);
  keepingPlace(() => apply(update));
  announce();
}

function show({ type, html }) {
  byId("draft").replaceChildren(type === "draft" ? parse(html) : "");
  if (type === "draft") return;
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

// A stream that broke off leaves its text standing for as long as the turn runs.
document.addEventListener("chat-shown", () => isRunning() || byId("draft").replaceChildren());
