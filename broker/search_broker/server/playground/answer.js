// Getting a search's answer, and finding each backend's list in it.

import { streamSearch } from "./api.js";
import { argumentsOf, bodyOf, canCount } from "./search.js";

const MOST_PAGES = 10;
const FACET_VALUES = 12;

/**
 * `hits` is the fused list. A backend's best hits can lie far down it, or be left out by a cap, so
 * pages are read until they are in `seen`. `onProgress` gets each answer before the last.
 */
export async function answerTo(search, signal, onProgress = () => {}) {
  const { setup, rows, lists, caps } = search;
  // A limit above the depth would deepen the lists, and so change the ranking.
  const limit = Math.min(setup.depth, setup.max_limit);
  const given = { ...argumentsOf(search), limit, highlight: true };
  const ask = (more, onEvent) => streamSearch(bodyOf(search, { ...given, ...more }), search.scope, signal, onEvent);
  const begun = (page) => {
    const seen = keyed(page.hits);
    // After a short page, a cursor only waits for a failed backend to come back.
    const cursor = caps.size || page.hits.length === limit ? page.next_cursor : null;
    return { stages: {}, facets: {}, merged_by: {}, ...page, hits: seen, seen, cursor };
  };
  const counts = { total: canCount(search), facet_limit: FACET_VALUES };
  let answer = begun(await ask(counts, (page) => onProgress(begun(page))));

  const isShort = (list) => listOf(list, answer, search).includes(undefined);
  const corpora = given.corpora ? Object.keys(given.corpora) : null;
  for (let pages = 1; pages < MOST_PAGES && answer.cursor; pages++) {
    if ((caps.size || answer.hits.length >= rows) && !lists.some(isShort)) break;
    onProgress(answer);
    const page = await ask({ cursor: answer.cursor, corpora, facets: null }, () => {});
    const seen = keyed([...answer.seen, ...page.hits]);
    const { degraded, backends, stages = {} } = page.degraded && !answer.degraded ? page : answer;
    const cursor = page.hits.length === limit ? page.next_cursor : null;
    answer = { ...answer, degraded, backends, stages, seen, cursor, hits: caps.size ? answer.hits : seen };
  }
  return answer;
}

/** An id can repeat: in two corpora, or for two owners. */
function keyed(hits) {
  const taken = new Set();
  for (const hit of hits) {
    hit.key = hit.corpus ? `${hit.corpus}/${hit.id}` : hit.id;
    while (taken.has(hit.key)) hit.key += "'";
    taken.add(hit.key);
  }
  return hits;
}

export const voteOf = (hit, { name }) => (Object.hasOwn(hit.sources, name) ? hit.sources[name] : null);

/** Shards report one by one. Together they have a report of their own only if one gave no list. */
export function reportOf({ name, asked, members }, answer, { setup }) {
  if (!asked.length) return { status: "off" };
  if (members.length === 1) return answer.backends[members[0]] ?? { status: "off" };
  if (!members.includes(name) && Object.hasOwn(answer.backends, name)) return answer.backends[name];
  const reports = asked.map((shard) => answer.backends[shard]).filter(Boolean);
  const counts = reports.filter(({ count }) => count != null).map(({ count }) => count);
  const { status, reason } = reports.find((report) => report.status !== "ok") ?? { status: "ok" };
  return {
    status: counts.length && !["ok", "pending"].includes(status) ? "partial" : status,
    reason,
    count: counts.length ? Math.min(setup.depth, counts.reduce((a, b) => a + b)) : null,
    took_ms: Math.max(0, ...reports.map((report) => report.took_ms)),
  };
}

/** Its top hits by rank, with `undefined` for any that the fused list has not shown. */
export function listOf(list, answer, search) {
  const byRank = new Map(answer.seen.map((hit) => [voteOf(hit, list)?.rank, hit]));
  const length = Math.min(search.rows, reportOf(list, answer, search).count ?? 0);
  return Array.from({ length }, (_, index) => byRank.get(index + 1));
}
