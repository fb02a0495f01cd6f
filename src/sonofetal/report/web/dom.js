// Elements are built from nodes and text, never from markup, so that users' text stays text.

export const byId = (id) => document.getElementById(id);

export function element(name, properties = {}, ...children) {
  const made = Object.assign(document.createElement(name), properties);
  made.append(...children);
  return made;
}

export function drawn(name, attributes, ...children) {
  const made = document.createElementNS("http://www.w3.org/2000/svg", name);
  for (const [key, value] of Object.entries(attributes)) made.setAttribute(key, value);
  made.append(...children);
  return made;
}

export const button = (label, onclick, title = "") => element("button", { onclick, title }, label);
export const quiet = (text) => element("span", { className: "quiet" }, text);
export const tag = (name, label = name) => element("span", { className: `tag ${name}` }, label);
export const count = (number, word) => `${number} ${word}${number === 1 ? "" : "s"}`;

/** `labels` are by value. */
export function choices(select, labels, value = select.value) {
  select.replaceChildren(...Object.entries(labels).map(([key, label]) => new Option(label, key)));
  if (Object.hasOwn(labels, value)) select.value = value;
  return select;
}

export function chooser(name, labels, value, choose) {
  const select = element("select", { onchange: () => choose(select.value) });
  select.setAttribute("aria-label", name);
  return choices(select, labels, value);
}

export const press = (one, isPressed) => one.setAttribute("aria-pressed", isPressed);
