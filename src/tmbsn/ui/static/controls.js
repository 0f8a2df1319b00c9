// The settings: shared by all photos, or one photo's own.
import { onChange } from "./changes.js";
import { $, onPress, setOptions, setText } from "./dom.js";
import { plane } from "./plane.js";
import { changePhoto, currentControls, currentPhoto } from "./selection.js";
import { send, work } from "./work.js";

const SLIDERS = ["noise", "strength", "luma", "chroma"];

function changeShared(changes) {
  Object.assign(work.controls ?? {}, changes);
  send("PATCH", "controls", changes);
}

function change(changes) {
  const own = currentPhoto()?.controls;
  if (own) changePhoto({ controls: { ...own, ...changes } });
  else changeShared(changes);
}

for (const name of SLIDERS) $(name).oninput = () => change({ [name]: $(name).valueAsNumber });
$("model").onchange = () => change({ model: $("model").value });
$("own").onchange = () => changePhoto({ controls: $("own").checked ? { ...work.controls } : null });
onPress($("reset"), () => change(Object.fromEntries(SLIDERS.map((name) => [name, Number($(name).defaultValue)]))));
onPress($("share"), () => {
  changeShared(currentControls());
  changePhoto({ controls: null });
  $("own").focus();
});

function showScope(photo) {
  const isOwn = Boolean(photo?.controls);
  const others = work.photos.filter((each) => each.controls).length;
  const shared = others ? `Settings for all photos but ${others}` : "Settings for all photos";
  setText($("scope"), isOwn ? "Settings for this photo" : shared);
  Object.assign($("own"), { checked: isOwn, disabled: !photo });
  $("share").hidden = !isOwn;
}

/** Why each slider that would do nothing is switched off. */
function inapplicable(controls) {
  const reasons = {};
  if (!work.models.find((model) => model.name === controls.model)?.takesNoise) {
    reasons.noise = "This model takes no Noise setting.";
  }
  if (plane.facts?.hasColour === false) reasons.chroma = "Chroma applies to RGB only.";
  return reasons;
}

onChange(() => {
  const controls = currentControls();
  if (!controls) return;
  showScope(currentPhoto());
  setOptions($("model"), work.models.map(({ name }) => [name, name]), controls.model);
  setText($("measured"), plane.facts?.noise ?? "");
  const reasons = inapplicable(controls);
  setText($("inapplicable"), Object.values(reasons).join(" "));
  for (const name of SLIDERS) {
    Object.assign($(name), { value: controls[name], disabled: name in reasons });
    setText($(name).nextElementSibling, controls[name].toFixed(2));
  }
});
