// The files that were dropped or chosen, with folders opened as `tutorlog import` opens them.

const SQLITE = "SQLite format 3\0";
const isHidden = (name) => name.startsWith(".");

async function* walk(entry) {
  const name = entry.fullPath.slice(1);
  try {
    if (entry.isFile) return yield { name, file: await new Promise((...settle) => entry.file(...settle)) };
    const reader = entry.createReader();
    const inside = [];
    // A reader gives a folder's entries a batch at a time, and then an empty batch.
    for (let batch; (batch = await new Promise((...settle) => reader.readEntries(...settle))).length; ) inside.push(...batch);
    for (const each of inside) if (!isHidden(each.name)) yield* walk(each);
  } catch {
    yield { name, file: null };
  }
}

const inOrder = (files) => files.sort((a, b) => a.name.localeCompare(b.name, "en", { numeric: true }));

export async function dropped({ items }) {
  // The items are gone once the event has been handled.
  const tops = [...items].filter(({ kind }) => kind === "file").map((item) => [item.webkitGetAsEntry(), item.getAsFile()]);
  const files = [];
  for (const [entry, file] of tops) {
    if (entry?.isDirectory) for await (const each of walk(entry)) files.push(each);
    else files.push({ name: file.name, file });
  }
  return inOrder(files);
}

export function chosen(input) {
  const files = [...input.files].map((file) => ({ name: file.webkitRelativePath || file.name, file }));
  return inOrder(files.filter(({ name }) => !name.split("/").slice(1).some(isHidden)));
}

// A file that was named itself is always tried. A database can have any name.
export async function isWanted({ name, file }, suffixes) {
  if (!name.includes("/") || suffixes.some((suffix) => name.toLowerCase().endsWith(suffix))) return true;
  return (await file.slice(0, SQLITE.length).text()) === SQLITE;
}
