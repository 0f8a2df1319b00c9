// Messages and progress, shown over the picture. There is one notice a topic, so that they never pile up.
import { $, element, fromTemplate, onPress, setChildren, setText } from "./dom.js";

const notices = new Map();
let lastFocused = null;

/** With `progress`, from 0 to 1, it can be cancelled; without, dismissed. `close` does either. */
export function tell(topic, { text, details = [], failed = false, progress, link, close = () => withdraw(topic) }) {
  if (!notices.has(topic)) notices.set(topic, $("notices").appendChild(fromTemplate("notice")));
  const notice = notices.get(topic);
  const [words, anchor, button, bar, list] = notice.children;
  notice.dataset.topic = topic;
  notice.classList.toggle("failed", failed);
  setText(words, text);
  setChildren(list, details, (line) => element("li", { textContent: line }));
  Object.assign(bar, { hidden: progress === undefined, value: progress ?? 0, ariaLabel: topic });
  anchor.hidden = !link;
  if (link) anchor.href = link.address;
  setText(anchor, link?.text ?? "");
  setText(button, progress === undefined ? "Dismiss" : "Cancel");
  onPress(button, close);
}

export function withdraw(topic) {
  const notice = notices.get(topic);
  if (notice?.contains(document.activeElement)) (lastFocused ?? $("stage")).focus();
  notice?.remove();
  notices.delete(topic);
}

document.addEventListener("focusin", ({ target }) => {
  if (!$("notices").contains(target)) lastFocused = target;
});
