// Small helpers.
export const $ = (id) => document.getElementById(id);
export const clamp = (value, low, high) => Math.max(low, Math.min(high, value));
export const sleep = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));
export const counted = (count, noun) => `${count} ${noun}${count === 1 ? "" : "s"}`;
export const element = (tag, properties) => Object.assign(document.createElement(tag), properties);
export const fromTemplate = (id) => $(id).content.firstElementChild.cloneNode(true);

/** A screen reader would read out again a text that was only set again. */
export function setText(node, text) {
  if (node.textContent !== text) node.textContent = text;
}

const shownItems = new WeakMap();

/** Make a child of each item, unless they are the same as last time: new nodes would lose the focus. */
export function setChildren(parent, items, make) {
  const summary = JSON.stringify(items);
  if (shownItems.get(parent) !== summary) parent.replaceChildren(...items.map((item, index) => make(item, index)));
  shownItems.set(parent, summary);
}

/** From [value, text] pairs. */
export function setOptions(select, pairs, chosen) {
  setChildren(select, pairs, ([value, text]) => new Option(text, value));
  if (select.value !== String(chosen)) select.value = chosen;
}

/** Unlike `disabled`, this leaves a button its focus. */
export function setUsable(button, isUsable) {
  button.setAttribute("aria-disabled", !isUsable);
}

export const isUsable = (button) => button.getAttribute("aria-disabled") !== "true";

/** The second click of a double click does nothing. */
export function onPress(button, action) {
  button.onclick = (event) => {
    if (event.detail < 2 && isUsable(button)) action();
    else event.preventDefault();
  };
}
