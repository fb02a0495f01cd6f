// What the report and the editor share.
import "chart";
import "details";
import "exchange";
import "gestures";
import "table";
import { byId } from "dom";
import { bind } from "keys";
import { hasReminders } from "messages";
import { queue } from "queue";
import { emit, on, open, scans } from "study";
import { markShown, showViews } from "viewer";

const inAddress = () => [...scans.values()].find((scan) => `#${scan.folder}` === location.hash);

/** `show` puts a scan into the viewer. */
export function start(show, wouldLoseWork) {
  on("open", (scan) => {
    markShown(false);
    showViews([]);
    show(scan);
  });
  addEventListener("beforeunload", (event) => (wouldLoseWork() || hasReminders()) && event.preventDefault());
  addEventListener("hashchange", () => open(inAddress()));
  byId("show-help").onclick = () => byId("help").showModal();
  bind("?", () => byId("help").showModal());
  for (const close of document.querySelectorAll("dialog .close"))
    close.onclick = () => close.closest("dialog").close();
  emit("list");
  open(inAddress() ?? queue.listed[0]);
}
