// From an address to the search that it describes, and the request for it.

import { inlineJson, parseJson } from "./format.js";

export const ROWS = 10;
/** What the address holds beside the settings. */
const VIEW = ["q", "rows", "open", "in", "kept"];

export function searchOf(params, setup) {
  const value = (name) => (setup.defaults.has(name) && params.get(name)) || (setup.defaults.get(name) ?? "");
  const isChanged = (name) => value(name) !== (setup.defaults.get(name) ?? "");
  const number = (name) => {
    if (Number.isFinite(Number(value(name)))) return Number(value(name));
    throw new Error(`${name} must be a number, not “${value(name)}”.`);
  };
  const json = (name) => {
    try {
      return parseJson(value(name) || "null");
    } catch (error) {
      throw new Error(`The ${name} is not valid JSON: ${error.message}`);
    }
  };
  const lists = setup.lists.map((list) => {
    const isChosen = value(`corpus.${list.corpus}`) !== "off";
    const asked = list.members.filter((name) => isChosen && value(`backend.${name}`) !== "off");
    return { ...list, asked, isChosen, weight: number(`weight.${list.name}`) };
  });
  const capped = setup.corpora.filter((name) => value(`cap.${name}`) && value(`corpus.${name}`) !== "off");
  return {
    params, setup, value, isChanged, lists,
    query: params.get("q")?.trim() ?? "",
    rows: Math.max(ROWS, parseInt(params.get("rows")) || 0),
    method: value("method"),
    k: number("k"),
    diversity: number("diversity"),
    neighbours: number("neighbours"),
    filter: json("filter"),
    boost: json("boost"),
    caps: new Map(capped.map((name) => [name, number(`cap.${name}`)])),
    facets: [...new Set(value("facets").split(",").map((name) => name.trim()).filter(Boolean))],
    scope: [...new Set(setup.scope_headers)].map((name) => [name, value(`scope.${name}`)]).filter(([, v]) => v),
    unknown: [...params.keys()].filter((name) => !VIEW.includes(name) && !setup.defaults.has(name)),
  };
}

/** The same search with other settings. */
export function varied(search, changes) {
  return searchOf(new URLSearchParams({ ...Object.fromEntries(search.params), ...changes }), search.setup);
}

/** Asking for a total that some corpus cannot give would make every answer degraded. */
export function canCount({ lists, setup }) {
  const asked = lists.filter((list) => list.asked.length);
  const counts = (list) => list.asked.every((name) => setup.backends[name].can_count);
  return asked.every(({ corpus }) => asked.some((list) => list.corpus === corpus && counts(list)));
}

/** Only what was changed is sent, so the server's configuration decides the rest. */
export function argumentsOf(search) {
  const { lists, setup, isChanged, value, caps } = search;
  const asked = lists.flatMap((list) => list.asked);
  if (!asked.length) throw new Error("Every backend is off. Switch one on.");
  const weights = lists.filter(({ name }) => isChanged(`weight.${name}`)).map((l) => [l.name, l.weight]);
  const corpora = setup.corpora.filter((name) => value(`corpus.${name}`) !== "off");
  const choosesCorpora = caps.size || corpora.length < setup.corpora.length;
  const given = [
    ["query", true, search.query],
    ["backends", lists.some((list) => list.isChosen && list.asked.length < list.members.length), asked],
    ["corpora", choosesCorpora,
      Object.fromEntries(corpora.map((name) => [name, caps.has(name) ? { limit: caps.get(name) } : {}]))],
    ["weights", weights.length, Object.fromEntries(weights)],
    ["fusion", isChanged("method") || isChanged("k"), { method: search.method, k: search.k }],
    ["feedback", isChanged("feedback"), value("feedback") === "on"],
    ["rerank", isChanged("rerank"), value("rerank") === "on"],
    ["boost", search.boost !== null, search.boost],
    ["diversity", isChanged("diversity"), search.diversity],
    ["facets", search.facets.length, search.facets],
    ["neighbours", search.neighbours, search.neighbours],
  ];
  return Object.fromEntries(given.filter(([, isSent]) => isSent).map(([name, , each]) => [name, each]));
}

/** The filter goes as it was typed: parsing it would hide a repeated key from the server. */
export function bodyOf(search, given = argumentsOf(search)) {
  const filter = search.filter === null ? "" : `, "filter": ${search.value("filter")}`;
  return `${inlineJson(given).slice(0, -1)}${filter}}`;
}
