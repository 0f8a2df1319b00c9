// This page's copy of the work that the server holds.
import { changed } from "./changes.js";
import { sleep } from "./dom.js";
import { tell, withdraw } from "./notices.js";
import { Disconnected, call, connection } from "./server.js";

const IDLE_MILLISECONDS = 1000;
const BUSY_MILLISECONDS = 300;

const nothing = () => ({ revision: null, photos: [], models: [], formats: [], tasks: {}, notes: [], controls: null });
export const work = nothing();

let queue = Promise.resolve();
let waiting = 0;
let lastAnswer = null;

/**
 * Change the work, after all the changes before it, so that Save has the settings that are shown.
 * Resolves to the server's answer, or to null if the user has been told why there is none.
 */
export function send(method, path, body) {
  withdraw("error");
  lastAnswer = null;
  changed(); // the caller may have made the change in `work` already, to show it at once
  return enqueue(method, path, body);
}

export const refresh = () => enqueue("GET", "state");

/** Follow running tasks, and what other tabs do. */
export async function watch() {
  for (;;) {
    await refresh();
    await sleep(Object.values(work.tasks).some((task) => task.running) ? BUSY_MILLISECONDS : IDLE_MILLISECONDS);
  }
}

function enqueue(method, path, body) {
  waiting += 1;
  queue = queue.then(() => exchange(method, path, body));
  return queue;
}

async function exchange(method, path, body) {
  try {
    const query = { revision: work.revision };
    const answer = await (await call(method, path, { query, body, isRepeatable: method === "GET" })).text();
    if (waiting === 1) adopt(answer); // or it would undo the later changes that are shown already
    return JSON.parse(answer);
  } catch (error) {
    if (!(error instanceof Disconnected)) tell("error", { text: error.message, failed: true });
    work.revision = null;
    return null;
  } finally {
    waiting -= 1;
  }
}

function adopt(answer) {
  if (answer === lastAnswer) return;
  lastAnswer = answer;
  Object.assign(work, JSON.parse(answer));
  if (work.notes.length) tell("notes", { text: work.notes.join(" "), close: () => send("DELETE", "notes") });
  else withdraw("notes");
  changed();
}

connection.onNewKey = () => {
  Object.assign(work, nothing());
  lastAnswer = null;
  changed();
};
