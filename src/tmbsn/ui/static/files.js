// The files that a drop or a choice stands for, each as {name, file}, where the name may have folders in it.
const isHidden = (name) => name.split("/").some((part) => part.startsWith("."));

export const chosenFiles = (list) => [...list].map((file) => ({ name: file.webkitRelativePath || file.name, file }));

/** Call this during the event: afterwards the browser gives out nothing. */
export function droppedFiles(transfer) {
  const items = [...transfer.items].filter((item) => item.kind === "file");
  const found = items.map((item) => {
    const entry = item.webkitGetAsEntry();
    return entry?.isDirectory ? filesUnder(entry) : chosenFiles([item.getAsFile()]);
  });
  return Promise.all(found).then((lists) => lists.flat());
}

async function filesUnder(entry) {
  const name = entry.fullPath.slice(1);
  try {
    if (entry.isFile) return [{ name, file: await new Promise((...settle) => entry.file(...settle)) }];
    const reader = entry.createReader();
    const found = [];
    for (;;) {
      const batch = await new Promise((...settle) => reader.readEntries(...settle));
      if (!batch.length) return found;
      for (const child of batch) if (!isHidden(child.name)) found.push(...(await filesUnder(child)));
    }
  } catch {
    return [{ name, file: null }];
  }
}

/** Of the files in folders, those to add, in order, and how many others there are. A file given by itself is tried. */
export async function sifted(files) {
  const isInFolder = ({ name, file }) => file && name.includes("/");
  const suffixes = files.some(isInFolder) ? await (await fetch("suffixes")).json() : [];
  const shown = files.filter((each) => !isInFolder(each) || !isHidden(each.name));
  const isKnown = ({ name }) => suffixes.some((suffix) => name.toLowerCase().endsWith(suffix));
  const loose = shown.filter((each) => !isInFolder(each));
  const known = shown.filter(isInFolder).filter(isKnown);
  known.sort((a, b) => a.name.localeCompare(b.name, undefined, { numeric: true }));
  return { wanted: [...loose, ...known], others: shown.length - loose.length - known.length };
}
