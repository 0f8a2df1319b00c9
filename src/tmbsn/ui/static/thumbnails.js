// Thumbnails are fetched when they come into sight, and one at a time, so that the picture never waits behind them.
import { $ } from "./dom.js";
import { address } from "./server.js";

const AHEAD = "0px 300px";
const waiting = new Set();
let isLoading = false;

const observer = new IntersectionObserver(
  (entries) => {
    for (const { target, isIntersecting } of entries) {
      if (isIntersecting) waiting.add(target);
      else waiting.delete(target);
    }
    loadWaiting();
  },
  { root: $("strip"), rootMargin: AHEAD },
);

export function showThumbnail(image, number) {
  image.dataset.photo = number;
  observer.observe(image);
}

export function forgetThumbnail(image) {
  observer.unobserve(image);
  waiting.delete(image);
}

async function loadWaiting() {
  if (isLoading) return;
  isLoading = true;
  for (const image of waiting) {
    forgetThumbnail(image);
    await new Promise((resolve) => {
      image.onload = image.onerror = resolve;
      image.src = address(`photos/${image.dataset.photo}/thumbnail`);
    });
  }
  isLoading = false;
}
