// On a narrow screen the sidebar is a drawer, and focus stays inside it while it is open.

import { byId } from "./page.js";

const drawer = byId("sidebar");
const isOpen = () => drawer.matches(":popover-open");
const stops = () => [...drawer.querySelectorAll("a, button, input, select")].filter((stop) => stop.checkVisibility());
let opener = null;

// A popover, unlike a modal dialog, leaves the page behind it within reach.
drawer.addEventListener("beforetoggle", ({ newState }) => {
  if (newState === "open") opener = document.activeElement;
  for (const behind of document.querySelectorAll("main, .skip")) behind.inert = newState === "open";
});
drawer.addEventListener("toggle", () => {
  if (!isOpen()) opener?.focus();
  else if (!drawer.contains(document.activeElement)) stops()[0].focus();
});

drawer.addEventListener("keydown", (event) => {
  if (event.key !== "Tab" || !isOpen()) return;
  const inOrder = event.shiftKey ? stops().reverse() : stops();
  if (event.target !== inOrder.at(-1)) return;
  event.preventDefault();
  inOrder[0].focus();
});

// Turning a tablet can make it a sidebar again.
matchMedia("(min-width: 52rem)").addEventListener("change", () => drawer.togglePopover(false));
