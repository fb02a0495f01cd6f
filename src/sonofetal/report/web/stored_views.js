// The pictures that a run left in a case's folder.
import { byId, element, quiet } from "dom";
import { state, study } from "study";
import { clamp } from "vectors";
import { markShown, reload, showOutlines, showViews, viewer } from "viewer";

const FLAT = { origin: [0, 0, 0], right: [1, 0, 0], down: [0, 1, 0] };

function picture(src) {
  return new Promise((resolve, reject) => {
    const image = Object.assign(new Image(), { onload: () => resolve(image), onerror: reject, src });
  });
}

/** One row of the sheet of slices. */
function stack(row, grey, outline) {
  const { slices } = study.sheets;
  const side = grey.width / slices;
  const box = [-0.5, -0.5, 1, 1];
  let place = Math.floor(slices / 2);
  const goTo = (wanted) => {
    place = clamp(Math.round(wanted), 0, slices - 1);
    reload();
  };
  return {
    name: `stack-${row}`,
    plane: () => FLAT,
    slices: slices > 1 && { range: () => [0, slices - 1], place: () => place, goTo },
    load() {
      const crop = [place * side, row * side, side, side];
      return {
        grey,
        crop,
        box,
        outline: (context) => outline && context.drawImage(outline, ...crop, ...box),
      };
    },
  };
}

function single(name, grey) {
  const aspect = grey.width / grey.height;
  const load = () => ({ grey, crop: [0, 0, grey.width, grey.height], box: [-aspect / 2, -0.5, aspect, 1] });
  return { name, aspect, plane: () => FLAT, load };
}

export function showTrouble(text) {
  Object.assign(byId("trouble"), { textContent: text, hidden: !text });
}

/** `address` gives that of a picture from its name. `trouble` is why there is no more than these. */
export async function showStored(scan, address, trouble = "") {
  const { grey, outline, views } = study.sheets;
  const names = [...(scan.viewer ? [grey, outline] : []), ...scan.pictures];
  const images = await Promise.all(names.map((name) => picture(address(name)).catch(() => null)));
  if (scan !== state.scan) return;
  const found = new Map(names.map((name, n) => [name, images[n]]).filter(([, image]) => image));
  const rows = found.has(grey) ? [...Array(views).keys()] : [];
  const remarks = [trouble];
  if (!names.length) remarks.push("This scan has no pictures.");
  if (found.size < names.length)
    remarks.push("Some of its pictures are missing. Keep this page beside the cases' folders.");
  showTrouble(remarks.filter(Boolean).join("\n"));
  const box = element("input", { type: "checkbox", checked: true, onchange: () => toggle() });
  const toggle = () => {
    box.checked = true;
    showOutlines(!viewer.hasOutlines);
  };
  byId("legend").replaceChildren(element("label", {}, box, "Outlines"));
  byId("options").replaceChildren(quiet(study.sheets.note));
  Object.assign(viewer, { centre: FLAT.origin, field: 1, zoom: 1 });
  showViews([
    ...rows.map((row) => stack(row, found.get(grey), found.get(outline))),
    ...scan.pictures.filter((name) => found.has(name)).map((name) => single(name, found.get(name))),
  ]);
  showOutlines(viewer.hasOutlines);
  await reload();
  if (scan === state.scan) markShown(true);
}
