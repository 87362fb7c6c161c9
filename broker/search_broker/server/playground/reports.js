// How the search went: its summary, each backend's and stage's time, and what went wrong.

import { $, button, fill, h, painted, styled } from "./dom.js";
import { duration, joined, plural } from "./format.js";

const WELL = ["ok", "pending"];

export function badge({ status, count }) {
  // An empty list is no failure, but green would read as "all is well".
  const isEmpty = status === "ok" && count === 0;
  return h("span.status", { data: { status: isEmpty ? "off" : status } }, isEmpty ? "empty" : status);
}

export function troubles(reports = {}) {
  return Object.entries(reports)
    .filter(([, { status, reason }]) => !WELL.includes(status) && reason !== "not requested")
    .map(([name, { status, reason }]) => `${name}: ${status}${reason ? ` (${reason})` : ""}`);
}

export function showReports({ search, answer }) {
  const lost = answer?.degraded ? [...troubles(answer.backends), ...troubles(answer.stages)] : [];
  fill($("#degraded"), lost.length > 0 && [h("b", "Degraded: this answer is made of what did arrive."), lost.join("\n")]);
  fill($("#summary"), answer && summary(search, answer));
  fill($("#timings"), answer && timings(search, answer));
}

function summary({ query, rows }, { hits, backends, total, took_ms, is_final }) {
  const pending = Object.keys(backends).filter((name) => backends[name].status === "pending");
  const shown = hits.length ? `Top ${Math.min(rows, hits.length)}` : "No hits";
  const matches = total && plural(total.value, "keyword match", "keyword matches");
  return joined([
    `${shown} for “${query}” ${is_final ? `in ${duration(took_ms)}` : "so far"}`,
    total && (total.is_exact ? matches : `at least ${matches}`),
    !is_final && `waiting for ${pending.join(", ") || "the stages"}`,
  ]);
}

function timings({ lists }, answer) {
  const timing = (name, { status, took_ms }) => {
    const share = status === "pending" ? 1 : Math.min(1, took_ms / answer.took_ms || 0);
    const words = joined([status !== "ok" && status, status !== "pending" && duration(took_ms)]);
    return [h("b", name), " ", h("span", { data: { status } }, words), styled(h("i", { data: { status } }), "--share", share)];
  };
  const backends = lists.flatMap((list) => list.asked.filter((name) => answer.backends[name]).map((name) =>
    painted(button(".timing", name, () => $(`#list-${list.place} h2`).focus(), timing(name, answer.backends[name])), list)));
  // Counting is part of a backend's search, and has no time of its own.
  const stages = Object.entries(answer.stages).filter(([name]) => name !== "count");
  return [backends, stages.map(([name, report]) => h("span.timing", timing(name, report)))];
}
