// A long list of rows of one height, of which only those in sight are in the page.
import { element } from "dom";

const SPARE = 4;

/** `make` gives the element of an item. */
export function rowsIn(box, heightPx, make) {
  const canvas = element("div", { role: "presentation" });
  let items = [];
  let shown = new Map();

  function draw() {
    const first = Math.max(Math.floor(box.scrollTop / heightPx) - SPARE, 0);
    const inSight = items.slice(first, first + Math.ceil(box.clientHeight / heightPx) + 2 * SPARE);
    const rows = inSight.map((item, n) => [item, shown.get(item) ?? make(item, first + n)]);
    const isSame =
      rows.length === canvas.children.length && rows.every(([, row], n) => row === canvas.children[n]);
    shown = new Map(rows);
    canvas.style.cssText = `height: ${items.length * heightPx}px; padding-top: ${first * heightPx}px`;
    if (!isSame) canvas.replaceChildren(...shown.values());
  }

  box.style.setProperty("--row", `${heightPx}px`);
  box.append(canvas);
  box.onscroll = draw;
  new ResizeObserver(draw).observe(box);
  return {
    set(all) {
      items = all;
      shown.clear();
      canvas.style.cssText = `height: ${items.length * heightPx}px`;
      draw();
    },
    redraw(item) {
      if (shown.delete(item)) draw();
    },
    scrollTo(item) {
      const top = items.indexOf(item) * heightPx;
      if (top >= 0) box.scrollTop = Math.max(Math.min(box.scrollTop, top), top + heightPx - box.clientHeight);
      draw();
    },
  };
}
