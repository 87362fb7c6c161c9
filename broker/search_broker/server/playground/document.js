// A hit's document: its title and snippet in a list, and all of it when opened.

import { go } from "./address.js";
import { button, h } from "./dom.js";
import { asText, inlineJson, isObject } from "./format.js";

const ENTITIES = { "&amp;": "&", "&lt;": "<", "&gt;": ">", "&quot;": '"', "&#x27;": "'" };
const MOST_NEIGHBOURS = 10;
// Past this, a field takes the whole width, under its name.
const LONG_TEXT = 200;

/** Each value that is not an object, under its dotted path, as a filter would name it. */
export function leaves(fields, prefix = "") {
  return Object.entries(fields).flatMap(([name, value]) =>
    isObject(value) && Object.keys(value).length ? leaves(value, `${prefix}${name}.`) : [[prefix + name, value]]);
}

const titleField = (fields) => ["title", "name", "headline"].find((n) => fields[n] && typeof fields[n] === "string");

export const titleOf = ({ id, fields }) => (titleField(fields) ? fields[titleField(fields)] : id);

/** Documents have no fixed shape: take `text`, or else the longest that is not the title. */
function bodyOf(fields) {
  const texts = leaves(fields).filter(([name, value]) => typeof value === "string" && name !== titleField(fields));
  return texts.find(([name]) => name === "text") ?? texts.sort((a, b) => b[1].length - a[1].length)[0] ?? [];
}

export function headingsOf(hit) {
  const headings = Array.isArray(hit.fields.headings) ? hit.fields.headings.map(asText) : [];
  return headings.slice(headings[0] === titleOf(hit) ? 1 : 0).join(" › ");
}

/** Plain and matched text in turn. */
const pieces = (fragment) =>
  fragment.split(/<\/?mark>/).map((piece) => piece.replace(/&[#\w]+;/g, (entity) => ENTITIES[entity] ?? entity));
const marked = (parts) => parts.map((part, index) => (index % 2 ? h("mark", part) : part));

export function snippetOf({ fields, highlights = {} }) {
  const [body, text] = bodyOf(fields);
  const names = Object.keys(highlights).filter((name) => ![titleField(fields), "headings"].includes(name));
  const name = names.includes(body) ? body : names[0];
  return name ? marked(pieces(highlights[name].join(" … "))) : text?.slice(0, 400);
}

/** The whole text, with the marks of each fragment that is found in it. */
function highlighted(text, fragments) {
  const nodes = [];
  for (const parts of fragments.map(pieces)) {
    const at = text.indexOf(parts.join(""));
    if (at < 0) continue;
    nodes.push(text.slice(0, at), marked(parts));
    text = text.slice(at + parts.join("").length);
  }
  return [nodes, text];
}

export function documentOf(hit, search, answer) {
  const [body] = bodyOf(hit.fields);
  const highlights = new Map(Object.entries(hit.highlights ?? {}));
  const row = (name, ...value) => h("div", h("dt", name), h("dd", { dir: "auto" }, value));
  const near = (side) => (hit.neighbours ?? []).filter(({ offset }) => Math.sign(offset) === side).map(
    ({ id, fields }) => h("div.neighbour", h("small", `${side < 0 ? "before" : "after"} · ${id}`), bodyOf(fields)[1]));
  const rows = leaves(hit.fields).filter(([name, value]) => name !== "id" || value !== hit.id).map(([name, value]) => {
    if (typeof value !== "string") return row(name, h("code", inlineJson(value)));
    const text = h("div.value", highlighted(value, highlights.get(name) ?? []));
    const node = name === body ? row(name, near(-1), text, near(1)) : row(name, text);
    node.classList.toggle("long", node.textContent.length > LONG_TEXT);
    return node;
  });
  return [h("dl.fields", row("id", h("code", hit.id)), rows), neighboursButton(hit, search, answer)];
}

function neighboursButton(hit, { neighbours }, answer) {
  const isChunk = [hit.id, ...Object.values(hit.sources).map(({ chunk }) => chunk)].some((id) => /#\d+$/.test(id));
  if (!isChunk || (neighbours && answer.stages.neighbours?.status !== "ok")) return null;
  const mayHaveMore = !neighbours || hit.neighbours?.some(({ offset }) => Math.abs(offset) === neighbours);
  const isEnd = !mayHaveMore || neighbours >= MOST_NEIGHBOURS;
  const node = button(".quiet", `neighbours ${hit.key}`, () => isEnd || go({ neighbours: neighbours + 1 }),
    isEnd ? "No more neighbours" : neighbours ? "Show more neighbours" : "Show its neighbours");
  return Object.assign(node, { ariaDisabled: isEnd });
}
