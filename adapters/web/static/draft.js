// Unsent work. It outlives a reload or a closed tab, and is in one tab at a time.
//
// A tab leases its draft. A draft whose lease is over goes to the next tab that has none.

import { inBrowser, kept, storageKey } from "./page.js";
import { newKey } from "./requests.js";

// Longer than the minute that a hidden tab's timers can take. Leaving the page ends it at once.
const LEASE_MS = 90_000;

const { keysFrom, read, write, remove } = inBrowser;

// Fires "change". Each field is stored by itself, so that typing does not write the photos again.
export class Draft extends EventTarget {
  #blank;
  #value;
  #prefix;
  #key;
  #lastInThisTab;
  #isSaved = false;
  #hasLeft = false;

  constructor(name, blank) {
    super();
    this.#value = this.#blank = blank;
    this.#prefix = storageKey(`draft ${name}`);
    this.#key = `${this.#prefix}${newKey()}.`;
    this.#lastInThisTab = kept(`draft ${name}`);
    this.#takeUp();
    setInterval(() => this.#renew(), LEASE_MS / 6);
    addEventListener("storage", () => this.#dropIfTaken());
    addEventListener("pagehide", () => ((this.#hasLeft = true), this.#renew()));
    addEventListener("pageshow", () => ((this.#hasLeft = false), this.#renew()));
    document.addEventListener("visibilitychange", () => document.hidden || this.#takeUp());
  }

  get value() {
    return this.#value;
  }

  set(changes) {
    this.#dropIfTaken();
    this.#value = { ...this.#value, ...changes };
    if (this.#isBlank()) {
      remove(this.#key);
      this.#isSaved = false;
    } else {
      const unsaved = this.#isSaved ? changes : this.#value;
      if (!this.#isSaved) this.#lastInThisTab.set(this.#key);
      this.#isSaved = this.#lease() || this.#isSaved;
      for (const [field, value] of Object.entries(unsaved)) {
        if (!write(this.#key + field, value)) remove(this.#key + field);
      }
    }
    this.dispatchEvent(new Event("change"));
  }

  // Those of other tabs too.
  forgetAll() {
    this.set(this.#blank);
    remove(this.#prefix);
  }

  #isBlank() {
    return Object.values(this.#value).every((value) => !value || value.length === 0);
  }

  #lease() {
    return write(`${this.#key}until`, Date.now() + (this.#hasLeft ? 0 : LEASE_MS));
  }

  #renew() {
    this.#dropIfTaken();
    if (this.#isSaved) this.#lease();
  }

  // By another tab, or by signing out.
  #dropIfTaken() {
    if (!this.#isSaved || read(`${this.#key}until`)) return;
    this.#isSaved = false;
    this.set(this.#blank);
  }

  #takeUp() {
    this.#renew();
    if (!this.#isBlank()) return;
    const until = (key) => read(`${key}until`);
    const drafts = keysFrom(this.#prefix).flatMap((key) => key.match(/^(.*\.)until$/s)?.[1] ?? []);
    const left = drafts.filter((key) => until(key) <= Date.now()).sort((a, b) => until(b) - until(a));
    // A tab that crashed could not end its lease.
    const key = drafts.find((key) => key === this.#lastInThisTab.get()) ?? left[0];
    if (!key) return;
    const fields = Object.entries(this.#blank).map(([field, blank]) => [field, read(key + field) ?? blank]);
    remove(key);
    this.set(Object.fromEntries(fields));
  }
}
