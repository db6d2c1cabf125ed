// Sign in goes on to the page that was asked for when its viewer signs in from another tab.

import { tabs } from "./viewer.js";

const address = new URL(location);
// A refused token would sign the browser out again at each reload.
address.searchParams.delete("token");
history.replaceState(null, "", address);
const awaited = address.searchParams.get("for");

tabs.addEventListener("message", ({ data: { viewer, hasSignedOut } }) => {
  if (viewer && !hasSignedOut && viewer === (awaited ?? viewer)) location.reload();
});
tabs.postMessage({ viewer: null });
