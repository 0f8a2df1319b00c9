// The small map of the whole photo, with a frame around the part in view.
import { height, width } from "./boxes.js";
import { onChange } from "./changes.js";
import { $ } from "./dom.js";
import { layers } from "./pieces.js";
import { plane } from "./plane.js";
import { view } from "./viewing.js";
import { viewport } from "./viewport.js";

const percent = (part, whole) => `${(100 * part) / whole}%`;
let drawn = null;

$("map").onpointerdown = $("map").onpointermove = (event) => {
  if (!event.buttons) return;
  const bounds = $("map").getBoundingClientRect();
  view({ x: (event.x - bounds.left) / bounds.width, y: (event.y - bounds.top) / bounds.height });
};

onChange(() => {
  const bitmap = layers.overview.pieces.at(-1)?.bitmap;
  $("map").hidden = true;
  if (!plane.facts || !bitmap) return;
  if (bitmap !== drawn) {
    Object.assign($("overview"), { width: bitmap.width, height: bitmap.height }).getContext("2d").drawImage(bitmap, 0, 0);
    drawn = bitmap;
  }
  const { whole, visible, zoom, fit } = viewport();
  $("map").hidden = zoom <= fit;
  Object.assign($("frame").style, {
    left: percent(visible.left, whole.right),
    top: percent(visible.top, whole.bottom),
    width: percent(width(visible), whole.right),
    height: percent(height(visible), whole.bottom),
  });
});
