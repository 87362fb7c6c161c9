// The fused list, and each backend's beside it.

import { listOf, reportOf } from "./answer.js";
import { moveOf } from "./compare.js";
import { $, fill, h, painted } from "./dom.js";
import { emptinessOf } from "./empty.js";
import { effectsOf } from "./explain.js";
import { joined, plural } from "./format.js";
import { backendRow, fusedRow } from "./hit.js";
import { badge } from "./reports.js";

export function showLists(view) {
  const { search, answer, kept } = view;
  $("#results").hidden = !answer;
  if (!answer) return [$("#hits"), $("#lists")].forEach((node) => fill(node));
  const hits = answer.hits.slice(0, search.rows);
  fill($("#hits"), hits.map((hit, index) => fusedRow(hit, index + 1, moveOf(hit, index + 1, kept, search), view)));
  fill($("#nothing"), !hits.length && emptinessOf(view));
  fill($("#pipeline"), pipeline(search, answer));
  $("#more").hidden = !(answer.hits.length > search.rows || (answer.cursor && !search.caps.size));
  fill($("#lists"), search.lists.map((list) => column(list, view)));
}

/** Everything that had a part in the order. */
function pipeline({ method, k }, answer) {
  const merged = [...Map.groupBy(Object.keys(answer.merged_by), (corpus) => answer.merged_by[corpus])]
    .map(([how, corpora]) => `${how} (${corpora.map((name) => name || "the rest").join(", ")})`);
  const stages = new Set(answer.hits.flatMap((hit) => effectsOf(hit).map(([name]) => name)));
  const fusion = method === "rrf" ? `rrf · k = ${k}` : method;
  return joined([fusion, merged.length && `merged by ${merged.join(" and ")}`, ...stages], " → ");
}

function column(list, view) {
  const { search, answer } = view;
  const report = reportOf(list, answer, search);
  const isWhole = answer.is_final && !answer.cursor;
  const gap = (rank) => h("li.gap", h("span.rank", rank), isWhole ? "Dropped after fusion" : "Far down the fused list");
  const rows = listOf(list, answer, search).map((hit, index) => (hit ? backendRow(hit, list, view) : gap(index + 1)));
  const types = new Set(list.members.map((name) => search.setup.backends[name].type));
  const about = joined([
    search.setup.corpora.length > 1 && list.corpus,
    [...types].join(", "),
    list.shard_of && plural(list.members.length, "shard"),
    list.pin && "pins",
    report.count > 0 && (report.count >= search.setup.depth ? `its top ${report.count}` : `${report.count} returned`),
  ]);
  const emptiness = { off: "Switched off", pending: "Waiting…", ok: "No matches" }[report.status];
  const note = rows.length ? report.reason : (emptiness ?? report.reason ?? report.status);
  return painted(h("section.list.card", { ariaLabel: list.name, id: `list-${list.place}` },
    h("header", h("h2", { tabIndex: -1 }, list.name), badge(report), h("p.about", about)),
    h("p.note", note), h("ol", rows)), list);
}
