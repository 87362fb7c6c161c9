// The server does all the ranking. This page asks, and shows what the answer says.

import { address, amend, go, isCurrent, push } from "./address.js";
import { answerTo } from "./answer.js";
import { fetchSetup } from "./api.js";
import { keep, keptRanking, showComparison } from "./compare.js";
import { buildControls, describeControls, fillControls, readControls } from "./controls.js";
import { $, $$, fill, h } from "./dom.js";
import { unfilteredHits } from "./empty.js";
import { showFacets } from "./facets.js";
import { joined } from "./format.js";
import { showLists } from "./lists.js";
import { enableNavigation } from "./navigation.js";
import { showReports, troubles } from "./reports.js";
import { ROWS, searchOf } from "./search.js";
import { changesRanking, describeChange, withLists } from "./setup.js";
import { showSnippets } from "./snippets.js";

const SETTLE_MS = 200;
// A search that ends sooner is shown once, with no flicker of half-made rankings.
const PREVIEW_MS = 150;
const POLL_MS = 2000;

let setup, searching, settling, news;
let shown = {};

/** Runs the search in the address, and says whether it got to show the outcome. */
async function run() {
  clearTimeout(settling);
  searching?.abort();
  const { signal } = (searching = new AbortController());
  const view = {};
  let previewing;
  const preview = (answer) => {
    view.answer = answer;
    previewing ??= setTimeout(() => {
      previewing = null;
      if (!signal.aborted) show({ ...view });
    }, PREVIEW_MS);
  };
  $("main").ariaBusy = true;
  $("#results").classList.add("stale");
  try {
    adopt(await fetchSetup(signal));
    const search = (view.search = searchOf(address(), setup));
    if (search.query) {
      const comparing = keptRanking(search, signal).then((kept) => (view.kept = kept));
      preview(await answerTo(search, signal, preview));
      [view.unfiltered] = await Promise.all([unfilteredHits(search, view.answer, signal), comparing]);
    }
  } catch (error) {
    Object.assign(view, { error, answer: null });
  }
  clearTimeout(previewing);
  if (signal.aborted) return false;
  show(view);
  $("main").ariaBusy = false;
  return true;
}

/** Takes up the server's configuration, and says whether it had changed. */
function adopt(found) {
  const fresh = withLists(found);
  if (JSON.stringify(fresh) === JSON.stringify(setup)) return false;
  news = setup && describeChange(setup, fresh);
  buildControls((setup = fresh));
  fillControls(address(), setup);
  return true;
}

function show(view) {
  const { search, answer, error } = (shown = view);
  const hadFocus = $("main").contains(document.activeElement);
  const isLocked = error?.status === 401;
  const failure = error && [h("b", error.message), troubles(error.backends).join("\n")];
  fill($("#problem"), isLocked ? $("#key").value && "The server did not accept that key." : failure);
  const ignored = search?.unknown.length && `Ignored, as this server has no such setting: ${search.unknown.join(", ")}.`;
  fill($("#news"), joined([news, ignored], "\n"));
  document.title = joined([search?.query, "search-broker playground"]);
  $("#unlock").hidden = !isLocked;
  $("#results").classList.remove("stale");
  $("#welcome").hidden = Boolean(answer || error);
  for (const part of [showReports, showFacets, showLists, showComparison, showSnippets]) part(view);
  if (isLocked) $("#key").focus();
  else if (hadFocus && document.activeElement === document.body) $("main").focus({ preventScroll: true });
}

/** Searches for all that the form shows, whichever part of it was changed. */
function submit({ evenIfSame = false } = {}) {
  const q = $("#query").value.trim() || null;
  const changes = { q, ...(setup && readControls(setup)) };
  if (isCurrent(changes) && !evenIfSame) return;
  for (const name of shown.search?.unknown ?? []) changes[name] ??= null;
  if (q !== address().get("q")) Object.assign(changes, { rows: null, open: null, in: null });
  news = null;
  push(changes);
  run();
}

function followAddress() {
  $("#query").value = address().get("q") ?? "";
  if (setup) fillControls(address(), setup);
  news = null;
  run();
}

async function watchSetup() {
  const found = setup && !document.hidden && $("#unlock").hidden && (await fetchSetup().catch(() => null));
  if (found && adopt(found)) run();
  setTimeout(watchSetup, POLL_MS);
}

const isTyped = (input) => ["text", "textarea"].includes(input.type);

$("#search").onsubmit = (event) => {
  event.preventDefault();
  submit({ evenIfSame: true });
};
$("#unlock").onsubmit = (event) => {
  event.preventDefault();
  $("#query").focus();
  run();
};
$("#settings").oninput = ({ target }) => {
  describeControls(setup, target);
  if (isTyped(target)) return; // Half a filter or half a tenant is not worth a search.
  clearTimeout(settling);
  settling = setTimeout(submit, SETTLE_MS);
};
$("#settings").onchange = ({ target }) => isTyped(target) && submit();
$("#settings").onkeydown = (event) => {
  if (event.key !== "Enter" || event.shiftKey || event.isComposing || !event.target.name) return;
  event.preventDefault();
  submit({ evenIfSame: true });
};
$("#reset").onclick = () => {
  const names = [...setup.defaults.keys()].filter(changesRanking);
  go(Object.fromEntries(names.map((name) => [name, null])));
};
$("#keep").onclick = () => shown.answer?.is_final && go({ kept: keep(shown) });
$("#unkeep").onclick = () => {
  $("#keep").focus();
  go({ kept: null });
};
$("#more").onclick = async () => {
  const { rows } = shown.search;
  amend({ rows: rows + ROWS });
  if (await run()) $$("#hits summary").slice(0, rows + 1).at(-1)?.focus();
};
addEventListener("popstate", followAddress);
enableNavigation();
followAddress();
setTimeout(watchSetup, POLL_MS);
