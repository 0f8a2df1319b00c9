// Copying photos and models from the browser to the server.
import { changed } from "./changes.js";
import { $, counted, onPress } from "./dom.js";
import { chosenFiles, droppedFiles, sifted } from "./files.js";
import { tell, withdraw } from "./notices.js";
import { select } from "./selection.js";
import { Disconnected, call } from "./server.js";
import { refresh } from "./work.js";

let batches = Promise.resolve();
let unfinished = 0;
let problems = [];
let isCancelled = false;

export const isAdding = () => unfinished > 0;

/** Resolves when nothing is being added, to false if that was cut short. */
export async function allAdded() {
  if (!isAdding()) return true;
  while (isAdding()) await batches;
  return !isCancelled;
}

function add(found) {
  if (!isAdding()) {
    problems = [];
    isCancelled = false;
  }
  unfinished += 1;
  changed();
  batches = batches.then(async () => {
    await addBatch(await found).catch(() => (isCancelled = true)); // the server has stopped, which has its own notice
    await refresh();
    unfinished -= 1;
    if (problems.length) tell("adding", { text: "Not everything was added.", details: problems, failed: true });
    else withdraw("adding");
    changed();
  });
}

async function addBatch(files) {
  const { wanted, others } = await sifted(files);
  if (others) problems.push(`${counted(others, "file")} in formats that are not read`);
  let isFirst = true;
  for (const [index, each] of wanted.entries()) {
    if (isCancelled) return problems.push(`Cancelled, with ${counted(wanted.length - index, "file")} to go`);
    const text = `Adding ${index + 1} of ${wanted.length}`;
    tell("adding", { text, progress: index / wanted.length, close: () => (isCancelled = true) });
    const photo = await upload(each);
    if (photo === null || !isFirst) continue;
    isFirst = false;
    await refresh();
    select(photo);
  }
}

/** Resolves to the new photo's number, or to null for a model or a file that was refused. */
async function upload({ name, file }) {
  try {
    if (!file) throw new Error(`${name}: the browser cannot read it`);
    const response = await call("POST", "files", { query: { name }, body: file, isRepeatable: true });
    return (await response.json()).photo;
  } catch (error) {
    if (error instanceof Disconnected) throw error;
    problems.push(error.message);
    return null;
  }
}

for (const [button, input] of [[$("add-files"), $("upload")], [$("add-folder"), $("upload-folder")]]) {
  onPress(button, () => input.click());
  input.onchange = () => {
    add(chosenFiles(input.files));
    input.value = "";
  };
}

document.ondragover = (event) => event.preventDefault();
document.ondrop = (event) => {
  event.preventDefault();
  add(droppedFiles(event.dataTransfer));
};

// Files that are still to be copied are all that a reload would lose.
addEventListener("beforeunload", (event) => isAdding() && event.preventDefault());
