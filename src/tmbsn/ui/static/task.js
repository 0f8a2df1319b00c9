// Starting one kind of long task on the server, and showing its progress and its outcome.
import { allAdded, isAdding } from "./adding.js";
import { changed, onChange } from "./changes.js";
import { tell, withdraw } from "./notices.js";
import { address } from "./server.js";
import { send, work } from "./work.js";

export class Task {
  #kind;
  #pending = null; // from the press of a button until the server has the task

  constructor(kind) {
    this.#kind = kind;
    onChange(() => this.#show());
  }

  get isBusy() {
    return Boolean(this.#pending || work.tasks[this.#kind]?.running);
  }

  /** With `needsAll`, it first waits for the photos that are still being added. */
  async start(options, needsAll) {
    const pending = { isWaiting: needsAll && isAdding() };
    this.#pending = pending;
    changed();
    const isReady = !pending.isWaiting || (await allAdded());
    if (this.#pending !== pending) return;
    pending.isWaiting = false;
    const answer = isReady && (await send("POST", `tasks/${this.#kind}`, options));
    if (answer) sessionStorage.setItem(this.#kind, answer.tasks[this.#kind].number);
    if (!isReady) tell("error", { text: `The ${this.#kind} did not start, since adding was cut short.`, failed: true });
    this.#pending = null;
    changed();
  }

  #show() {
    const kind = this.#kind;
    const task = work.tasks[kind];
    if (this.#pending?.isWaiting) {
      const text = `The ${kind} starts when all photos have been added.`;
      tell(kind, { text, progress: 0, close: () => this.#giveUp() });
    } else if (!task) {
      withdraw(kind);
    } else if (task.running) {
      tell(kind, { text: task.text, progress: task.progress, close: () => send("POST", `tasks/${kind}/cancel`) });
    } else {
      const link = task.download && { text: "Download", address: address(`tasks/${kind}/download`) };
      const { text, details, failed } = task;
      tell(kind, { text, details, failed, link, close: () => send("DELETE", `tasks/${kind}`) });
      if (link) this.#downloadOnce(task, link);
    }
  }

  #giveUp() {
    this.#pending = null;
    changed();
  }

  /** In the tab that asked for it, even if that has been reloaded since. */
  #downloadOnce(task, link) {
    if (sessionStorage.getItem(this.#kind) !== String(task.number)) return;
    sessionStorage.removeItem(this.#kind);
    Object.assign(document.createElement("a"), { href: link.address, download: "" }).click();
  }
}
