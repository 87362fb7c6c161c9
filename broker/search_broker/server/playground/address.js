// The address is the page's only state. It holds what differs from the server's configuration.

export const address = () => new URLSearchParams(location.search);

function changed(changes) {
  const params = address();
  for (const [name, value] of Object.entries(changes)) {
    if (value === null) params.delete(name);
    else params.set(name, value);
  }
  return params;
}

export const isCurrent = (changes) => String(changed(changes)) === String(address());

/** Changes the address without searching or adding a step to the history. Null removes a name. */
export function amend(changes) {
  history.replaceState(null, "", `?${changed(changes)}`);
}

/** Adds a step to the history, if anything changes. */
export function push(changes) {
  if (!isCurrent(changes)) history.pushState(null, "", `?${changed(changes)}`);
}

/** Goes to another search, as a link would. */
export function go(changes) {
  push(changes);
  dispatchEvent(new PopStateEvent("popstate"));
}
