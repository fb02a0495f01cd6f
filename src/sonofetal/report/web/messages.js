import { byId } from "dom";

const SHOWN_MS = 6000;
let timer;

export function dismiss() {
  clearTimeout(timer);
  byId("banner").hidden = true;
}

function show(text, className) {
  clearTimeout(timer);
  byId("banner-text").textContent = text;
  Object.assign(byId("banner"), { className, hidden: false });
}

const isShowingFailure = () => !byId("banner").hidden && byId("banner").className === "failed";

/** It goes by itself, and never hides a failure. */
export function hint(text) {
  if (isShowingFailure()) return;
  show(text, "");
  timer = setTimeout(dismiss, SHOWN_MS);
}

/** These two stay until they are dismissed. */
export const tell = (text) => show(text, "");
export const fail = (text) => show(text, "failed");

const reminders = new Map();
let saved = {};

/** `className` gives its colour. */
export function showSaved(textContent, className) {
  saved = { textContent, className };
  const [reminder] = [...reminders.values()].filter(Boolean);
  Object.assign(
    byId("saved"),
    reminder && className !== "refused" ? { textContent: reminder, className: "review" } : saved,
  );
}

/** Of work that is only in the page so far. It stands in the place of any word that all is saved. */
export function remind(about, text) {
  reminders.set(about, text);
  showSaved(saved.textContent, saved.className);
}

export const hasReminders = () => [...reminders.values()].some(Boolean);

byId("dismiss").onclick = dismiss;
