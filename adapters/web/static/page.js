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

// Storage can be full or forbidden. What was to be kept then lasts as long as the page.
function safely(work) {
  try {
    return work();
  } catch {}
}

function storage(name) {
  const keysFrom = (prefix) => safely(() => Object.keys(window[name]).filter((key) => key.startsWith(prefix))) ?? [];
  return {
    keysFrom,
    read: (key) => safely(() => JSON.parse(window[name].getItem(key))) ?? null,
    write: (key, value) => safely(() => (window[name].setItem(key, JSON.stringify(value)), true)),
    remove: (prefix) => keysFrom(prefix).forEach((key) => window[name].removeItem(key)),
  };
}

export const [inBrowser, inTab] = ["localStorage", "sessionStorage"].map(storage);

// 0.1.0 kept unsent text under the learner's name alone.
const older = `tutorlog:[${JSON.stringify(byId("sidebar")?.dataset.learner)},`;
for (const key of inBrowser.keysFrom(older)) {
  if (inBrowser.write(PREFIX + key.slice(older.length, -1), inBrowser.read(key))) inBrowser.remove(key);
}

// A value that outlives a reload.
export function kept(name, where = inTab) {
  const key = storageKey(name);
  let value = where.read(key);
  return {
    get: () => value,
    set: (next) => ((value = next) ? where.write(key, next) : where.remove(key)),
  };
}

export const forgetAll = () => [inBrowser, inTab].forEach(({ remove }) => remove(PREFIX));

export const chatsChanged = () => document.dispatchEvent(new Event("chats-changed"));
