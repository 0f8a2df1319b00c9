// Rectangles, as {left, top, right, bottom}.
export const width = (box) => box.right - box.left;
export const height = (box) => box.bottom - box.top;
export const isEmpty = (box) => width(box) <= 0 || height(box) <= 0;
export const overlap = (a, b) => !isEmpty(intersection(a, b));
export const area = (box, margin = 0) => (width(box) + 2 * margin) * (height(box) + 2 * margin);

export const intersection = (a, b) => ({
  left: Math.max(a.left, b.left),
  top: Math.max(a.top, b.top),
  right: Math.min(a.right, b.right),
  bottom: Math.min(a.bottom, b.bottom),
});

export const enclosing = (a, b) => ({
  left: Math.min(a.left, b.left),
  top: Math.min(a.top, b.top),
  right: Math.max(a.right, b.right),
  bottom: Math.max(a.bottom, b.bottom),
});

/** Grown until its edges are multiples of `step`. */
export const snapped = (box, step) => ({
  left: Math.floor(box.left / step) * step,
  top: Math.floor(box.top / step) * step,
  right: Math.ceil(box.right / step) * step,
  bottom: Math.ceil(box.bottom / step) * step,
});

/** The boxes that make up what the `holes` leave of `box`. */
export function without(box, holes) {
  return holes.reduce((parts, hole) => parts.flatMap((part) => around(part, hole)), isEmpty(box) ? [] : [box]);
}

function around(box, hole) {
  const { left, top, right, bottom } = intersection(box, hole);
  if (!overlap(box, hole)) return [box];
  const beside = [{ ...box, top, bottom, right: left }, { ...box, top, bottom, left: right }];
  return [{ ...box, bottom: top }, { ...box, top: bottom }, ...beside].filter((part) => !isEmpty(part));
}

/** Cut across the longer side, at a multiple of `step` from its start. */
export function halves(box, step) {
  const [start, end] = width(box) > height(box) ? ["left", "right"] : ["top", "bottom"];
  const middle = box[start] + step * Math.ceil((box[end] - box[start]) / 2 / step);
  return [{ ...box, [end]: middle }, { ...box, [start]: middle }];
}

export function nearest(boxes, { x, y }) {
  const distance = (box) => Math.hypot(Math.max(box.left - x, 0, x - box.right), Math.max(box.top - y, 0, y - box.bottom));
  return boxes.reduce((best, box) => (distance(box) < distance(best) ? box : best));
}
