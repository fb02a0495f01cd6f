// The start of the page that `sonofetal review` serves.
import "toolbar";
import { keeper } from "deciding";
import { forget, showLive } from "live";
import { start } from "page";
import { decide, keepInTouch } from "server";
import { isBusy } from "steps";

function show(scan) {
  forget();
  showLive(scan);
}

keeper.decide = decide;
start(show, isBusy);
keepInTouch();
