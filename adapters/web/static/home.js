// Choosing a topic and skills, and starting a practice chat.

import { Draft } from "./draft.js";
import { byId, enableButtons, whileVisible } from "./page.js";
import { located } from "./requests.js";
import { Sender } from "./sender.js";

const form = byId("start");
const topic = byId("topic");
const boxes = [...byId("skills").querySelectorAll("input")];
const draft = new Draft("home", { topic: "", picks: [], sent: null });
const picked = () => boxes.filter((box) => box.checked);
const isFull = () => picked().length >= Number(form.dataset.maxPicks);
let isLeaving = false;
const sender = new Sender(draft, (_, chat) => {
  draft.set({ topic: "", picks: [] });
  for (const notice of document.querySelectorAll("#error, #review-error")) notice.hidden = true;
  // That outlives a reload. Whoever comes here anew wants a new practice, and not their last one.
  if (chat && history.state?.hasStarted) open(chat);
});

function open(chat) {
  isLeaving = true;
  location.assign(located(`/chats/${encodeURIComponent(chat)}`));
}

// The chat's page finds a reply owed, and streams it.
async function start(settings, first, notice = byId("error"), button = "Start") {
  if (sender.isInFlight || isLeaving) return;
  history.replaceState({ hasStarted: true }, "");
  notice.hidden = true;
  try {
    const response = await sender.send("/page/chats", { chat: { kind: "practice", ...settings }, first });
    if (response) open(decodeURIComponent(response.headers.get("Location").split("/").pop()));
  } catch (error) {
    notice.textContent = `${error.message} Press ${button} to try again.`;
    notice.hidden = false;
    await settle();
  }
}

// The list of chats already says when the server cannot be reached.
const settle = () => sender.settle().catch(() => {});

const changed = () => draft.set({ topic: topic.value, picks: picked().map((box) => box.value) });

function render() {
  if (topic.value !== draft.value.topic) topic.value = draft.value.topic;
  for (const box of boxes) box.checked = false;
  draft.value.picks.forEach(pick);
  const count = picked().length;
  byId("picked").hidden = !count;
  byId("pick-count").value = `${count} picked`;
  for (const box of boxes) box.disabled = !box.checked && isFull();
}

function pickOf(box) {
  const [name, statement] = [...box.parentElement.children].slice(1).map((part) => part.textContent);
  return { id: box.value, name, statement };
}

// A model can set problems on any skill, so with one the learner may name their own.
function pick(id) {
  let box = boxes.find((box) => box.value === id);
  if (!box && byId("blank-skill")) {
    const skill = byId("blank-skill").content.firstElementChild.cloneNode(true);
    boxes.push((box = skill.querySelector("input")));
    box.value = skill.querySelector("strong").textContent = id;
    byId("skills").append(skill);
  }
  if (box && !isFull()) box.checked = true;
}

function addOwnSkill() {
  const name = byId("own-skill")?.value.trim();
  if (!name) return;
  pick(name);
  byId("own-skill").value = "";
  changed();
}

byId("add-skill")?.addEventListener("click", addOwnSkill);
byId("own-skill")?.addEventListener("keydown", (event) => {
  if (event.key !== "Enter" || event.isComposing) return;
  event.preventDefault();
  addOwnSkill();
});

byId("clear").addEventListener("click", () => {
  for (const box of boxes) box.checked = false;
  changed();
  boxes[0].focus();
});

byId("review")?.addEventListener("click", ({ currentTarget }) => {
  start(JSON.parse(currentTarget.dataset.chat), { type: "next" }, byId("review-error"), "Review");
});

form.addEventListener("input", changed);
form.addEventListener("submit", (event) => {
  event.preventDefault();
  addOwnSkill();
  const text = topic.value.trim();
  const picks = picked().map(pickOf);
  const names = picks.map(({ name }) => name).join(", ");
  const title = text || [...names].slice(0, form.dataset.maxTitle).join("") || "Mixed practice";
  start({ title, picks }, text ? { type: "text", text } : { type: "next" });
});

// The form can be filled in before this script arrives.
topic.value ||= draft.value.topic;
draft.value.picks.forEach(pick);
draft.addEventListener("change", render);
changed();
addEventListener("pageshow", () => (isLeaving = false));
whileVisible(3, settle);
settle();
enableButtons();
