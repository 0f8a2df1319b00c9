// Fitting a model to the included photos, and the list of the models that came of it.
import { isAdding } from "./adding.js";
import { onChange } from "./changes.js";
import { $, element, isUsable, onPress, setChildren, setUsable } from "./dom.js";
import { address } from "./server.js";
import { Task } from "./task.js";
import { work } from "./work.js";

const task = new Task("fit");

onPress($("fit"), () => {}); // which keeps a double click from submitting twice
$("fitting").onsubmit = (event) => {
  event.preventDefault();
  if (isUsable($("fit"))) task.start({ minutes: $("minutes").valueAsNumber }, true);
};

function entry({ name, outcome }) {
  const link = (part, text) => {
    const href = address(`models/${encodeURIComponent(name)}/${part}`);
    return element("a", { href, download: "", textContent: text, ariaLabel: `${text} of ${name}` });
  };
  const item = element("li", { title: outcome });
  item.append(`${name}: `, link("file", "Save the model"), " · ", link("report", "Report"));
  return item;
}

onChange(() => {
  setUsable($("fit"), !task.isBusy && (work.photos.length > 0 || isAdding()));
  setChildren($("fitted"), work.models.filter((model) => model.outcome), entry);
});
