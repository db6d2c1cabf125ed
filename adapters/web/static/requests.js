// Talking to the server. Every failure becomes a `Refusal` whose message is fit to show.

import { closePage, viewer } from "./viewer.js";

export class Refusal extends Error {
  constructor(message, status = 0, code = "") {
    super(message);
    Object.assign(this, { status, code });
  }
}

const unreachable = () => new Refusal("The server cannot be reached.");

// Where one of the server's paths is, since a host can mount the server under any other.
export const located = (path) => new URL(`..${path}`, import.meta.url);

const PATIENCE_SECONDS = 15;
const SLOWEST_BYTES_A_SECOND = 20_000;

// A read is given up after `seconds`, body and all. A write is only if its caller says when.
export async function request(url, { seconds, ...options } = {}) {
  const address = url instanceof URL ? url : located(url);
  const giveUp = new AbortController();
  seconds ??= options.method ? null : PATIENCE_SECONDS;
  if (seconds) setTimeout(() => giveUp.abort(), seconds * 1000);
  const headers = { ...options.headers, "Tutorlog-Viewer": viewer };
  const response = await fetch(address, { ...options, headers, signal: giveUp.signal }).catch(() => Promise.reject(unreachable()));
  if (response.ok) return response;
  if (response.status === 401) {
    closePage();
    // The caller never hears, so it leaves unsent work as it is.
    return new Promise(() => {});
  }
  const { detail, code } = await response.json().catch(() => ({}));
  const cause = detail ?? `the server answered ${response.status}`;
  throw new Refusal(`${cause[0].toUpperCase()}${cause.slice(1)}.`, response.status, code);
}

export function post(url, body, key) {
  const headers = { "Content-Type": "application/json", "Idempotency-Key": key };
  const json = JSON.stringify(body);
  const seconds = PATIENCE_SECONDS + json.length / SLOWEST_BYTES_A_SECOND;
  return request(url, { method: "POST", headers, body: json, seconds });
}

export const jsonOf = (response) => response.json().catch(() => Promise.reject(unreachable()));

// `crypto.randomUUID` is missing where a page is served over plain HTTP.
export const newKey = () => crypto.getRandomValues(new Uint32Array(4)).join("-");

export function parse(html) {
  const template = document.createElement("template");
  template.innerHTML = html;
  return template.content;
}

export async function piece(url, options) {
  const response = await request(url, options);
  return parse(await response.text().catch(() => Promise.reject(unreachable())));
}

// Server-sent events, read by hand because an EventSource cannot POST.
export async function* eventsIn(response) {
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  let unread = "";
  while (true) {
    const { value, done } = await reader.read().catch(() => Promise.reject(unreachable()));
    if (done) return;
    const blocks = (unread + value).split("\n\n");
    unread = blocks.pop();
    for (const block of blocks) {
      const [, type, data] = block.match(/^event: (\w+)\ndata: (.*)$/s) ?? [];
      if (type) yield { ...JSON.parse(data), type };
    }
  }
}
