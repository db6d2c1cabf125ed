// Searching, filtering and paging the table in place. The address always says what is shown.

import { byId, enableButtons, kept, swap } from "./page.js";
import { piece } from "./requests.js";

const TYPING_PAUSE_MS = 150;
const [box, sheet] = [byId("q"), byId("content")];
const place = kept("triage");
const rows = () => [...byId("found").querySelectorAll("tbody th a")];
let pages = 1;
let newest = 0;
let typing;

const keep = () => place.set({ search: location.search, pages, top: sheet.scrollTop });

function extend(found, page) {
  const body = found.querySelector("tbody");
  // A chat can move to a later page between two requests.
  const known = new Set([...body.querySelectorAll("th a")].map(({ id }) => id));
  for (const link of page.querySelectorAll("tbody th a")) if (!known.has(link.id)) body.append(link.closest("tr"));
  found.querySelector("#further").replaceWith(page.getElementById("further") ?? "");
}

// `fetching` gives what to do with its answer, which is done only if nothing newer was asked.
async function update(fetching) {
  const mine = ++newest;
  sheet.ariaBusy = true;
  try {
    const show = await fetching();
    if (mine !== newest) return;
    show();
    byId("error").hidden = true;
    byId("tally").textContent = `Chats listed: ${rows().length}${byId("further") ? ", and there are more" : ""}`;
    keep();
  } catch (error) {
    if (mine === newest) Object.assign(byId("error"), { textContent: error.message, hidden: false });
  }
  if (mine === newest) sheet.ariaBusy = false;
}

const load = (count) =>
  update(async () => {
    const page = await piece(new URL(location));
    let loaded = 1;
    for (let further; loaded < count && (further = page.getElementById("further")); loaded++) {
      extend(page.getElementById("found"), await piece(new URL(further.getAttribute("href"), location)));
    }
    return () => {
      pages = loaded;
      for (const id of ["counts", "found"]) swap(page.getElementById(id));
    };
  });

function go(address, how) {
  clearTimeout(typing);
  address.searchParams.delete("cursor");
  if (box.value.trim()) address.searchParams.set("q", box.value.trim());
  else address.searchParams.delete("q");
  history[how](null, "", address);
  load(1);
}

const search = () => go(new URL(location), "replaceState");

box.addEventListener("input", () => {
  clearTimeout(typing);
  typing = setTimeout(search, TYPING_PAUSE_MS);
});
byId("search").addEventListener("submit", (event) => {
  event.preventDefault();
  search();
});

sheet.addEventListener("click", (event) => {
  keep();
  const link = event.target.closest("a.tile, a.kind, #further");
  if (!link || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  if (link.id !== "further") return go(new URL(link.href), "pushState");
  if (sheet.ariaBusy === "true") return;
  update(async () => {
    const page = await piece(new URL(link.href));
    return () => {
      const shown = rows().length;
      extend(byId("found"), page);
      pages++;
      rows()[shown]?.focus();
    };
  });
});

document.addEventListener("keydown", (event) => {
  if (event.altKey || event.ctrlKey || event.metaKey || event.target.closest("dialog")) return;
  const stops = [box, ...rows()];
  const [at, by] = [stops.indexOf(event.target), { ArrowDown: 1, ArrowUp: -1 }[event.key]];
  const next = event.key === "/" && event.target !== box ? box : at >= 0 && stops[at + by];
  if (!next || event.isComposing) return;
  event.preventDefault();
  next.focus();
});

const asked = () => new URL(location).searchParams.get("q") ?? "";

addEventListener("popstate", () => {
  box.value = asked();
  load(1);
});
document.addEventListener("chats-changed", () => load(pages));
enableButtons();

// Back from a chat, the table is as long as it was, and at the same row.
const left = place.get();
const [{ type }] = performance.getEntriesByType("navigation");
if (box.value.trim() !== asked().trim()) search();
else if (type !== "navigate" && left?.search === location.search) {
  if (left.pages > 1) await load(left.pages);
  sheet.scrollTop = left.top;
} else keep();
