// Getting about: keys, the settings sheet of a narrow screen, and one hit marked in every list.

import { $, $$ } from "./dom.js";

function markEverywhere({ type, target }) {
  const isEntering = type === "pointerover" || type === "focusin";
  const key = isEntering ? target.closest("[data-key]")?.dataset.key : undefined;
  for (const row of $$("[data-key]")) row.classList.toggle("same", row.dataset.key === key);
}

function onKey(event) {
  const { key, target } = event;
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  const step = { ArrowDown: 1, ArrowUp: -1 }[key];
  if (key === "/" && !target.matches("textarea, input:not([type=checkbox], [type=radio], [type=range])")) {
    $("#query").focus();
    $("#query").select();
  } else if (step && target.matches(".hit summary")) {
    const rows = $$("summary", target.closest("ol"));
    rows[rows.indexOf(target) + step]?.focus();
  } else if (key === "Escape" && target.closest("#settings") && $("#settings > summary").offsetParent) {
    $("#settings").open = false;
    $("#settings > summary").focus();
  } else return;
  event.preventDefault();
}

export function enableNavigation() {
  for (const type of ["pointerover", "pointerleave", "focusin", "focusout"]) {
    $("#results").addEventListener(type, markEverywhere);
  }
  addEventListener("keydown", onKey);
  $("#skip").onclick = () => ($("#hits summary") ?? $("main")).focus();
  const wide = matchMedia("(min-width: 64rem)");
  (wide.onchange = () => ($("#settings").open = wide.matches))();
}
