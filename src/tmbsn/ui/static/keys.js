// Keys that work anywhere on the page, unless the focus is on something that uses them.
import { clamp } from "./dom.js";
import { plane } from "./plane.js";
import { selectNext } from "./selection.js";
import { view, viewing } from "./viewing.js";
import { pan, stepZoom, viewport, zoomTo } from "./viewport.js";

const STEP = 1 / 8; // of the view, for an arrow key
const LARGE_STEP = 3 / 4; // with Shift
const ORIGINAL_KEYS = ["o", "\\"];
const ARROWS = { arrowleft: [-1, 0], arrowright: [1, 0], arrowup: [0, -1], arrowdown: [0, 1] };

const turnPage = (step) => view({ page: clamp(viewing.page + step, 0, plane.facts.pages - 1) });
const FOR_PHOTOS = { n: () => selectNext(1), p: () => selectNext(-1) };
const FOR_PICTURE = {
  "+": () => stepZoom(1),
  "=": () => stepZoom(1),
  "-": () => stepZoom(-1),
  0: () => view({ zoom: "fit" }),
  1: () => zoomTo(1),
  ".": () => turnPage(1),
  ",": () => turnPage(-1),
};

function move([right, down], step) {
  const { screen } = viewport();
  pan(right * step * screen.width, down * step * screen.height);
}

function actionFor({ key, target, shiftKey }) {
  const name = key.toLowerCase();
  if (ORIGINAL_KEYS.includes(name)) return () => view({ showsOriginal: true });
  if (!plane.facts || name in FOR_PHOTOS) return FOR_PHOTOS[name];
  if (name in ARROWS && !target.matches("[type=range], select, textarea")) {
    return () => move(ARROWS[name], shiftKey ? LARGE_STEP : STEP);
  }
  return FOR_PICTURE[name];
}

addEventListener("keydown", (event) => {
  const isTaken = event.defaultPrevented || event.ctrlKey || event.metaKey || event.altKey;
  const action = !isTaken && !event.target.matches("[type=number]") && actionFor(event);
  if (!action) return;
  event.preventDefault();
  action();
});

addEventListener("keyup", ({ key }) => {
  if (ORIGINAL_KEYS.includes(key.toLowerCase())) view({ showsOriginal: false });
});
addEventListener("blur", () => view({ showsOriginal: false }));
