// The strip of photos. It is one stop for the Tab key, and the arrow keys move within it.
import { onChange } from "./changes.js";
import { $, fromTemplate, setText } from "./dom.js";
import { changePhoto, currentPhoto, removePhoto, select, selectNext } from "./selection.js";
import { forgetThumbnail, showThumbnail } from "./thumbnails.js";
import { work } from "./work.js";

const strip = $("strip");
const items = new Map(); // by photo number
let selected = null;

const KEYS = {
  ArrowLeft: () => selectNext(-1),
  ArrowRight: () => selectNext(1),
  Home: () => selectNext(-Infinity),
  End: () => selectNext(Infinity),
  " ": () => changePhoto({ included: !currentPhoto().included }),
  Delete: removePhoto,
};

strip.onkeydown = (event) => {
  if (!(event.key in KEYS) || event.altKey || event.metaKey) return;
  event.preventDefault();
  KEYS[event.key]();
};

strip.onwheel = (event) => strip.scrollBy(event.deltaY, 0);

function itemOf({ number, name }) {
  if (!items.has(number)) {
    const item = strip.appendChild(fromTemplate("thumbnail"));
    Object.assign(item, { title: name, ariaSelected: false, onclick: () => select(number) });
    item.querySelector(".name").textContent = name.split("/").at(-1);
    showThumbnail(item.querySelector("img"), number);
    items.set(number, item);
  }
  return items.get(number);
}

function dropRemoved() {
  const numbers = new Set(work.photos.map((photo) => photo.number));
  for (const [number, item] of items) {
    if (numbers.has(number)) continue;
    forgetThumbnail(item.querySelector("img"));
    item.remove();
    items.delete(number);
  }
}

function mark(item, hadFocus) {
  if (selected) Object.assign(selected, { ariaSelected: false, tabIndex: -1 });
  selected = item;
  if (item) Object.assign(item, { ariaSelected: true, tabIndex: 0 }).scrollIntoView({ block: "nearest", inline: "nearest" });
  if (hadFocus) (item ?? $("add-files")).focus();
}

onChange(() => {
  const hadFocus = strip.contains(document.activeElement);
  dropRemoved();
  for (const photo of work.photos) {
    const item = itemOf(photo);
    item.classList.toggle("left-out", !photo.included);
    setText(item.lastElementChild, photo.included ? (photo.controls ? "own settings" : "") : "left out");
  }
  const current = items.get(currentPhoto()?.number) ?? null;
  if (current !== selected) mark(current, hadFocus);
});
