// Why a search has no hits.

import { go } from "./address.js";
import { answerTo } from "./answer.js";
import { button, h } from "./dom.js";
import { fieldsIn, valuesByField } from "./filters.js";
import { inlineJson } from "./format.js";
import { varied } from "./search.js";

const hadCandidates = (answer) => Object.values(answer.backends).some(({ count }) => count > 0);

/** The hits that the filter hides, if it may be why there are none. */
export async function unfilteredHits(search, answer, signal) {
  if (search.filter === null || answer.degraded || hadCandidates(answer)) return undefined;
  const plain = varied(search, { filter: "", facets: "", neighbours: "" });
  return answerTo(plain, signal).then(({ seen }) => seen, () => undefined);
}

export function emptinessOf({ search, answer, unfiltered }) {
  if (!answer.is_final) return h("p", "Nothing yet.");
  if (hadCandidates(answer)) return h("p", "The backends returned hits, but a stage dropped them all.");
  if (answer.degraded) return h("p", "No matches in the lists that arrived.");
  if (!unfiltered?.length) return h("p", unfiltered ? "No matches, with or without the filter." : "No matches.");
  const fields = valuesByField(unfiltered);
  const isKnown = (name) => name === "id" || [...fields.keys()].some((each) => `${each}.`.startsWith(`${name}.`));
  const unknown = [...new Set(fieldsIn(search.filter))].filter((name) => !isKnown(name));
  const example = ([name, [value]]) => {
    const filter = inlineJson({ [name]: value ?? { $exists: true } });
    return button(".chip", `example ${name}`, () => go({ filter }), h("code", filter));
  };
  return [
    h("p", h("b", "The filter removed everything."), " Without it, there are hits.",
      unknown.map((name) => [" None of them has ", h("code", name), "."])),
    fields.size > 0 && [h("p.hint", "Their fields, each with a value to try:"), h("div.facet", [...fields].map(example))],
    button(".quiet", "unfilter", () => go({ filter: null }), "Remove the filter"),
  ];
}
