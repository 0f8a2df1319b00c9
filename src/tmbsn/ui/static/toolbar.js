// The controls around the picture.
import { onChange } from "./changes.js";
import { $, onPress, setOptions, setText, setUsable } from "./dom.js";
import { plane } from "./plane.js";
import { changePhoto, currentPhoto, removePhoto } from "./selection.js";
import { view, viewing } from "./viewing.js";
import { ZOOMS, stepZoom, viewport, zoomTo } from "./viewport.js";

const percent = (share) => `${Math.round(100 * share)}%`;

$("included").onchange = () => changePhoto({ included: $("included").checked });
onPress($("remove"), removePhoto);
$("zoom-out").onclick = () => stepZoom(-1);
$("zoom-in").onclick = () => stepZoom(1);
$("zoom").onchange = () => ($("zoom").value === "fit" ? view({ zoom: "fit" }) : zoomTo(Number($("zoom").value)));
$("exposure").oninput = () => view({ exposure: $("exposure").valueAsNumber });
$("removed").onchange = () => view({ showsRemoved: $("removed").checked });
$("split").oninput = () => view({ resultShare: $("split").valueAsNumber / 100 });
$("page").oninput = () => view({ page: $("page").valueAsNumber - 1 });
$("channel").onchange = () => view({ channel: Number($("channel").value) });

function showZoom() {
  if (!plane.facts) return setOptions($("zoom"), [["fit", "Zoom"]], "fit");
  const { zoom, leastZoom, fit } = viewport();
  const steps = ZOOMS.filter((each) => each >= leastZoom).map((each) => [each, percent(each)]);
  const isFit = viewing.zoom === "fit" || !ZOOMS.includes(zoom);
  setOptions($("zoom"), [["fit", `Fit, ${percent(fit)}`], ...steps], isFit ? "fit" : zoom);
}

function showPlanes({ pages, position, channels }) {
  $("paging").hidden = pages < 2;
  $("channels").hidden = channels.length < 2;
  $("planes").hidden = $("paging").hidden && $("channels").hidden;
  Object.assign($("page"), { max: pages, value: viewing.page + 1 });
  const along = Object.entries(position).map(([axis, index]) => `, ${axis} ${index + 1}`);
  setText($("position"), `${viewing.page + 1} of ${pages}${along.join("")}`);
  setOptions($("channel"), [...channels.entries()], viewing.channel);
}

onChange(() => {
  const photo = currentPhoto();
  setText($("name"), photo?.name ?? "");
  $("name").title = plane.facts ? `${photo?.name}, ${plane.facts.width} × ${plane.facts.height}` : "";
  Object.assign($("included"), { checked: photo?.included ?? true, disabled: !photo });
  setUsable($("remove"), Boolean(photo));
  $("exposure").value = viewing.exposure;
  setText($("stops"), `${viewing.exposure > 0 ? "+" : ""}${viewing.exposure} EV`);
  $("removed").checked = viewing.showsRemoved;
  $("split").value = 100 * viewing.resultShare;
  showPlanes(plane.facts ?? { pages: 1, position: {}, channels: [] });
  showZoom();
});
