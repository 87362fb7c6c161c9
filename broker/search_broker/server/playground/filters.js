// Reading and editing a filter, and finding what the hits could be filtered on.

import { leaves } from "./document.js";
import { inlineJson, isObject } from "./format.js";

const LONGEST_VALUE = 60;

/** The conditions that must all hold. */
function clausesOf(filter) {
  return Object.entries(isObject(filter) ? filter : {}).flatMap(([name, test]) =>
    name === "$and" && Array.isArray(test) ? test.flatMap(clausesOf) : [[name, test]]);
}

const isSame = (a, b) => inlineJson(a) === inlineJson(b);

export const requires = (filter, field, value) => clausesOf(filter).some((each) => isSame(each, [field, value]));

/** The filter's text with this condition added or, if it was there, removed. Null if none is left. */
export function toggled(filter, field, value) {
  const clauses = clausesOf(filter).filter((each) => !isSame(each, [field, value]));
  if (!requires(filter, field, value)) clauses.push([field, value]);
  if (!clauses.length) return null;
  const merged = Object.fromEntries(clauses);
  const repeats = Object.keys(merged).length < clauses.length;
  return inlineJson(repeats ? { $and: clauses.map((each) => Object.fromEntries([each])) } : merged);
}

export function fieldsIn(filter) {
  return Object.entries(isObject(filter) ? filter : {}).flatMap(([name, test]) =>
    name.startsWith("$") ? [test].flat().flatMap(fieldsIn) : [name]);
}

/** Each field of these hits, with the values that are short enough to filter on. */
export function valuesByField(hits) {
  const fields = new Map();
  for (const [name, value] of hits.flatMap((hit) => leaves(hit.fields))) {
    const isUsable = (each) => each !== null && each !== "" && !isObject(each) && inlineJson(each).length <= LONGEST_VALUE;
    fields.set(name, [...(fields.get(name) ?? []), ...[value].flat().filter(isUsable)]);
  }
  return fields;
}
