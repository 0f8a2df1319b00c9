// The mouse or a finger on the picture: drag to move it or the divider, and turn the wheel to zoom.
import { $, clamp } from "./dom.js";
import { plane } from "./plane.js";
import { view, viewing } from "./viewing.js";
import { pan, stepZoom, viewport, zoomTo } from "./viewport.js";

const WHEEL_NOTCH = 50; // a touchpad sends many smaller turns
const stage = $("stage");
let turned = 0;

function onStage({ x, y }) {
  const { left, top } = stage.getBoundingClientRect();
  return { x: (x - left) * devicePixelRatio, y: (y - top) * devicePixelRatio };
}

function moveDivider({ x }) {
  const picture = $("marks").getBoundingClientRect();
  view({ resultShare: clamp((picture.right - x) / picture.width, 0, 1) });
}

function dragFrom(start) {
  let last = onStage(start);
  return (event) => {
    const now = onStage(event);
    if (plane.facts) pan(last.x - now.x, last.y - now.y);
    last = now;
  };
}

stage.onpointerdown = (event) => {
  if (event.button !== 0) return;
  stage.onpointermove = event.target === $("divider") ? moveDivider : dragFrom(event);
  stage.setPointerCapture(event.pointerId);
};
stage.onlostpointercapture = () => (stage.onpointermove = null);

stage.ondblclick = (event) => {
  if (plane.facts) zoomTo(viewing.zoom === "fit" ? 1 : viewport().fit, onStage(event));
};

stage.onwheel = (event) => {
  event.preventDefault();
  turned += event.deltaMode === WheelEvent.DOM_DELTA_PIXEL ? event.deltaY : event.deltaY * WHEEL_NOTCH;
  if (Math.abs(turned) < WHEEL_NOTCH) return;
  stepZoom(-turned, onStage(event));
  turned = 0;
};
