// What the server is configured to do, and so which settings the page has.

const onOff = (isOn) => (isOn ? "on" : "off");

/** Adds `lists`, which are what votes: a backend, or shards together. */
export function withLists(found) {
  const lists = new Map();
  for (const [name, backend] of Object.entries(found.backends)) {
    const voter = backend.shard_of ?? name;
    if (!lists.has(voter)) lists.set(voter, { ...backend, name: voter, place: lists.size, members: [] });
    lists.get(voter).members.push(name);
  }
  const setup = { ...found, lists: [...lists.values()] };
  return { ...setup, defaults: defaultsOf(setup) };
}

/** Each setting's name in the address and the form, and its value where the address has none. */
function defaultsOf(setup) {
  const corpora = setup.corpora.length > 1 ? setup.corpora : [];
  const pairs = [
    ...setup.scope_headers.map((header) => [`scope.${header}`, ""]),
    ...corpora.flatMap((name) => [[`corpus.${name}`, "on"], [`cap.${name}`, ""]]),
    ...Object.keys(setup.backends).map((name) => [`backend.${name}`, "on"]),
    ...setup.lists.map(({ name, weight }) => [`weight.${name}`, weight]),
    ["method", setup.method],
    ["k", setup.k],
    ...(setup.lists.some((list) => list.takes_feedback) ? [["feedback", onOff(setup.feedback)]] : []),
    ...(setup.rerank ? [["rerank", "on"]] : []),
    ["boost", ""],
    ["diversity", setup.diversity],
    ["filter", ""],
    ["facets", ""],
    ["neighbours", 0],
  ];
  return new Map(pairs.map(([name, value]) => [name, String(value)]));
}

/** The others say who is asking, or what to return with the hits. */
export const changesRanking = (name) => !/^(scope\.|facets$|neighbours$)/.test(name);

/** How two sets of settings differ, as `k 60 → 20`. Each is given as a function of the name. */
export function differences(names, before, after) {
  return [...new Set(names)]
    .filter((name) => changesRanking(name) && before(name) !== after(name))
    .map((name) => `${name} ${before(name) || "unset"}\u00a0→\u00a0${after(name) || "unset"}`);
}

export function describeChange(old, fresh) {
  const missing = (from, other) => Object.keys(from.backends).filter((name) => !Object.hasOwn(other.backends, name));
  const shared = [...fresh.defaults.keys()].filter((name) => old.defaults.has(name));
  const changes = [
    ...missing(old, fresh).map((name) => `${name} has gone`),
    ...missing(fresh, old).map((name) => `${name} is new`),
    ...differences(shared, (name) => old.defaults.get(name), (name) => fresh.defaults.get(name)),
  ];
  return `The server’s configuration changed${changes.length ? `: ${changes.join(", ")}` : ""}.`;
}
