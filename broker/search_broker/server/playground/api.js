// Calling the server. Paths are relative, so the page works under any prefix.

import { $ } from "./dom.js";
import { parseJson } from "./format.js";

// A header is bytes, which the server reads as UTF-8.
const bytes = (text) => String.fromCharCode(...new TextEncoder().encode(text));

function errorOf(problem, status = problem.status) {
  const message = `${problem.title ?? `HTTP ${status}`}: ${problem.detail ?? "no details"}`;
  return Object.assign(new Error(message), { status, backends: problem.backends });
}

async function send(path, headers, request) {
  const key = $("#key").value.trim();
  if (key) headers = [...headers, ["authorization", `Bearer ${key}`]];
  // `fetch` refuses a base that has a user and password in it.
  const url = new URL(path, location.origin + location.pathname);
  headers = headers.map(([name, value]) => [name, bytes(value)]);
  const response = await fetch(url, { ...request, headers }).catch(() => {
    throw new Error("The server could not be reached.");
  });
  if (response.ok) return response;
  throw errorOf(await response.json().catch(() => ({})), response.status); // A gateway answers in HTML.
}

export const fetchSetup = async (signal) => (await send("v1/setup", [], { signal })).json();

/** The final response. `onEvent` gets those before it. `EventSource` could send no key or scope. */
export async function streamSearch(body, scope, signal, onEvent) {
  const headers = [...scope, ["content-type", "application/json"], ["accept", "text/event-stream"]];
  const response = await send("v1/search", headers, { method: "POST", body, signal });
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  let [rest, last] = ["", null];
  for (;;) {
    const { done, value } = await reader.read().catch(() => ({ done: true }));
    if (done && last) return last;
    if (done) throw new Error("The connection was lost before the last backend answered.");
    const events = (rest + value).split("\n\n");
    rest = events.pop();
    for (const event of events) {
      const data = parseJson(event.slice(event.indexOf("data:") + "data:".length));
      if (event.startsWith("event: error")) throw errorOf(data);
      if (data.is_final) last = data;
      else onEvent(data);
    }
  }
}
