// One row of a list, which opens to show the explanation and the document.

import { address, amend } from "./address.js";
import { voteOf } from "./answer.js";
import { documentOf, headingsOf, snippetOf, titleOf } from "./document.js";
import { h, painted, styled } from "./dom.js";
import { effectsOf, explanationOf, tiesOf } from "./explain.js";
import { figure } from "./format.js";

export const arrow = (before, after) => `${after < before ? "↑" : "↓"}${Math.abs(before - after)}`;

/** `column` is the list's name, or null in the fused one. */
function row(hit, column, { search, answer }, ...summary) {
  const isOpen = () => address().get("open") === hit.key && address().get("in") === column;
  const body = () => h("div.body", explanationOf(hit, search, answer), documentOf(hit, search, answer));
  const details = h("details", { name: "hit", open: isOpen() },
    h("summary", { data: { focus: JSON.stringify([column, hit.key]) } }, summary), isOpen() && body());
  // `toggle` comes later, by when a streamed answer may have replaced this row.
  details.firstChild.onclick = () => {
    amend(details.open ? { open: null, in: null } : { open: hit.key, in: column });
    if (details.children.length === 1) details.append(body());
  };
  return h("li.hit", { data: { key: hit.key } }, details);
}

function heading(hit, rank, score) {
  const headings = headingsOf(hit);
  return [
    h("span.rank", rank),
    h("span.name", { dir: "auto", title: titleOf(hit) },
      h("span.title", titleOf(hit)), headings && h("span.headings", ` › ${headings}`)),
    h("span.score", score != null && figure(score)),
  ];
}

export function backendRow(hit, list, view) {
  const { rank, score } = voteOf(hit, list);
  return row(hit, list.name, view, heading(hit, rank, score));
}

export function fusedRow(hit, rank, move, view) {
  const { search, answer } = view;
  const voters = search.lists.filter((list) => voteOf(hit, list));
  const best = Math.max(...answer.hits.map((other) => other.score));
  const segment = (list) => {
    const share = best > 0 ? Math.max(0, voteOf(hit, list).contribution / best) : 0;
    return painted(styled(h("i"), "width", `${100 * share}%`), list);
  };
  const effects = effectsOf(hit).filter(([name, { before, after }]) => name === "pin" || before !== after);
  const effect = ([name, { before, after }]) =>
    h("span.tag", name === "pin" ? "pinned" : `${name} ${before == null ? "brought it" : arrow(before, after)}`);
  return row(hit, null, view,
    heading(hit, rank, hit.score),
    h("span.snippet", { dir: "auto" }, snippetOf(hit)),
    h("span.bar", { ariaHidden: true }, voters.map(segment)),
    h("span.tags",
      move,
      search.setup.corpora.length > 1 && hit.corpus && h("span.tag.corpus-tag", hit.corpus),
      voters.map((list) => painted(h("span.vote", `${list.name} ${voteOf(hit, list).rank}`), list)),
      effects.map(effect),
      tiesOf(hit, answer).length > 0 && h("span.tag", "tie")));
}
