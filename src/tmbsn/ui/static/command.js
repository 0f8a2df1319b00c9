// The `tmbsn denoise` command that does what Save would.
import { changed, onChange } from "./changes.js";
import { $, onPress, setText, setUsable, sleep } from "./dom.js";
import { currentPhoto } from "./selection.js";
import { get } from "./server.js";
import { refresh, work } from "./work.js";

const COPIED_MILLISECONDS = 1500;
let shownFor = null;
let updating = Promise.resolve();

const onePhoto = () => ($("command-scope").value === "one" ? currentPhoto()?.number : undefined);
const deciding = () => JSON.stringify([onePhoto(), work.revision, work.controls, work.format]);

async function update() {
  await refresh(); // so that the server has every change
  const query = onePhoto() ? { photo: onePhoto() } : {};
  const hasPhotos = work.photos.some((photo) => photo.included || query.photo);
  const answer = hasPhotos ? await get("command", query).catch(() => null) : null;
  $("command").value = answer?.command ?? "";
  $("command-remark").hidden = !answer?.namesAddedFiles;
  setUsable($("copy"), Boolean(answer));
}

$("command-scope").onchange = changed;

onPress($("copy"), async () => {
  await updating;
  try {
    await navigator.clipboard.writeText($("command").value);
  } catch {
    return $("command").select(); // the browser forbids it, and leaves the user to copy
  }
  setText($("copy"), "Copied");
  await sleep(COPIED_MILLISECONDS);
  setText($("copy"), "Copy");
});

onChange(() => {
  const wanted = deciding();
  if (wanted === shownFor) return;
  shownFor = wanted;
  updating = updating.then(() => wanted === shownFor && update());
});
