// Photos: made small enough to keep in a draft and send from a phone, and shown large on a click.

import { byId } from "./page.js";
import { newKey } from "./requests.js";

// The server keeps no more than this of a photo, and eight of them fit in the browser's storage.
const LONGEST_SIDE = 1568;
const MOST_CHARACTERS = 500_000;

// The browser turns it upright as it decodes, and a canvas has no EXIF, so no location leaves.
export async function photoFrom(file) {
  const bitmap = await createImageBitmap(file).catch(() => {
    throw new Error(`This browser cannot read “${file.name}” as a photo. Choose a JPEG, PNG, WebP or GIF.`);
  });
  let scale = Math.min(1, LONGEST_SIDE / Math.max(bitmap.width, bitmap.height));
  let url;
  do {
    const [width, height] = [bitmap.width, bitmap.height].map((side) => Math.max(1, Math.round(side * scale)));
    const canvas = Object.assign(document.createElement("canvas"), { width, height });
    // JPEG has no transparency, and would show dark ink on black.
    const pen = Object.assign(canvas.getContext("2d"), { fillStyle: "white", imageSmoothingQuality: "high" });
    pen.fillRect(0, 0, width, height);
    pen.drawImage(bitmap, 0, 0, width, height);
    url = canvas.toDataURL("image/jpeg", 0.85);
    scale *= 0.8;
  } while (url.length > MOST_CHARACTERS);
  bitmap.close();
  return { id: newKey(), url };
}

export const asImage = ({ url }) => ({ data: url.slice(url.indexOf(",") + 1), mimeType: "image/jpeg" });

const viewer = byId("viewer");
document.addEventListener("click", ({ target }) => {
  if (viewer.contains(target)) return viewer.close();
  const image = target.closest("button.photo")?.querySelector("img");
  if (!image) return;
  viewer.replaceChildren(viewer.firstElementChild, Object.assign(new Image(), { src: image.src, alt: image.alt }));
  viewer.showModal();
});
