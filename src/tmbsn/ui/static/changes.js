// Whoever changes something calls `changed`. Each part of the page then brings itself up to date.
const listeners = [];
let isDue = false;

export function onChange(listener) {
  listeners.push(listener);
}

export function changed() {
  if (isDue) return;
  isDue = true;
  queueMicrotask(() => {
    isDue = false;
    for (const listener of listeners) listener();
  });
}
