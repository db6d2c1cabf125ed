// Stepping through a chat's events without leaving the page, and keeping up with a live chat.

import { byId, enableButtons, swap, whileVisible } from "./page.js";
import { jsonOf, piece, request } from "./requests.js";

const scrubber = byId("scrubber");
let isLoading = false;
// The chat has events that are not on the page.
let isBehind = false;

const currentIn = (root) => root.querySelector(".moment[aria-current]");
const showCurrent = (block) => currentIn(document).scrollIntoView({ block });

// Moves the mark to the scrubber's event, if this page of the timeline holds it.
function mark(root) {
  const [old, next] = [currentIn(root), root.getElementById(`event-${scrubber.value}`)];
  if (!next) return;
  old.removeAttribute("aria-current");
  old.tabIndex = -1;
  next.setAttribute("aria-current", "step");
  next.removeAttribute("tabindex");
}

function showStep(change) {
  const wasOnTimeline = byId("timeline").contains(document.activeElement);
  change();
  showCurrent("nearest");
  if (wasOnTimeline) currentIn(document).focus();
}

function isInView(element) {
  const [{ top, bottom }, log] = [element, byId("log")].map((each) => each.getBoundingClientRect());
  return bottom > log.top && top < log.bottom;
}

function fail(error) {
  // The chat was erased, and its page says so.
  if (error.status === 404 && !byId("erasing").open) return location.reload();
  byId("error").textContent = error.message;
  byId("error").hidden = false;
}

// One request at a time: a drag or a held key skips to wherever the scrubber is by then.
async function load() {
  if (isLoading) return;
  isLoading = true;
  try {
    while (isBehind || scrubber.value !== byId("then").dataset.at) {
      const address = new URL(location);
      address.searchParams.set("at", scrubber.value);
      const page = await piece(address);
      const top = byId("then").scrollTop;
      // Marked alike, the two timelines are equal, and the one on the screen is not laid out again.
      mark(page);
      for (const { id } of byId("findings").querySelectorAll("[open]")) page.getElementById(id)?.setAttribute("open", "");
      const swapAll = () => ["heading", "findings", "timeline", "then"].forEach((id) => swap(page.getElementById(id)));
      // Whoever reads further up is not pulled away by a live chat.
      if (isBehind && !isInView(currentIn(document))) swapAll();
      else showStep(swapAll);
      isBehind = false;
      byId("then").scrollTop = top;
      scrubber.max = byId("then").dataset.events;
      // The list's filter may have changed meanwhile.
      const shown = new URL(location);
      shown.searchParams.set("at", byId("then").dataset.at);
      history.replaceState(null, "", shown);
    }
    byId("error").hidden = true;
  } catch (error) {
    fail(error);
  } finally {
    isLoading = false;
  }
}

function follow() {
  byId("misread")?.remove();
  showStep(() => mark(document));
  load();
}

// From the newest event it moves on with the chat, and from any other it stays.
async function keepUp() {
  const { version } = await jsonOf(await request(`/v1/chats/${byId("sidebar").dataset.current}`));
  if (isLoading) return;
  if (version > Number(scrubber.max)) {
    const isAtEnd = scrubber.value === scrubber.max;
    scrubber.max = version;
    if (isAtEnd) scrubber.value = version;
    isBehind = true;
  }
  await load();
}

function goTo(position) {
  scrubber.value = position;
  follow();
}

const step = (by) => goTo(scrubber.valueAsNumber + by);

scrubber.addEventListener("input", follow);
byId("step-back").addEventListener("click", () => step(-1));
byId("step-on").addEventListener("click", () => step(1));

const hasModifier = (event) => event.altKey || event.ctrlKey || event.metaKey || event.shiftKey;

document.querySelector(".replay").addEventListener("click", (event) => {
  const link = event.target.closest("a[href^='?at=']");
  if (!link || hasModifier(event)) return;
  event.preventDefault();
  goTo(new URL(link.href).searchParams.get("at"));
});

document.addEventListener("keydown", (event) => {
  if (hasModifier(event) || event.target.closest("input, dialog, #manage")) return;
  const vertical = event.target.closest("#timeline") && { ArrowUp: -1, ArrowDown: 1 };
  const by = { ArrowLeft: -1, ArrowRight: 1, ...vertical }[event.key];
  if (!by) return;
  event.preventDefault();
  step(by);
});

if (new URL(location).searchParams.has("at")) showCurrent("center");
// The scrubber can be moved before this script arrives.
if (scrubber.value !== byId("then").dataset.at) follow();
whileVisible(3, () => keepUp().catch(fail));
enableButtons();
