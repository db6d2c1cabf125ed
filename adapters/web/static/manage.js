// Erasing a chat, after a second press.

import { byId, kept } from "./page.js";
import { located, request } from "./requests.js";

byId("erase").addEventListener("click", () => {
  byId("erase-error").hidden = true;
  byId("erasing").showModal();
});

byId("erase-for-good").addEventListener("click", async () => {
  try {
    await request(`/v1/chats/${byId("sidebar").dataset.current}`, { method: "DELETE" });
  } catch (error) {
    if (error.status !== 404) return Object.assign(byId("erase-error"), { textContent: error.message, hidden: false });
  }
  location.replace(located(`/triage${kept("triage").get()?.search ?? ""}`));
});
