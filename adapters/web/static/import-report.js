// An import's report in its dialog: totals, then a list for each group, failures first.

import { byId } from "./page.js";
import { located } from "./requests.js";

const FIRST_SHOWN = 8;
const groups = [...byId("imports").querySelectorAll("[data-group]")];
const number = (count) => count.toLocaleString("en");
const counted = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;
const nameOf = (kind) => kind[0].toUpperCase() + kind.slice(1).replaceAll("_", " ");

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

function row({ source, text, chat, findings = [] }) {
  const pills = findings.map((kind) => element("span", { className: "pill warn" }, nameOf(kind)));
  const words = element("span", { dir: "auto" }, chat ? text.trim() || "Untitled chat" : text);
  const origin = element("small", {}, source, ...pills);
  if (!chat) return element("li", {}, element("div", {}, origin, words));
  return element("li", {}, element("a", { href: located(`/chats/${encodeURIComponent(chat)}/replay`) }, words, origin));
}

function totals({ counts, files, waiting }) {
  const { created = 0, updated = 0, unchanged = 0, failed = 0, skipped = 0 } = counts;
  const chats = counted(created + updated + unchanged, "chat");
  const outcomes = Object.entries({ new: created, updated, unchanged, failed }).filter(([, count]) => count);
  const headline = waiting.length ? `Importing file ${number(files - waiting.length + 1)} of ${number(files)}…` : `${chats} from ${counted(files - skipped, "file")}`;
  return [element("strong", {}, headline), " ", outcomes.map(([name, count]) => `${number(count)} ${name}`).join(" · ")];
}

// Lists only grow, so rows are added and focus stays where it is.
export function draw(report) {
  byId("import-totals").replaceChildren(...totals(report));
  const { files, waiting } = report;
  Object.assign(byId("import-progress"), { hidden: !waiting.length, max: files || 1, value: files - waiting.length });
  byId("to-triage").hidden = waiting.length || !(report.counts.findings || report.counts.clean);
  for (const details of groups) {
    const { group } = details.dataset;
    const [summary, list, all, rest] = details.children;
    const [entries, count] = [report.groups[group] ?? [], report.counts[group] ?? 0];
    const shown = report.expanded.includes(group) ? entries : entries.slice(0, FIRST_SHOWN);
    if (list.children.length > shown.length) list.replaceChildren();
    for (const entry of shown.slice(list.children.length)) list.append(row(entry));
    Object.assign(details, { hidden: !count, open: report.open.includes(group) });
    summary.lastElementChild.textContent = number(count);
    Object.assign(all, { hidden: shown.length === entries.length, textContent: `Show all ${number(entries.length)}` });
    rest.hidden = !all.hidden || count === entries.length;
    rest.textContent = `And ${number(count - entries.length)} more, which “tutorlog import” would list.`;
  }
}
