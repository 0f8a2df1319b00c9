// File names and messages reach the page only through textContent and Option, so markup in them stays text.
const $ = (id) => document.getElementById(id);
const clamp = (value, low, high) => Math.max(low, Math.min(high, value));
const photos = new Map(); // by key: the size, and the point at the centre of the view
const current = () => photos.get($("photo").value);
const settings = () => ({ model: $("model").value, luma: $("luma").value, chroma: $("chroma").value });

async function call(path, query = {}, options = {}) {
  const response = await fetch(`${path}?${new URLSearchParams(query)}`, options).catch(() => {
    throw new Error("tmbsn ui is no longer running.");
  });
  if (response.ok) return response;
  throw new Error((await response.json().catch(() => ({ error: response.statusText }))).error);
}

const post = async (path, query, body) => (await call(path, query, { method: "POST", body })).json();
const form = (keys, ...more) => new URLSearchParams([...keys.map((key) => ["photo", key]), ...more]);

function complain(text) {
  $("messages").appendChild(document.createElement("li")).textContent = text;
}

async function attempt(status, work) {
  $("status").textContent = status;
  await work().catch((error) => complain(error.message));
  $("status").textContent = current() ? "Shown at 100%. Drag the picture to move, and the line to compare." : "";
}

// Looking

function region(photo) {
  const width = Math.min(photo.width, Math.floor($("stage").clientWidth * devicePixelRatio), 4096);
  const height = Math.min(photo.height, Math.floor($("stage").clientHeight * devicePixelRatio), 4096);
  const left = clamp(Math.round(photo.x - width / 2), 0, photo.width - width);
  const top = clamp(Math.round(photo.y - height / 2), 0, photo.height - height);
  return { top, left, height, width };
}

async function draw() {
  const photo = current();
  const box = region(photo);
  const views = { before: "before", after: $("removed").checked ? "removed" : "after" };
  const fetched = Object.values(views).map(async (view) =>
    (await call(`files/${photo.photo}/${view}`, { ...box, ...settings() })).blob());
  const pictures = await Promise.all(fetched);
  Object.keys(views).forEach((id, index) => {
    URL.revokeObjectURL($(id).src);
    $(id).src = URL.createObjectURL(pictures[index]);
  });
  const percent = (part, whole) => `${(100 * part) / whole}%`;
  Object.assign($("pair").style, {
    width: `${box.width / devicePixelRatio}px`, height: `${box.height / devicePixelRatio}px`, translate: "",
  });
  Object.assign($("frame").style, {
    left: percent(box.left, photo.width), width: percent(box.width, photo.width),
    top: percent(box.top, photo.height), height: percent(box.height, photo.height),
  });
  $("hint").hidden = true;
  $("pair").hidden = false;
}

// A slider fires faster than pictures come, so only its latest value is drawn.
let drawing = false;
let stale = false;
async function redraw() {
  stale = true;
  if (drawing || !current()) return;
  drawing = true;
  while (stale) {
    stale = false;
    await attempt("Denoising…", draw);
  }
  drawing = false;
}

async function showPhoto() {
  await redraw();
  Object.assign($("overview"), { src: `files/${$("photo").value}/overview`, hidden: false });
}

function lookAt(x, y) {
  Object.assign(current(), { x, y });
  redraw();
}

$("photo").onchange = showPhoto;
$("model").onchange = $("removed").onchange = window.onresize = redraw;
$("split").oninput = () => $("pair").style.setProperty("--split", `${$("split").value}%`);
for (const id of ["strength", "luma", "chroma"]) {
  $(id).oninput = () => {
    for (const moved of id === "strength" ? ["strength", "luma", "chroma"] : [id]) {
      $(moved).previousElementSibling.value = $(moved).value = $(id).value;
    }
    redraw();
  };
}
$("overview").onclick = ({ offsetX, offsetY, target }) =>
  lookAt((offsetX / target.width) * current().width, (offsetY / target.height) * current().height);

$("pair").onpointerdown = (start) => {
  const pair = $("pair");
  const bounds = pair.getBoundingClientRect();
  const comparing = start.target === $("divider");
  pair.setPointerCapture(start.pointerId);
  pair.onpointermove = ({ x, y }) => {
    if (!comparing) pair.style.translate = `${x - start.x}px ${y - start.y}px`;
    else $("split").value = (100 * (x - bounds.left)) / bounds.width;
    $("split").oninput();
  };
  pair.onlostpointercapture = () => (pair.onpointermove = null);
  pair.onpointerup = ({ x, y }) => {
    if (comparing) return;
    const { top, left, height, width } = region(current());
    lookAt(left + width / 2 - (x - start.x) * devicePixelRatio, top + height / 2 - (y - start.y) * devicePixelRatio);
  };
};

// Adding and saving

async function add(files) {
  $("messages").replaceChildren();
  let shown = false;
  for (const file of files) {
    await attempt(`Reading ${file.name}…`, async () => {
      const added = await post("files", { name: file.name }, file);
      if (added.model) return useModel(file.name, added.model);
      photos.set(added.photo, { ...added, x: added.width / 2, y: added.height / 2 });
      $("photo").add(new Option(file.name, added.photo, false, !shown));
      $("controls").disabled = false;
      if (!shown) await showPhoto();
      shown = true;
    });
  }
  $("upload").value = "";
}

function useModel(name, key) {
  $("model").add(new Option(name, key, false, true));
  redraw();
}

async function save(keys) {
  $("messages").replaceChildren();
  $("save").disabled = $("save-all").disabled = true;
  await attempt(`Denoising ${keys.length} at full size…`, async () => {
    const { file, problems } = await post("results", settings(), form(keys));
    problems.forEach(complain);
    if (file) Object.assign(document.createElement("a"), { href: `files/${file}`, download: "" }).click();
  });
  $("save").disabled = $("save-all").disabled = false;
}

$("upload").onchange = () => add([...$("upload").files]);
document.ondragover = (event) => event.preventDefault();
document.ondrop = (event) => {
  event.preventDefault();
  add([...event.dataTransfer.files]);
};
$("save").onclick = () => save([$("photo").value]);
$("save-all").onclick = () => save([...photos.keys()]);

// Fitting

async function follow(path) {
  $("cancel").onclick = window.onpagehide = () => call(path, {}, { method: "DELETE", keepalive: true });
  for (;;) {
    const state = await (await call(path)).json();
    $("progress").value = state.spent;
    $("activity").textContent = state.activity;
    if (!state.running) return state;
    await new Promise((resolve) => setTimeout(resolve, 500));
  }
}

function showFitting(running) {
  $("fit").hidden = running;
  $("cancel").hidden = $("progress").hidden = !running;
}

$("fit").onclick = async () => {
  showFitting(true);
  await attempt("Fitting…", async () => {
    const { fit } = await post("fits", {}, form([...photos.keys()], ["minutes", $("minutes").value]));
    const { model, report } = await follow(`fits/${fit}`);
    if (!model) return;
    $("model-link").href = `files/${model}`;
    $("report-link").href = `files/${report}`;
    $("fitted").hidden = false;
    useModel(`fitted at ${new Date().toLocaleTimeString()}`, model);
  });
  showFitting(false);
};

attempt("", async () => (await (await call("models")).json()).forEach((name) => $("model").add(new Option(name))));
