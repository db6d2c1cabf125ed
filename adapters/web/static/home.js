// Choosing a topic and skills, and starting a practice chat.

import { byId, enableButtons, kept } from "./page.js";
import { located, newKey, post } from "./requests.js";

const form = byId("start");
const topic = byId("topic");
const boxes = [...byId("skills").querySelectorAll("input")];
const draft = kept("home");
const picked = () => boxes.filter((box) => box.checked);
const isFull = () => picked().length >= Number(form.dataset.maxPicks);
// Pressing Start again with the same choices reaches the same chat.
let key;

function changed() {
  const count = picked().length;
  key = newKey();
  draft.set({ topic: topic.value, picks: picked().map((box) => box.value) });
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

form.addEventListener("input", changed);
form.addEventListener("submit", async (event) => {
  event.preventDefault();
  addOwnSkill();
  const text = topic.value.trim();
  const picks = picked().map(pickOf);
  const names = picks.map(({ name }) => name).join(", ");
  const title = text || [...names].slice(0, form.dataset.maxTitle).join("") || "Mixed practice";
  const attempt = key;
  try {
    const chat = await (await post("/v1/chats", { kind: "practice", title, picks }, attempt)).json();
    const path = `/chats/${encodeURIComponent(chat.id)}`;
    // The chat's page finds a reply owed, and streams it.
    await post(`/v1${path}/inputs`, text ? { type: "text", text } : { type: "next" }, `${attempt}+`);
    draft.set(null);
    location.assign(located(path));
  } catch (error) {
    byId("error").textContent = `${error.message} Press Start to try again.`;
    byId("error").hidden = false;
  }
});

topic.value ||= draft.get()?.topic ?? "";
draft.get()?.picks.forEach(pick);
changed();
// Coming back with the Back button must not reuse the key of the chat that was started.
addEventListener("pageshow", ({ persisted }) => persisted && changed());
enableButtons();
