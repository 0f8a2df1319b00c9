// Where the photo lies on the screen. Lengths are in the screen's own pixels, so that 100% is exact on any display.
import { intersection, width } from "./boxes.js";
import { changed } from "./changes.js";
import { $, clamp } from "./dom.js";
import { plane } from "./plane.js";
import { view, viewing } from "./viewing.js";

export const ZOOMS = [1 / 8, 1 / 4, 1 / 2, 1, 2, 3, 4];
const MOST_ZOOM = ZOOMS.at(-1);

/** `origin` is the photo's corner on the screen. `whole`, `visible` and `divider` are in the photo's pixels. */
export function viewport() {
  const { facts } = plane;
  const screen = {
    width: Math.max(1, Math.floor($("stage").clientWidth * devicePixelRatio)),
    height: Math.max(1, Math.floor($("stage").clientHeight * devicePixelRatio)),
  };
  const fit = Math.min(screen.width / facts.width, screen.height / facts.height, MOST_ZOOM);
  const leastZoom = Math.min(fit, 1);
  const suitable = Math.max(1, Math.floor(fit)); // noise is judged at 100%, or more where there is room
  const zoom = viewing.zoom === "fit" ? fit : clamp(viewing.zoom ?? suitable, leastZoom, MOST_ZOOM);
  const origin = {
    x: offset(screen.width, facts.width * zoom, viewing.x),
    y: offset(screen.height, facts.height * zoom, viewing.y),
  };
  const whole = { left: 0, top: 0, right: facts.width, bottom: facts.height };
  const visible = intersection(whole, {
    left: -origin.x / zoom,
    top: -origin.y / zoom,
    right: (screen.width - origin.x) / zoom,
    bottom: (screen.height - origin.y) / zoom,
  });
  const divider = visible.right - viewing.resultShare * width(visible);
  return { screen, fit, leastZoom, zoom, origin, whole, visible, divider };
}

function offset(room, length, centre) {
  return Math.round(length <= room ? (room - length) / 2 : clamp(room / 2 - centre * length, room - length, 0));
}

export const onScreen = (box, { origin, zoom }) => ({
  left: Math.round(origin.x + box.left * zoom),
  top: Math.round(origin.y + box.top * zoom),
  right: Math.round(origin.x + box.right * zoom),
  bottom: Math.round(origin.y + box.bottom * zoom),
});

/** Move the view by so many screen pixels. */
export function pan(right, down) {
  const { screen, origin, zoom, whole } = viewport();
  view({
    x: (screen.width / 2 - origin.x + right) / zoom / whole.right,
    y: (screen.height / 2 - origin.y + down) / zoom / whole.bottom,
  });
}

/** What is at `anchor`, on the screen, stays there. */
export function zoomTo(wanted, anchor) {
  const { screen, origin, zoom, leastZoom, fit, whole } = viewport();
  const next = clamp(wanted, leastZoom, MOST_ZOOM);
  const { x, y } = anchor ?? { x: screen.width / 2, y: screen.height / 2 };
  view({
    zoom: next === fit ? "fit" : next,
    x: ((x - origin.x) / zoom + (screen.width / 2 - x) / next) / whole.right,
    y: ((y - origin.y) / zoom + (screen.height / 2 - y) / next) / whole.bottom,
  });
}

export function stepZoom(direction, anchor) {
  if (!plane.facts) return;
  const { zoom } = viewport();
  const next = direction > 0 ? ZOOMS.find((each) => each > zoom) : ZOOMS.findLast((each) => each < zoom);
  zoomTo(next ?? (direction > 0 ? MOST_ZOOM : 0), anchor);
}

new ResizeObserver(changed).observe($("stage"));
addEventListener("resize", changed); // also when only the pixel ratio changes
