// The start of report.html.
import { decide, exported, wouldLoseWork } from "browser_store";
import { keeper } from "deciding";
import { start } from "page";
import { showStored } from "stored_views";

Object.assign(keeper, { decide, exported });
start((scan) => showStored(scan, (name) => `./${scan.folder}/${name}`), wouldLoseWork);
