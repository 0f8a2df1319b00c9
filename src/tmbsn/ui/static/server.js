// Calls to the server, which finds this page's work by its key.
import { tell, withdraw } from "./notices.js";

const GONE = 410;
const STOPPED = "tmbsn ui is not running. This page will go on if it is started again on the same port.";
const RESTARTED = "tmbsn ui was restarted, and no longer has the earlier photos and settings. Add the photos again.";
const NO_KEY = "To see the folder that tmbsn ui opened, use the whole address that it printed.";

/** The user has been told of this already, once for all the calls that meet it. */
export class Disconnected extends Error {}

export const connection = { key: null, isOpen: false, onNewKey: () => {} };
let connecting = null;
let isStopped = false;

export const address = (path, query = {}) => `work/${connection.key}/${path}?${new URLSearchParams(query)}`;

/** After a restart, only a call that `isRepeatable` is made again: others name what is no longer there. */
export async function call(method, path, { query, body, isRepeatable = false } = {}) {
  if (!connection.isOpen) await connect();
  const key = connection.key;
  const isJson = body !== undefined && !(body instanceof Blob);
  const headers = isJson ? { "Content-Type": "application/json" } : {};
  const response = await reach(address(path, query), { method, headers, body: isJson ? JSON.stringify(body) : body });
  if (response.status !== GONE) return checked(response);
  if (connection.key === key) connection.isOpen = false;
  if (!connection.isOpen) await connect();
  if (isRepeatable) return call(method, path, { query, body });
  throw new Disconnected();
}

export const get = async (path, query) => (await call("GET", path, { query })).json();

function connect() {
  connecting ??= findWork().finally(() => (connecting = null));
  return connecting;
}

/** The work that the address names, or else that of this browser's other tabs, or else new work. */
async function findWork() {
  const named = new URLSearchParams(location.search).get("key");
  for (const key of [named, localStorage.getItem("key")].filter(Boolean)) {
    if ((await reach(`work/${encodeURIComponent(key)}/state`)).ok) return open(key, true);
  }
  const { key, missesInputs } = await (await checked(await reach("work", { method: "POST" }))).json();
  if (missesInputs) tell("connection", { text: NO_KEY });
  else if (named) tell("connection", { text: RESTARTED });
  open(key, !missesInputs);
}

function open(key, isForOtherTabs) {
  if (isForOtherTabs) localStorage.setItem("key", key);
  history.replaceState(null, "", `?key=${key}`);
  Object.assign(connection, { key, isOpen: true });
  connection.onNewKey();
}

async function reach(url, options = {}) {
  try {
    const response = await fetch(url, options);
    if (isStopped) withdraw("connection");
    isStopped = false;
    return response;
  } catch {
    if (options.body instanceof Blob) {
      await reach("suffixes"); // a file that cannot be read fails in the same way as a server that has stopped
      throw new Error(`${options.body.name}: the browser cannot read it`);
    }
    if (!isStopped) tell("connection", { text: STOPPED, failed: true });
    isStopped = true;
    throw new Disconnected();
  }
}

async function checked(response) {
  if (response.ok) return response;
  const { error } = await response.json().catch(() => ({ error: `tmbsn ui answered: ${response.statusText}` }));
  throw new Error(error);
}
