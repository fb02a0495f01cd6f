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

/** `className` gives its colour. */
export const showSaved = (textContent, className) => Object.assign(byId("saved"), { textContent, className });

byId("dismiss").onclick = dismiss;
