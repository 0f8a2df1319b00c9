// Drawing the picture: the original on the left of the divider, and the result on its right.
import { height, width } from "./boxes.js";
import { onChange } from "./changes.js";
import { $, setText } from "./dom.js";
import { layers, loading } from "./pieces.js";
import { plane } from "./plane.js";
import { currentPhoto } from "./selection.js";
import { viewing } from "./viewing.js";
import { onScreen, viewport } from "./viewport.js";

const canvas = $("picture");
const colorSpace = matchMedia("(color-gamut: p3)").matches ? "display-p3" : "srgb";
const context = canvas.getContext("2d", { colorSpace });
const cssLength = (screenPixels) => `${screenPixels / devicePixelRatio}px`;

function drawLayer(layer, port) {
  for (const { box, bitmap } of layer.pieces) {
    const target = onScreen(box, port);
    context.imageSmoothingEnabled = port.zoom < 1 || bitmap.width < width(box); // enlarged pixels stay square
    context.drawImage(bitmap, target.left, target.top, width(target), height(target));
  }
}

function draw(port, divider) {
  const { screen } = port;
  Object.assign(canvas, screen); // which also clears it, and its clipping
  Object.assign(canvas.style, { width: cssLength(screen.width), height: cssLength(screen.height) });
  drawLayer(layers.overview, port);
  drawLayer(layers.before, port);
  context.rect(divider, 0, screen.width, screen.height);
  context.clip();
  drawLayer(layers.after, port);
}

function label(picture, divider) {
  const [left, top] = [picture.left, picture.top].map(cssLength);
  Object.assign($("marks").style, { left, top, width: cssLength(width(picture)), height: cssLength(height(picture)) });
  $("divider").style.left = cssLength(divider - picture.left);
  $("divider").hidden = viewing.showsOriginal;
  $("before-label").hidden = divider <= picture.left;
  $("after-label").hidden = divider >= picture.right || Boolean(loading.error);
  const result = viewing.showsRemoved ? "Removed, 4 times as strong" : "After";
  setText($("after-label"), loading.isBusy ? `${result}: working…` : result);
}

function hint() {
  if (!currentPhoto()) return "Drop photos or a folder here. They stay on this computer.";
  return plane.facts ? "" : "Reading…";
}

onChange(() => {
  const error = plane.error ?? loading.error;
  setText($("hint"), error ?? hint());
  $("hint").classList.toggle("failed", Boolean(error));
  $("stage").ariaBusy = Boolean(currentPhoto()) && !error && (!plane.facts || loading.isBusy);
  canvas.hidden = $("marks").hidden = !plane.facts;
  if (!plane.facts) return;
  const port = viewport();
  const picture = onScreen(port.visible, port);
  const divider = viewing.showsOriginal ? picture.right : onScreen({ ...port.visible, left: port.divider }, port).left;
  draw(port, divider);
  label(picture, divider);
});
