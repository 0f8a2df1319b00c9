// What the server says of the page and channel in view: its size, its noise, and its file's other pages and channels.
import { changed, onChange } from "./changes.js";
import { currentPhoto, select } from "./selection.js";
import { Disconnected, get } from "./server.js";
import { view, viewing } from "./viewing.js";

/** `facts` are null until they come. They have the `photo`, `page` and `channel` that they are of. */
export const plane = { facts: null, error: null };
let asked = null;
let isAsking = false;

export function isCurrent({ photo, page, channel }) {
  return photo === currentPhoto()?.number && page === viewing.page && channel === viewing.channel;
}

/** One question at a time, so that stepping quickly through photos decodes only the last. */
async function ask(wanted) {
  isAsking = true;
  asked = wanted;
  plane.error = null;
  try {
    const facts = await get(`photos/${wanted.photo}`, wanted);
    if (wanted.photo === currentPhoto()?.number) plane.facts = { ...facts, ...wanted };
  } catch (error) {
    if (isCurrent(wanted)) recover(error, wanted);
  }
  isAsking = false;
  changed();
}

function recover(error, { page, channel }) {
  if (error instanceof Disconnected) return;
  if (channel) view({ channel: 0 }); // pages may differ in their channels
  else if (page) view({ page: 0 });
  else plane.error = error.message;
}

onChange(() => {
  const photo = currentPhoto()?.number;
  if (photo !== undefined) select(photo);
  if (asked && asked.photo !== photo) {
    Object.assign(plane, { facts: null, error: null });
    asked = null;
    changed();
  }
  if (photo === undefined || isAsking || (asked && isCurrent(asked))) return;
  ask({ photo, page: viewing.page, channel: viewing.channel });
});
