// Saving one photo or all, into the output folder or as a download.
import { isAdding } from "./adding.js";
import { onChange } from "./changes.js";
import { $, onPress, setOptions, setText, setUsable } from "./dom.js";
import { currentPhoto } from "./selection.js";
import { Task } from "./task.js";
import { send, work } from "./work.js";

const task = new Task("save");

function choose(changes) {
  Object.assign(work, changes);
  send("PATCH", "saving", changes);
}

$("format").onchange = () => choose({ format: $("format").value });
$("destination").onchange = () => choose({ downloads: $("destination").value === "download" });
onPress($("save"), () => task.start({ photo: currentPhoto().number }, false));
onPress($("save-all"), () => task.start({}, true));

onChange(() => {
  const included = work.photos.filter((photo) => photo.included).length;
  setText($("save-all"), included < work.photos.length ? `Save all ${included} included` : "Save all");
  setUsable($("save"), !task.isBusy && work.photos.length > 0);
  setUsable($("save-all"), !task.isBusy && (included > 0 || isAdding()));

  const formats = work.formats.map((suffix) => [suffix, suffix.toUpperCase()]);
  setOptions($("format"), [["", "As the input; raws as DNG"], ...formats], work.format ?? "");
  const folder = work.output ? [["folder", `${work.output.split(/[\\/]/).at(-1)} (folder)`]] : [];
  setOptions($("destination"), [...folder, ["download", "Downloads"]], work.output && !work.downloads ? "folder" : "download");
  $("destination").title = work.output ?? "To save into a folder, run tmbsn ui FOLDER, or give --output.";
});
