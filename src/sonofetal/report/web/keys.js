// Keys are named as in `KeyboardEvent.key`, in lower case, with "ctrl+" in front where that is held.

const actions = new Map();

/** Only a key that `repeats` acts again while it is held. */
export function bind(name, action, { repeats = false } = {}) {
  actions.set(name, { action, repeats });
}

function belongsTo(target, key) {
  if (target.matches("input:not([type]), input[type=search]")) return true;
  if (target.matches("select, input[type=range]")) return key.startsWith("arrow");
  return key === "enter" && target.matches("button");
}

addEventListener("keydown", (event) => {
  const key = event.key.toLowerCase();
  if (event.altKey || document.querySelector("dialog[open]")) return;
  if (belongsTo(event.target, key)) {
    if (key === "escape") event.target.blur();
    return;
  }
  const bound = actions.get(`${event.ctrlKey || event.metaKey ? "ctrl+" : ""}${key}`);
  if (!bound) return;
  event.preventDefault();
  if (bound.repeats || !event.repeat) bound.action(event);
});

// A control that was used with the mouse gives the keys back.
addEventListener("pointerup", ({ target }) => {
  const control = target.closest("button, input[type=range], input[type=checkbox], [role=listbox]");
  if (control) setTimeout(() => control.blur());
});
addEventListener("change", ({ target }) => {
  if (target.matches("select:hover")) target.blur();
});
