// The list of chats: filtered, paged and kept fresh.

import "./drawer.js";
import { byId, kept, swap, whileVisible } from "./page.js";
import { piece } from "./requests.js";

const { view, current } = byId("sidebar").dataset;
const place = kept("sidebar");
const filters = [...byId("filters").children];
let show = filters.find((filter) => filter.getAttribute("aria-pressed") === "true").value;
let pages = 1;
let newest = 0;

async function rows(cursor) {
  const query = new URLSearchParams({ show, view });
  if (cursor) query.set("cursor", cursor);
  if (current) query.set("current", decodeURIComponent(current));
  return (await piece(`/page/chats?${query}`)).getElementById("rows");
}

async function refresh() {
  const mine = ++newest;
  try {
    const list = await rows();
    for (let page = 1; page < pages && list.dataset.next; page++) {
      const more = await rows(list.dataset.next);
      list.dataset.next = more.dataset.next;
      list.append(...more.querySelectorAll("li:not(.empty)"));
    }
    if (mine !== newest) return;
    byId("more").hidden = !list.dataset.next;
    byId("connection").textContent = "";
    swap(list);
  } catch (error) {
    byId("connection").textContent = error.message;
  }
}

function filtered(url) {
  const address = new URL(url);
  if (show) address.searchParams.set("show", show);
  else address.searchParams.delete("show");
  return address;
}

for (const filter of filters) {
  filter.addEventListener("click", () => {
    [show, pages] = [filter.value, 1];
    for (const other of filters) other.setAttribute("aria-pressed", other === filter);
    history.replaceState(history.state, "", filtered(location));
    for (const link of document.querySelectorAll("nav[aria-label=View] a")) link.href = filtered(link.href);
    refresh();
  });
}

byId("more").addEventListener("click", async () => {
  const shown = byId("rows").children.length;
  pages++;
  await refresh();
  byId("rows").children[shown]?.firstElementChild.focus();
});

// Opening a chat far down the list keeps the list where it was.
byId("chats").addEventListener("click", ({ target }) => {
  if (target.closest("a")) place.set({ pages, top: byId("chats").scrollTop });
});

document.addEventListener("chats-changed", refresh);
whileVisible(3, refresh);

const left = place.get();
if (left) {
  place.set(null);
  pages = left.pages;
  if (pages > 1) await refresh();
  byId("chats").scrollTop = left.top;
}
