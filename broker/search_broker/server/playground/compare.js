// Comparing the ranking with one that was kept.
//
// The address holds the kept settings, so the comparison outlives a reload and follows a new query.

import { answerTo } from "./answer.js";
import { titleOf } from "./document.js";
import { $, fill, h } from "./dom.js";
import { joined } from "./format.js";
import { arrow } from "./hit.js";
import { varied } from "./search.js";
import { changesRanking, differences } from "./setup.js";

/** Held as it was, so that a change to the file or to the index shows as movement too. */
let held;

const identityOf = ({ query, scope }, settings) => JSON.stringify([query, scope, settings]);

/** Returns the settings, for the address. */
export function keep({ search, answer }) {
  const names = [...search.setup.defaults.keys()].filter((name) => changesRanking(name) && search.isChanged(name));
  const settings = String(new URLSearchParams(names.map((name) => [name, search.value(name)])));
  held = { identity: identityOf(search, settings), search, answer };
  return settings;
}

export async function keptRanking(search, signal) {
  const settings = search.params.get("kept");
  if (settings === null) return undefined;
  const identity = identityOf(search, settings);
  const isTooShort = held?.answer.cursor && !held.search.caps.size && held.answer.hits.length < search.rows;
  if (held?.identity === identity && !isTooShort) return held;
  try {
    const given = new URLSearchParams(settings);
    const names = [...search.setup.defaults.keys()].filter((name) => !name.startsWith("scope."));
    const before = varied(search, Object.fromEntries(names.map((name) => [name, given.get(name) ?? ""])));
    const answer = await answerTo(before, signal);
    return (held = { identity, search: before, answer });
  } catch (error) {
    return { error };
  }
}

const rankIn = (answer, { key }) => answer.hits.findIndex((hit) => hit.key === key) + 1;

function kindOf(before, after, rows) {
  if (!before || before > rows) return "came";
  return before === after ? "stayed" : after < before ? "rose" : "fell";
}

export function moveOf(hit, rank, kept, { rows }) {
  if (!kept?.answer) return null;
  const before = rankIn(kept.answer, hit);
  const kind = kindOf(before, rank, rows);
  if (kind === "stayed") return null;
  const words = kind === "came" ? joined(["new", before && `was ${before}`], ", ") : `${arrow(before, rank)}, was ${before}`;
  return h("span.tag.move", { data: { move: kind } }, words);
}

export function showComparison({ search, answer, kept }) {
  const isKept = Boolean(search?.params.has("kept"));
  $("#keep").textContent = isKept ? "Keep this one instead" : "Keep to compare";
  $("#keep").ariaDisabled = !answer?.is_final;
  $("#comparison").hidden = !isKept;
  fill($("#went"));
  if (!answer || !kept?.answer) {
    return fill($("#moves"), kept?.error ? `The kept search failed. ${kept.error.message}` : "Comparing…");
  }
  const { rows } = search;
  const kinds = answer.hits.slice(0, rows).map((hit, index) => kindOf(rankIn(kept.answer, hit), index + 1, rows));
  const went = kept.answer.hits.slice(0, rows).filter((hit) => !rankIn(answer, hit) || rankIn(answer, hit) > rows);
  const counts = ["rose", "fell", "came"].map((kind) => [kind, kinds.filter((each) => each === kind).length]);
  const moves = [...counts, ["went", went.length]].filter(([, count]) => count).map(([kind, count]) => `${count}\u00a0${kind}`);
  const changes = differences(search.setup.defaults.keys(), kept.search.value, search.value);
  fill($("#moves"),
    h("b", moves.join(", ") || "The same order as the kept ranking"),
    h("span.hint", joined([
      joined(changes) || (moves.length ? "with the same settings" : "Change a setting to see what moves."),
      kept.answer.degraded && "The kept ranking was degraded.",
    ])));
  const row = (hit) => h("li.gap", { data: { key: hit.key } },
    h("span.rank", rankIn(kept.answer, hit)), h("span.name", { dir: "auto" }, titleOf(hit)),
    h("span.score", rankIn(answer, hit) ? `now ${rankIn(answer, hit)}` : answer.cursor ? `not in the top ${answer.hits.length}` : "gone"));
  fill($("#went"), went.length > 0 && [h("h3", `Went from the top ${rows}`), h("ol", went.map(row))]);
}
