// Whom this page was drawn for. The cookie can become somebody else's at any time.

export const viewer = document.querySelector("meta[name=viewer]")?.content ?? null;

// Two servers can be mounted on one origin, where they share storage and channels.
export const mount = new URL("..", import.meta.url).pathname;

// Each page says here who is signed in when it loads, or null for nobody.
export const tabs = new BroadcastChannel(`tutorlog:${mount}`);

let isClosed = false;

// Leaves for Sign in. From the address that it leaves, the server lets only this viewer back.
export function closePage(address = null) {
  if (isClosed) return;
  isClosed = true;
  // The server may be slow to answer, or away.
  document.body.hidden = true;
  document.title = "Sign in · tutorlog";
  const here = new URL(location);
  here.searchParams.set("for", viewer);
  location.replace(address ?? here);
}
