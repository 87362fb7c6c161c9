// The server does all the ranking. This page asks, and lays out the votes in the answer.

const ROWS = 10;
const MOST_PAGES = 10;
const SETTLE_MS = 120;
const COLOURS = 6;
const FORMULAS = {
  rrf: "Sums weight / (k + rank). A larger k favours hits that the backends agree on.",
  minmax: "Sums weight × score, each list rescaled from its lowest score to its highest.",
  dbsf: "Sums weight × score, each list rescaled by its mean and spread.",
};
const ENTITIES = { "&amp;": "&", "&lt;": "<", "&gt;": ">", "&quot;": '"', "&#x27;": "'" };

const $ = (selector, root = document) => root.querySelector(selector);
const $$ = (selector, root = document) => [...root.querySelectorAll(selector)];
const figure = (number) => (Number.isInteger(number) ? String(number) : number.toPrecision(4));
const duration = (ms) => `${ms.toFixed(ms < 10 ? 1 : 0)}\u00a0ms`;
const voteOf = (hit, { name }) => (Object.hasOwn(hit.sources, name) ? hit.sources[name] : null);

let setup, fusion, backends, searching, settling, openHit;
let query = "";
let rows = ROWS;

/** A copy of a template. Texts are appended as text nodes, so they can never become markup. */
function make(template, texts) {
  const node = $(`#${template}-template`).content.firstElementChild.cloneNode(true);
  for (const [selector, text] of Object.entries(texts)) $(selector, node).append(...[text].flat());
  return node;
}

function painted(node, backend) {
  node.style.setProperty("--colour", `var(--backend-${backends.indexOf(backend) % COLOURS})`);
  return node;
}

// Asking

async function call(path, body, signal) {
  const given = $$("#scope input").map((input) => [input.name, input.value]);
  if ($("#key").value) given.push(["authorization", `Bearer ${$("#key").value.trim()}`]);
  // A header is bytes, which the server reads as UTF-8.
  const bytes = (text) => String.fromCharCode(...new TextEncoder().encode(text));
  const headers = given.filter(([, value]) => value).map(([name, value]) => [name, bytes(value)]);
  headers.push(["content-type", "application/json"]);
  const request = { method: body ? "POST" : "GET", headers, body: JSON.stringify(body), signal };
  const response = await fetch(path, request).catch(() => {
    throw new Error("The server could not be reached.");
  });
  if (response.ok) return response.json();
  const problem = await response.json().catch(() => ({})); // A gateway may answer in HTML.
  const message = `${problem.title ?? `HTTP ${response.status}`}: ${problem.detail ?? "no details"}`;
  throw Object.assign(new Error(message), { status: response.status, backends: problem.backends });
}

function searchArguments() {
  const asked = backends.filter((backend) => backend.isOn);
  if (!asked.length) throw new Error("Every backend is off. Switch one on.");
  let filter;
  try {
    filter = JSON.parse($("#filter").value.trim() || "null");
  } catch (error) {
    throw new Error(`The filter is not valid JSON: ${error.message}`);
  }
  return {
    query, filter, fusion, highlight: true,
    // A limit above the depth would deepen the lists, and so change the ranking.
    limit: Math.min(setup.depth, setup.max_limit),
    backends: asked.map(({ name }) => name),
    weights: Object.fromEntries(asked.map(({ name, weight }) => [name, weight])),
  };
}

/** A backend's best hits can lie far down the fused list, so read on until they have been seen. */
async function answerTo(asked, signal) {
  const answer = { hits: [] };
  const lacksHits = (backend) =>
    listOf(backend, answer).length < Math.min(rows, answer.backends[backend.name].count ?? 0);
  for (let pages = 0; pages < MOST_PAGES; pages++) {
    const { hits, ...page } = await call("v1/search", { ...asked, cursor: answer.cursor }, signal);
    if (!pages || (page.degraded && !answer.degraded)) Object.assign(answer, page);
    answer.hits.push(...hits);
    // After a short page, a cursor only waits for a failed backend to come back.
    answer.cursor = hits.length === asked.limit ? page.next_cursor : null;
    if (!answer.cursor || (answer.hits.length >= rows && !backends.some(lacksHits))) break;
  }
  return answer;
}

async function search() {
  clearTimeout(settling);
  searching?.abort();
  const { signal } = (searching = new AbortController());
  $("#lists").ariaBusy = true;
  try {
    if (!setup) buildKnobs(await call("v1/setup", undefined, signal));
    const answer = query ? await answerTo(searchArguments(), signal) : null;
    if (!signal.aborted) show(answer);
  } catch (error) {
    if (!signal.aborted) show(null, error);
  }
}

// Showing

function show(answer, error) {
  const isLocked = error?.status === 401;
  const refusal = $("#key").value && "The server did not accept that key.";
  const failure = error && [error.message, ...troubles(error.backends)].join("\n");
  $("#problem").textContent = isLocked ? refusal : failure;
  $("#unlock").hidden = !isLocked;
  if (isLocked) $("#key").focus();
  $("#welcome").hidden = Boolean(answer || error);
  $("#degraded").textContent = answer?.degraded
    ? ["Degraded: this ranking is made of what did arrive.",
       ...troubles(answer.backends), ...troubles(answer.stages)].join("\n")
    : "";
  $("#summary").textContent = answer && summary(answer);
  const lists = answer ? [fusedList(answer), ...backends.map((b) => backendList(b, answer))] : [];
  $("#lists").replaceChildren(...lists);
  $("#lists").ariaBusy = false;
  $("#more").hidden = !(answer?.hits.length > rows || answer?.cursor);
}

const outcome = ({ status, reason }) => (reason ? `${status} (${reason})` : status);

function troubles(reports = {}) {
  return Object.entries(reports)
    .filter(([, report]) => report.status !== "ok" && report.reason !== "not requested")
    .map(([name, report]) => `${name}: ${outcome(report)}`);
}

function summary(answer) {
  const stages = Object.entries(answer.stages ?? {}).map(
    ([name, report]) => `${name} ${outcome(report)} in ${duration(report.took_ms)}`);
  const hits = answer.hits.length ? `Top ${Math.min(rows, answer.hits.length)}` : "No matches";
  return [`${hits} for “${query}” in ${duration(answer.took_ms)}`, ...stages].join(" · ");
}

function listOf(backend, answer) {
  return answer.hits
    .filter((hit) => voteOf(hit, backend)?.rank <= rows)
    .sort((a, b) => voteOf(a, backend).rank - voteOf(b, backend).rank);
}

function list(name, status, about, items, emptiness) {
  const texts = { h2: name, ".status": status, ".about": about, ol: items };
  const node = make("list", { ...texts, ".empty": items.length ? "" : emptiness });
  node.ariaLabel = name;
  return node;
}

function fusedList(answer) {
  const hits = answer.hits.slice(0, rows);
  const items = hits.map((hit, index) => item(hit, index + 1, hit.score, answer));
  const open = items[Math.max(0, hits.findIndex((hit) => hit.id === openHit))];
  if (open) $("details", open).open = true;
  const about = fusion.method === "rrf" ? `rrf · k = ${fusion.k}` : fusion.method;
  const node = list("Fused", "", about, items, "No matches");
  node.classList.add("fused");
  return node;
}

function backendList(backend, answer) {
  const { status, reason, count, took_ms } = answer.backends[backend.name];
  const items = listOf(backend, answer).map((hit) => {
    const { rank, score } = voteOf(hit, backend);
    return item(hit, rank, score, answer);
  });
  const about = [backend.type, count != null && `${count} found`, items.length && reason];
  const emptiness = backend.isOn ? (reason ?? "No matches") : "Switched off";
  const badge = backend.isOn ? `${status} · ${duration(took_ms)}` : "off";
  const node = list(backend.name, badge, about.filter(Boolean).join(" · "), items, emptiness);
  node.dataset.status = backend.isOn ? status : "off";
  return painted(node, backend);
}

function item(hit, rank, score, answer) {
  const voters = backends.filter((backend) => voteOf(hit, backend));
  const best = Math.max(...answer.hits.map((other) => other.score));
  const segments = voters.map((backend) => {
    const segment = painted(document.createElement("i"), backend);
    segment.style.width = `${(100 * voteOf(hit, backend).contribution) / best || 0}%`;
    return segment;
  });
  const place = `Number ${answer.hits.indexOf(hit) + 1}`;
  const node = make("hit", {
    ...wording(hit),
    ".rank": rank,
    ".score": score == null ? "" : figure(score),
    ".bar": segments,
    ".verdict": hit.rerank_score == null
      ? `${place}, with a fused score of ${figure(hit.score)}`
      : `${place}, by its rerank score of ${figure(hit.rerank_score)}. Fused: ${figure(hit.score)}`,
    ul: backends.filter(({ isOn }) => isOn).map((backend) => vote(hit, backend, answer)),
    ".id": `id: ${hit.id}`,
  });
  node.dataset.id = hit.id;
  return node;
}

function vote(hit, backend, answer) {
  const source = voteOf(hit, backend);
  let words = answer.backends[backend.name].count == null ? "did not answer" : "did not return it";
  if (source) words = `ranked it ${source.rank}`;
  if (source?.score != null) words += `, scoring ${figure(source.score)}`;
  const adds = `+${figure(source?.contribution ?? 0)}`;
  return painted(make("vote", { ".name": backend.name, ".words": words, ".adds": adds }), backend);
}

/** Documents have no fixed shape: take a likely title, and the longest other text. */
function wording({ id, fields, highlights = {} }) {
  const texts = Object.keys(fields).filter((name) => typeof fields[name] === "string");
  const title = ["title", "name", "headline"].find((name) => texts.includes(name) && fields[name]);
  const others = texts.filter((name) => name !== title);
  const [longest] = others.sort((a, b) => fields[b].length - fields[a].length);
  const matched = Object.keys(highlights).find((name) => name !== title);
  const snippet = matched ? marked(highlights[matched].join(" … ")) : fields[longest]?.slice(0, 400);
  return { ".title": title ? fields[title] : id, ".snippet": snippet ?? "" };
}

function marked(fragment) {
  return fragment.split(/<\/?mark>/).map((piece, index) => {
    const textContent = piece.replace(/&[#\w]+;/g, (entity) => ENTITIES[entity] ?? entity);
    return index % 2 ? Object.assign(document.createElement("mark"), { textContent }) : textContent;
  });
}

function markEverywhere({ type, target }) {
  const isEntering = type === "pointerover" || type === "focusin";
  const id = isEntering ? target.closest(".hit")?.dataset.id : undefined;
  for (const hit of $$(".hit")) hit.classList.toggle("same", hit.dataset.id === id);
}

// The knobs

function slider(label, owner, property) {
  const [input, shown] = [$("input", label), $("b", label)];
  input.max = Math.max(input.max, 2 * owner[property]);
  input.value = shown.textContent = owner[property];
  input.oninput = () => (shown.textContent = owner[property] = input.valueAsNumber);
}

function buildKnobs(found) {
  setup = found;
  fusion = { method: setup.method, k: setup.k };
  backends = Object.entries(setup.backends).map(([name, rest]) => ({ ...rest, name, isOn: true }));
  for (const backend of backends) {
    const node = painted(make("backend", { ".name": backend.name }), backend);
    slider($(".slider", node), backend, "weight");
    $(".slider input", node).ariaLabel = `Weight of ${backend.name}`;
    $(".switch input", node).oninput = ({ target }) => (backend.isOn = target.checked);
    $("#backends").append(node);
  }
  for (const name of new Set(setup.scope_headers)) {
    const node = make("header", { span: name });
    $("input", node).name = name;
    $("#scope").append(node);
  }
  slider($("#k"), fusion, "k");
  $(`#methods [value=${fusion.method}]`).checked = true;
  $("#methods").oninput = ({ target }) => (fusion.method = target.value);
  $("#scope").hidden = !setup.scope_headers.length;
  $("#knobs").hidden = false;
  describeKnobs();
}

function describeKnobs() {
  const isPlain = (name) => /^(?!(yes|no|on|off|true|false|null)$)[a-z][\w-]*$/i.test(name);
  const weights = backends.map(({ name, weight, isOn }) => {
    const key = isPlain(name) ? name : JSON.stringify(name);
    return isOn ? `  ${key}:\n    weight: ${weight}` : `  # remove ${key}`;
  });
  const lines = ["fusion:", `  method: ${fusion.method}`, `  k: ${fusion.k}`, "backends:"];
  $("#yaml").textContent = [...lines, ...weights].join("\n");
  $("#formula").textContent = FORMULAS[fusion.method];
}

function searchFromAddress() {
  $("#query").value = query = new URLSearchParams(location.search).get("q")?.trim() ?? "";
  [rows, openHit] = [ROWS, undefined];
  search();
}

$("#search").onsubmit = (event) => {
  event.preventDefault();
  const q = $("#query").value.trim();
  if (q !== query) history.pushState(null, "", `?${new URLSearchParams({ q })}`);
  searchFromAddress();
};
$("#unlock").onsubmit = (event) => {
  event.preventDefault();
  $("#query").focus();
  search();
};
$("#knobs").oninput = ({ target }) => {
  if (target.type === "text") return; // Half a filter or half a tenant is not worth a search.
  describeKnobs();
  searching.abort();
  clearTimeout(settling);
  settling = setTimeout(search, SETTLE_MS);
};
$("#knobs").onchange = ({ target }) => target.type === "text" && search();
$("#more").onclick = () => {
  rows += ROWS;
  search();
};
$("#lists").onclick = ({ target }) => (openHit = target.closest(".hit")?.dataset.id ?? openHit);
for (const type of ["pointerover", "pointerleave", "focusin", "focusout"]) {
  $("#lists").addEventListener(type, markEverywhere);
}
addEventListener("popstate", searchFromAddress);
searchFromAddress();
