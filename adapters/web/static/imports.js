// Importing dropped or chosen files, one at a time. The report lasts as long as the tab.

import { chosen, dropped, isWanted } from "./dropped.js";
import { draw } from "./import-report.js";
import { byId, chatsChanged, kept } from "./page.js";
import { jsonOf, Refusal, request } from "./requests.js";

const dialog = byId("imports");
const stored = kept("import");
const blank = () => ({ files: 0, waiting: [], counts: {}, groups: {}, open: ["failed", "partial", "findings"], expanded: [] });
const only = (group, source, text) => ({ counts: { [group]: 1 }, groups: { [group]: [{ source, text }] } });
let report = null;
let queue = Promise.resolve();

function add({ counts, groups }) {
  for (const [name, count] of Object.entries(counts)) report.counts[name] = (report.counts[name] ?? 0) + count;
  for (const [name, entries] of Object.entries(groups)) (report.groups[name] ??= []).push(...entries);
}

async function reportOf(each) {
  try {
    if (!(await isWanted(each, dialog.dataset.suffixes.split(" ")))) return only("skipped", each.name, "");
    // A file that cannot be read would look like a server that cannot be reached.
    await each.file.slice(0, 1).text();
    const path = `/page/imports?${new URLSearchParams({ name: each.name })}`;
    return await jsonOf(await request(path, { method: "POST", body: each.file }));
  } catch (error) {
    return only("failed", each.name, error instanceof Refusal ? error.message : "It cannot be read.");
  }
}

function importAll(files) {
  if (!report?.waiting.length) draw((report = blank()));
  report.files += files.length;
  for (const each of files) {
    report.waiting.push(each.name);
    queue = queue.then(async () => {
      add(await reportOf(each));
      report.waiting.shift();
      draw(report);
      if (report.waiting.length) return;
      keep();
      chatsChanged();
    });
  }
  draw(report);
  dialog.showModal();
  keep();
}

addEventListener("beforeunload", (event) => {
  if (!report?.waiting.length) return;
  keep();
  event.preventDefault();
});

// Not on leaving the page, which would bring the report back after signing out had removed it.
function keep() {
  if (!report) return;
  stored.set({ ...report, openAt: dialog.open && location.href, top: byId("import-report").scrollTop });
}

function restore() {
  for (const name of report.waiting.splice(0)) add(only("failed", name, "The page was left before this file was done. Import it again."));
  draw(report);
  const [{ type }] = performance.getEntriesByType("navigation");
  if (report.openAt !== location.href || type === "navigate") return;
  dialog.showModal();
  byId("import-report").scrollTop = report.top;
}

for (const details of dialog.querySelectorAll("[data-group]")) {
  const { group } = details.dataset;
  details.querySelector("summary").addEventListener("click", () => {
    report.open = details.open ? report.open.filter((name) => name !== group) : [...report.open, group];
  });
  details.querySelector("button").addEventListener("click", () => {
    const list = details.querySelector("ul");
    const shown = list.children.length;
    report.expanded.push(group);
    draw(report);
    const next = list.children[shown].firstElementChild;
    if (!next.href) next.tabIndex = -1;
    next.focus();
  });
}

for (const type of ["click", "close"]) dialog.addEventListener(type, keep);
byId("open-imports").addEventListener("click", () => dialog.showModal());
for (const name of ["files", "folder"]) {
  byId(`choose-${name}`).addEventListener("click", () => byId(name).click());
  byId(name).addEventListener("change", ({ target }) => {
    importAll(chosen(target));
    // So that choosing the same file again is a change.
    target.value = "";
  });
}

const holdsFiles = (event) => event.dataTransfer.types.includes("Files") && !event.defaultPrevented;

document.addEventListener("dragover", (event) => {
  if (!holdsFiles(event)) return;
  event.preventDefault();
  byId("drop-target").hidden = false;
});
document.addEventListener("dragleave", (event) => {
  if (!event.relatedTarget) byId("drop-target").hidden = true;
});
document.addEventListener("drop", async (event) => {
  byId("drop-target").hidden = true;
  if (!holdsFiles(event)) return;
  event.preventDefault();
  importAll(await dropped(event.dataTransfer));
});

if ((report = stored.get())) restore();
