// Fetching what the view lacks, one piece at a time, and what matters most first.
import { height, width } from "./boxes.js";
import { changed, onChange } from "./changes.js";
import { clamp } from "./dom.js";
import { Layer } from "./layer.js";
import { isCurrent, plane } from "./plane.js";
import { currentControls } from "./selection.js";
import { Disconnected, call } from "./server.js";
import { viewing } from "./viewing.js";
import { viewport } from "./viewport.js";

const QUICK_PIXELS = 400_000; // of the first piece after a change, and of one that a change may have to wait for
const RESULT_PIXELS = 1_200_000;
const ORIGINAL_PIXELS = 4_000_000;
const MOST_REDUCTION = 256;
const IDLE_MILLISECONDS = 500; // after which the result is fetched for the other side of the divider too

export const layers = { overview: new Layer(), before: new Layer(), after: new Layer() };
export const loading = { isBusy: false, error: null };
let shown = null;
let attempted = null;
let isFetching = false;
let idleTimer;

function describe(kind, reduction) {
  const { photo, page, channel } = plane.facts;
  const controls = kind === "after" ? currentControls() : {};
  const path = `photos/${photo}/${kind === "after" && viewing.showsRemoved ? "removed" : kind}`;
  const query = { page, channel, reduction, exposure: viewing.exposure, ...controls };
  const effort = JSON.stringify([page, channel, reduction, controls.model, controls.noise]);
  return { layer: layers[kind], path, query, reduction, effort, look: JSON.stringify([path, query]) };
}

/** The next piece to fetch, or null. */
function plan(includesHidden) {
  const { zoom, whole, visible, divider } = viewport();
  const reduction = clamp(2 ** Math.floor(-Math.log2(zoom)), 1, MOST_REDUCTION);
  const focus = { x: divider, y: (visible.top + visible.bottom) / 2 };
  const next = (request, wanted, mostPixels) => {
    const box = request.layer.next(wanted, { ...request, whole, focus, mostPixels });
    return box && { ...request, box };
  };
  const after = describe("after", reduction);
  return (
    next(describe("overview", 1), whole, Infinity) ??
    next(describe("before", reduction), visible, ORIGINAL_PIXELS) ??
    next(after, { ...visible, left: divider }, after.layer.has(after.look) ? RESULT_PIXELS : QUICK_PIXELS) ??
    (includesHidden && reduction === 1 ? next(after, visible, QUICK_PIXELS) : null)
  );
}

async function fetchPiece({ layer, path, query, box, look, effort }) {
  isFetching = true;
  const startedFor = shown;
  const attempt = attempted;
  const place = { top: box.top, left: box.left, height: height(box), width: width(box) };
  try {
    const response = await call("GET", path, { query: layer === layers.overview ? query : { ...query, ...place } });
    const bitmap = await createImageBitmap(await response.blob());
    if (shown === startedFor) layer.add({ box, bitmap, look, effort }, viewport().visible);
  } catch (error) {
    if (error instanceof Disconnected) return; // the next change tries again
    if (attempted === attempt) loading.error = error.message;
  } finally {
    isFetching = false;
  }
  changed();
}

function update(isIdle = false) {
  clearTimeout(idleTimer);
  const { facts } = plane;
  const identity = facts && [facts.photo, facts.width, facts.height].join();
  if (identity !== shown) for (const layer of Object.values(layers)) layer.clear();
  shown = identity;
  if (!facts || !isCurrent(facts)) {
    Object.assign(loading, { isBusy: Boolean(facts), error: null });
    return;
  }
  const attempt = JSON.stringify([viewing, currentControls()]);
  if (attempt !== attempted) loading.error = null; // what failed is tried again only with other settings
  attempted = attempt;
  loading.isBusy = !loading.error && Boolean(plan(false));
  if (isFetching || loading.error) return;
  const request = plan(isIdle);
  if (request) fetchPiece(request);
  else if (!isIdle) idleTimer = setTimeout(update, IDLE_MILLISECONDS, true);
}

onChange(update);
