// The photo that is being looked at, and its settings.
import { clamp } from "./dom.js";
import { view, viewing } from "./viewing.js";
import { send, work } from "./work.js";

export const currentPhoto = () => work.photos.find((photo) => photo.number === viewing.photo) ?? work.photos[0];
export const currentControls = () => currentPhoto()?.controls ?? work.controls;

export function select(number) {
  if (number !== viewing.photo) view({ photo: number, page: 0, channel: 0 });
}

export function selectNext(step) {
  const index = work.photos.indexOf(currentPhoto());
  if (index >= 0) select(work.photos[clamp(index + step, 0, work.photos.length - 1)].number);
}

export function changePhoto(changes) {
  const photo = currentPhoto();
  if (!photo) return;
  Object.assign(photo, changes);
  send("PATCH", `photos/${photo.number}`, changes);
}

export function removePhoto() {
  const photo = currentPhoto();
  if (!photo) return;
  selectNext(photo === work.photos.at(-1) ? -1 : 1);
  work.photos = work.photos.filter((other) => other !== photo);
  send("DELETE", `photos/${photo.number}`);
}
