// What the views' scripts share.

import { mount, viewer } from "./viewer.js";

export const byId = (id) => document.getElementById(id);

// The view's script runs last, so at its end every button has its listener.
export const enableButtons = () => document.body.classList.add("ready");

// Puts an element in place of the one with its id, unless they are the same. Focus stays put.
export function swap(fresh) {
  const old = byId(fresh.id);
  if (old.isEqualNode(fresh)) return;
  const focused = old.contains(document.activeElement) && document.activeElement.id;
  old.replaceWith(fresh);
  if (focused) byId(focused)?.focus({ preventScroll: true });
}

// Polling holds no connection open, and a browser has only six for all its tabs on one host.
export function whileVisible(seconds, work) {
  let isWorking = false;
  async function tick() {
    if (document.hidden || isWorking) return;
    isWorking = true;
    await work().finally(() => (isWorking = false));
  }
  setInterval(tick, seconds * 1000);
  document.addEventListener("visibilitychange", tick);
}

// Apart for each person, on each server.
const PREFIX = `tutorlog:${mount}:${viewer}:`;

export const storageKey = (name) => PREFIX + JSON.stringify(name);

// 0.1.0 kept unsent text under the learner's name alone.
try {
  const older = `tutorlog:[${JSON.stringify(byId("sidebar").dataset.learner)},`;
  for (const key of Object.keys(localStorage).filter((key) => key.startsWith(older))) {
    localStorage.setItem(PREFIX + key.slice(older.length, -1), localStorage.getItem(key));
    localStorage.removeItem(key);
  }
} catch {}

// A value that outlives a reload. Storage can be full or forbidden.
export function kept(name, storage = "localStorage") {
  const key = storageKey(name);
  let value = null;
  try {
    value = JSON.parse(window[storage].getItem(key));
  } catch {}
  return {
    get: () => value,
    set(next) {
      value = next;
      try {
        if (next) window[storage].setItem(key, JSON.stringify(next));
        else window[storage].removeItem(key);
      } catch {}
    },
  };
}

export function forgetAll() {
  try {
    for (const storage of [localStorage, sessionStorage]) {
      for (const key of Object.keys(storage)) if (key.startsWith(PREFIX)) storage.removeItem(key);
    }
  } catch {}
}

export const chatsChanged = () => document.dispatchEvent(new Event("chats-changed"));
