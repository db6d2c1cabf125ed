// Signing out, and closing the page once its viewer is no longer the one who is signed in.

import { byId, forgetAll } from "./page.js";
import { located, request } from "./requests.js";
import { closePage, tabs, viewer } from "./viewer.js";

let expiresAt = Infinity;

// A refusal closes the page, as that of any request does.
async function check() {
  const { expires_in } = await (await request("/page/session")).json();
  expiresAt = Date.now() + (expires_in ?? Infinity) * 1000;
}

const checkIfReachable = () => check().catch(() => {});

// A timer for the whole wait would stand still while the computer sleeps.
setInterval(() => Date.now() >= expiresAt && closePage(), 1000);
document.addEventListener("visibilitychange", () => document.hidden || checkIfReachable());

tabs.addEventListener("message", ({ data }) => {
  if (data.hasSignedOut && data.viewer === viewer) {
    forgetAll();
    closePage();
  } else {
    // The other page may have been drawn before this one, so only the server can say.
    checkIfReachable();
  }
});

byId("sign-out")?.addEventListener("click", async () => {
  // First, since a session that has already ended closes the page without an answer.
  forgetAll();
  try {
    await request("/page/session", { method: "DELETE" });
  } catch (error) {
    byId("connection").textContent = error.message;
    return;
  }
  tabs.postMessage({ viewer, hasSignedOut: true });
  closePage(located("/"));
});

tabs.postMessage({ viewer });
checkIfReachable();
