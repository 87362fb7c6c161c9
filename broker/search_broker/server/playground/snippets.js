// The settings to take away: as YAML for the file, and as the body of a request.

import { $, button, fill, h } from "./dom.js";
import { inlineJson } from "./format.js";
import { bodyOf } from "./search.js";

/** The changed top-level keys, each whole. */
function topLevel({ isChanged, value, method, k, boost, diversity }) {
  // In the file, `${` would start a variable.
  const rule = (each) => `\n  - ${inlineJson(each).replaceAll("${", () => "$${")}`;
  return [
    ["fusion", isChanged("method") || isChanged("k"), `\n  method: ${method}\n  k: ${k}`],
    ["feedback", isChanged("feedback"), ` ${value("feedback") === "on"}`],
    ["rerank", isChanged("rerank"), " null"],
    ["boost", Array.isArray(boost), [boost].flat().map(rule).join("") || " []"],
    ["diversity", isChanged("diversity"), ` ${diversity}`],
  ].filter(([, isSet]) => isSet);
}

function snippet(name, text, ...caption) {
  const code = h("pre", { tabIndex: 0, role: "group", ariaLabel: name, data: { focus: name } }, text);
  const copy = button(".quiet", `copy ${name}`, async () => {
    getSelection().selectAllChildren(code);
    // Plain HTTP has no clipboard, except on loopback.
    const isCopied = await navigator.clipboard?.writeText(`${text}\n`).then(() => true, () => false);
    copy.textContent = isCopied || document.execCommand("copy") ? "Copied" : "Selected";
  }, "Copy");
  return h("figure.snippet-box", h("figcaption.hint", h("span", caption), copy), code);
}

/** A backend's entry holds addresses and keys that the page never sees, so each gets just a line. */
function yamlOf(search) {
  const keys = topLevel(search);
  const names = keys.flatMap(([key], index) => [index ? ", " : "", h("code", key)]);
  const whole = keys.map(([key, , text]) => `${key}:${text}`).join("\n");
  const backends = search.lists.flatMap((list) => list.members.map((name) => {
    const path = h("code", `backends.${name}`);
    if (search.isChanged(`backend.${name}`)) return h("p.hint", "Remove ", path, ".");
    return search.isChanged(`weight.${list.name}`) &&
      snippet(`YAML for ${name}`, `weight: ${list.weight}`, "Add to ", path, ", in place of any ", h("code", "weight"));
  }));
  const parts = [
    keys.length > 0 && snippet("YAML for the file", whole, "Add to the file, in place of any ", names),
    ...backends,
  ].filter(Boolean);
  return parts.length ? parts : h("p.hint", "Change a weight, the fusion or a stage to get its YAML.");
}

export function showSnippets({ search }) {
  fill($("#yaml"), search && yamlOf(search));
  fill($("#request"), search?.query && search.lists.some((list) => list.asked.length) &&
    snippet("Request body", bodyOf(search), "The body of ", h("code", "POST /v1/search")));
}
