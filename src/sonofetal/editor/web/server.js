// Talking to `sonofetal review`. Nothing is shown as saved until the server has said so.
import { fail, showSaved } from "messages";
import { emit, open, scans, state, study, update } from "study";

const POLL_MS = 1500;
const GONE = "the server does not answer. Run sonofetal review again, and open its new address.";
const token = new URLSearchParams(location.search).get("token");
let saving = 0;
let hasFailed = false;
let lostContact = "";

export const address = (path, query = {}) => `${path}?${new URLSearchParams({ token, ...query })}`;

export async function ask(path, query, body) {
  const options = body && { method: "POST", body: JSON.stringify(body) };
  const response = await fetch(address(path, query), options).catch(() => Promise.reject(new Error(GONE)));
  if (!response.ok) throw new Error((await response.json()).message);
  return response;
}

function showState() {
  if (lostContact) showSaved(`Nothing can be saved: ${lostContact}`, "refused");
  else if (saving) showSaved("Saving…", "quiet");
  else if (hasFailed) showSaved("The last change was not saved", "refused");
  else if (study.problem) showSaved("Saved, but the table is behind", "review");
  else showSaved("All saved", "accept");
}

function takeIn({ serial, problem, columns, scans: changed, cases }) {
  if (problem && problem !== study.problem) fail(`The table is not up to date: ${problem}`);
  study.problem = problem;
  if (serial <= study.serial) return;
  Object.assign(study, { serial, columns });
  const isNewList = cases.length !== scans.size || cases.some((name) => !scans.has(name));
  if (isNewList) {
    const known = new Map([...changed.map((scan) => [scan.case, scan]), ...scans]);
    scans.clear();
    for (const name of cases) scans.set(name, known.get(name));
  }
  update(changed);
  if (!isNewList) return;
  emit("list");
  if (!scans.has(state.scan.case)) open(scans.values().next().value);
}

export async function poll() {
  try {
    const changes = await (await ask("/changes", { since: study.serial })).json();
    lostContact = "";
    if (!saving) takeIn(changes);
  } catch (error) {
    lostContact = error.message;
  }
  showState();
}

/** `work` gives the server's changes. Says whether it succeeded; if not, she is told why. */
export async function save(name, work) {
  saving += 1;
  showState();
  try {
    takeIn(await work());
    hasFailed = false;
  } catch (error) {
    hasFailed = true;
    fail(`${name} was not saved: ${error.message}`);
  }
  saving -= 1;
  if (hasFailed) await poll();
  showState();
  return !hasFailed;
}

export const post = async (path, body) => (await ask(path, { since: study.serial }, body)).json();

export function decide(verdicts) {
  return save(verdicts.length > 1 ? "The import" : verdicts[0].case, () => post("/decide", { verdicts }));
}

export async function keepInTouch() {
  showState();
  if (study.problem) fail(`The table is not up to date: ${study.problem}`);
  for (;;) {
    await new Promise((resolve) => setTimeout(resolve, POLL_MS));
    if (!saving) await poll();
  }
}
