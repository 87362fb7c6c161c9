// Why a hit is where it is: its votes, any tie, its corpus's place, and what each stage did.

import { reportOf, voteOf } from "./answer.js";
import { h, painted } from "./dom.js";
import { figure, joined, plural } from "./format.js";

const MERGED_BY = {
  similarity: "the similarity at the same place in its vector list",
  estimate: "a similarity estimated from its corpus’s top hits",
  turns: "1 / (k + its place), so that the corpora take turns",
};
const isMerged = (answer) => Object.keys(answer.merged_by).length > 0;

export const tiesOf = (hit, answer) => answer.hits.filter((other) => other !== hit && other.score === hit.score);

/** In the order that they ran. An estimate is part of merging. */
export const effectsOf = (hit) =>
  Object.entries(hit.stages ?? {}).filter(([name]) => name !== "estimate");

export function explanationOf(hit, search, answer) {
  const place = answer.hits.indexOf(hit) + 1;
  const score = `${isMerged(answer) ? "merged" : "fused"} score of ${figure(hit.score)}`;
  const votes = search.lists
    .filter((list) => list.asked.length && (!isMerged(answer) || list.corpus === (hit.corpus ?? null)))
    .map((list) => vote(hit, list, search, answer));
  const pins = hit.stages?.pin ? 0 : answer.hits.filter((other) => other.stages?.pin).length;
  const steps = [
    isMerged(answer) && ["merge", merging(hit, answer)],
    tiesOf(hit, answer).length > 0 && ["tie", tie(hit, search, answer)],
    pins > 0 && ["pin", `puts ${plural(pins, "hit")} before all others`],
    ...effectsOf(hit).map(([name, effect]) => [name, stage(name, effect, search.setup)]),
    search.caps.size > 0 && ["cap", [...search.caps].map(([name, cap]) => `at most ${cap} from ${name}`).join(", ")],
  ].filter(Boolean);
  return h("div.why",
    h("p.verdict", `${place ? `Number ${place}` : "Left off the capped page"}, with a ${score}`),
    h("ul.votes", votes),
    steps.length > 0 && h("ul.steps", steps.map(([name, words]) => h("li", h("b", name), " ", h("span", words)))));
}

function vote(hit, list, search, answer) {
  const source = voteOf(hit, list);
  const { status, count } = reportOf(list, answer, search);
  let words = status === "pending" ? "is still to answer" : count == null ? "did not answer" : "did not return it";
  if (source) {
    const score = source.score != null && `scoring ${figure(source.score)}`;
    words = joined([`ranked it ${source.rank}`, score, source.chunk && `for ${source.chunk}`], ", ");
  }
  const sum = source && arithmetic(source, list, search, answer);
  return painted(h("li", h("span", h("b", list.name), " ", h("span.words", words), sum && [" ", h("code.sum", sum)]),
    " ", h("span.adds", `${source?.contribution < 0 ? "" : "+"}${figure(source?.contribution ?? 0)}`)), list);
}

function arithmetic({ rank, score, contribution }, { weight }, { method, k }, answer) {
  if (method === "rrf") return `${weight} / (${k} + ${rank})${isMerged(answer) ? ", scaled" : ""}`;
  if (!weight) return "weight 0";
  // Merging scales the contributions, so the rescaled score cannot be read back from them.
  if (isMerged(answer)) return `${weight} × its ${method} score, scaled`;
  const rescaled = figure(contribution / weight);
  return `${weight} × ${rescaled} (${score == null ? `rank ${rank}` : figure(score)} rescaled by ${method})`;
}

function merging({ corpus }, answer) {
  const how = MERGED_BY[answer.merged_by[corpus ?? ""]];
  return `keeps its fused place within ${corpus ?? "its corpus"}, and scores ${how}. Its votes are scaled to that.`;
}

function tie(hit, { lists }, answer) {
  const places = tiesOf(hit, answer).map((other) => answer.hits.indexOf(other) + 1);
  const others = `with number ${places.slice(0, 5).join(", ")}${places.length > 5 ? " and more" : ""}`;
  if (isMerged(answer)) return `${others}. The better place within a corpus wins, then the corpus configured first.`;
  const first = lists.find((list) => voteOf(hit, list));
  return `${others}. The first seen wins, reading the lists in their configured order. ` +
    `This one is first seen in ${first.name}, at ${voteOf(hit, first).rank}.`;
}

function stage(name, { before, after, value }, { rerank }) {
  let move = before === after ? `left it at ${after}` : `moved it from ${before} to ${after}`;
  if (before == null) move = `brought it in at ${after}`;
  if (value == null) {
    const why = { feedback: "after a second vector search", rerank: "with no score from the model" };
    return joined([move, why[name]], ", ");
  }
  const blend = rerank?.blend == null ? "alone" : `weighed ${rerank?.blend} to 1 against the fused score`;
  const why = {
    rerank: `on a model score of ${figure(value)}, ${blend}`,
    boost: `with a factor of ${figure(value)}`,
    diversity: `with a likeness of ${figure(value)} to a hit above`,
  };
  return `${move}, ${why[name] ?? `with a value of ${figure(value)}`}`;
}
