// The settings form: built from the server's setup, and kept equal to the address.

import { $, $$, fill, h, painted } from "./dom.js";
import { plural } from "./format.js";
import { changesRanking } from "./setup.js";

const FORMULAS = {
  rrf: "Sums weight / (k + rank). A larger k favours hits that the backends agree on.",
  minmax: "Sums weight × score, each list rescaled from its lowest score to its highest.",
  dbsf: "Sums weight × score, each list rescaled by its mean and spread.",
};

const inputs = () => $$("#settings [name]");
const input = (name, properties) => h("input", { name, data: { focus: name }, ...properties });

function toggle(name, label) {
  return h("label.switch", h("span", label), input(name, { type: "checkbox", role: "switch" }));
}

function number(name, label, ariaLabel, { max, step }) {
  const slider = { type: "range", ariaLabel: `${ariaLabel}, slider`, step, data: { max, focus: `~${name}` } };
  const exact = input(name, { type: "number", ariaLabel, min: 0, step: "any" });
  return h("div.number", h("span", label), h("input", slider), exact);
}

function listControls(list) {
  const { name, members } = list;
  const switches = list.shard_of
    ? [h("b", name), h("div.shards", members.map((shard) => toggle(`backend.${shard}`, shard)))]
    : toggle(`backend.${name}`, name);
  const weight = number(`weight.${name}`, "weight", `Weight of ${name}`, { max: 3, step: 0.05 });
  return painted(h("div.backend", { data: { corpus: list.corpus } }, switches, weight), list);
}

function corpusControls(name) {
  const cap = { type: "number", min: 1, placeholder: "no cap", ariaLabel: `Most hits from ${name}` };
  return h("div.corpus", toggle(`corpus.${name}`, name), input(`cap.${name}`, cap));
}

export function buildControls(setup) {
  const has = (name) => setup.defaults.has(name);
  const header = (name) =>
    h("label.text", h("span", name), input(`scope.${name}`, { autocomplete: "off", spellcheck: false }));
  fill($("#headers"), [...new Set(setup.scope_headers)].map(header));
  fill($("#corpora"), setup.corpora.filter((name) => has(`corpus.${name}`)).map(corpusControls));
  fill($("#backends"), setup.lists.map(listControls));
  fill($("#k"), number("k", "k", "k", { max: 120, step: 1 }));
  fill($("#stages"), ["feedback", "rerank"].filter(has).map((name) => toggle(name, name)),
    number("diversity", "diversity", "Diversity", { max: 1, step: 0.05 }));
  $("[name=diversity]").max = 1;
  $("#boost-hint").textContent = setup.boost_rules
    ? `In place of the ${plural(setup.boost_rules, "configured rule")}. [] is none.`
    : "Rules in JSON, by filter or by recency.";
  $("#settings").hidden = false;
}

export function fillControls(params, setup) {
  for (const node of inputs()) {
    const value = params.get(node.name) || setup.defaults.get(node.name);
    if (node.type === "checkbox") node.checked = value !== "off";
    else if (node.type === "radio") node.checked = node.value === value;
    else node.value = value;
  }
  describeControls(setup);
}

/** Every setting, with null for those that are as configured. So an emptied box is reset. */
export function readControls(setup) {
  const values = Object.fromEntries([...setup.defaults.keys()].map((name) => [name, null]));
  for (const node of inputs()) {
    if (node.type === "radio" && !node.checked) continue;
    let value = node.type === "checkbox" ? (node.checked ? "on" : "off") : node.value.trim();
    if (node.type === "number" && value) value = String(node.valueAsNumber);
    if (value && value !== setup.defaults.get(node.name)) values[node.name] = value;
  }
  return values;
}

/** Brings all that follows from the values up to date. `moved` is the input that the user changed. */
export function describeControls(setup, moved) {
  if (moved?.type === "range") moved.nextElementSibling.value = moved.value;
  for (const slider of $$("#settings [type=range]")) {
    const exact = slider.nextElementSibling;
    exact.placeholder = setup.defaults.get(exact.name);
    if (slider === moved) continue;
    const value = Number(exact.value || exact.placeholder);
    slider.max = exact.max || Math.max(slider.dataset.max, 2 * exact.placeholder, value);
    slider.value = value;
  }
  const values = readControls(setup);
  for (const node of inputs()) node.classList.toggle("changed", values[node.name] !== null);
  for (const node of $$(".backend")) node.classList.toggle("unused", values[`corpus.${node.dataset.corpus}`] === "off");
  const changed = Object.keys(values).filter((name) => values[name] !== null && changesRanking(name));
  for (const node of $$(".changes")) node.textContent = changed.length ? `${changed.length} changed` : "As configured";
  $("#reset").ariaDisabled = !changed.length;
  $("#formula").textContent = FORMULAS[values.method ?? setup.method];
}
