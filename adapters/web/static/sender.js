// The one owner of a send's state.
//
//   draft ──send──> in flight ──2xx──> stored: the work leaves the draft
//                      │  └─────4xx──> refused: the work stays
//                      └─no answer──> in doubt ──the server knows the key──> stored
//
// The key is saved with the draft before the request goes. While a send is in doubt the next one
// asks first, and then takes the same key, so the server stores at most one of them.

import { jsonOf, newKey, post, request } from "./requests.js";

// No request is still on its way after this long.
const DOUBT_MS = 30 * 60_000;

const isRefusal = ({ status }) => status >= 400 && status < 500;

export class Sender {
  #draft;
  #onStored;
  isInFlight = false;

  // The draft has a field `sent` for this. `onStored` gets the work, and a chat's id if it had to ask.
  constructor(draft, onStored) {
    this.#draft = draft;
    this.#onStored = onStored;
  }

  get #sent() {
    return this.#draft.value.sent;
  }

  // Gives the response, or null if the send before turned out to be stored and this one did not go.
  async send(path, body, work = null) {
    this.isInFlight = true;
    try {
      return (await this.#ask()) ? null : await this.#post(path, body, work);
    } finally {
      this.isInFlight = false;
    }
  }

  // Learns what became of a send that is in doubt.
  async settle() {
    if (!this.isInFlight) await this.#ask();
  }

  async #post(path, body, work) {
    const doubted = this.#sent;
    const key = doubted?.key ?? newKey();
    this.#draft.set({ sent: { key, work, at: Date.now() } });
    try {
      const response = await post(path, body, key);
      this.#stored(key);
      return response;
    } catch (error) {
      if (!isRefusal(error)) throw error;
      this.#draft.set({ sent: doubted });
      // It may have been refused because the one before has just arrived.
      if (await this.#ask()) return null;
      if (error.code === "key_reused") this.#draft.set({ sent: null });
      throw error;
    }
  }

  async #ask() {
    const sent = this.#sent;
    if (!sent) return false;
    const response = await request("/page/sent", { headers: { "Idempotency-Key": sent.key } });
    const { chat } = await jsonOf(response);
    if (chat !== null) this.#stored(sent.key, chat);
    else if (sent === this.#sent && Date.now() - sent.at > DOUBT_MS) this.#draft.set({ sent: null });
    return chat !== null;
  }

  #stored(key, chat) {
    const sent = this.#sent;
    if (sent?.key !== key) return;
    // In this order, so that a tab which dies between the two does not offer the work again.
    this.#onStored(sent.work, chat);
    this.#draft.set({ sent: null });
  }
}
