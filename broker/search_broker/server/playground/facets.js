// Facets: their counts, which filter when clicked, and fields that could be counted.

import { go } from "./address.js";
import { $, button, fill, h } from "./dom.js";
import { requires, toggled, valuesByField } from "./filters.js";
import { asText, inlineJson, whole } from "./format.js";
import { canCount } from "./search.js";

const MOST_OFFERS = 6;
// What `index` gives every chunk, and nobody would count.
const NOT_OFFERED = ["id", "title", "text", "anchor", "position", "lines", "headings", "names"];

export function showFacets({ search, answer }) {
  if (!answer) return fill($("#facet-list"));
  const counting = (names) => () => go({ facets: names.join(",") || null });
  const facet = (name) => {
    const stop = button(".chip.quiet", `facet ${name}`, counting(search.facets.filter((other) => other !== name)), "×");
    stop.ariaLabel = `Stop counting ${name}`;
    const values = Object.hasOwn(answer.facets, name) ? answer.facets[name] : null;
    const lack = values ? "no values" : answer.is_final ? "not counted" : "counting…";
    return h("div.facet", { role: "group", ariaLabel: `Facet ${name}` }, h("b", name),
      values?.length ? values.map((each) => choice(name, each, search)) : h("span.hint", lack), stop);
  };
  const offers = (canCount(search) ? offered(answer.seen) : []).filter((name) => !search.facets.includes(name))
    .slice(0, MOST_OFFERS).map((name) => button(".chip.quiet", `facet ${name}`, counting([...search.facets, name]), `+ ${name}`));
  fill($("#facet-list"), search.facets.map(facet), offers.length > 0 && h("div.facet", h("span.hint", "Count by"), offers));
}

function choice(field, { value, count }, { filter }) {
  const narrow = () => go({ filter: toggled(filter, field, value), rows: null });
  const node = button(".chip", inlineJson([field, value]), narrow, asText(value) || '""', " ", h("small", whole(count)));
  return Object.assign(node, { ariaPressed: requires(filter, field, value) });
}

/** The fields whose values repeat among the hits, those with the fewest first. */
function offered(hits) {
  return [...valuesByField(hits)]
    .map(([name, values]) => [name, new Set(values.map(inlineJson)).size, values.length])
    .filter(([name, distinct, all]) => distinct < all && !NOT_OFFERED.includes(name))
    .sort((a, b) => a[1] - b[1])
    .map(([name]) => name);
}
