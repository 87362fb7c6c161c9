// Numbers and values as text, and JSON that keeps its digits.

export const duration = (ms) => `${ms.toFixed(ms < 10 ? 1 : 0)}\u00a0ms`;
export const figure = (number) => (Number.isInteger(number) ? String(number) : number.toPrecision(4));
export const whole = (number) => number.toLocaleString("en");
export const plural = (number, one, many = `${one}s`) => `${whole(number)} ${number === 1 ? one : many}`;
export const joined = (parts, separator = " · ") => parts.filter(Boolean).join(separator);
export const asText = (value) => (typeof value === "string" ? value : JSON.stringify(value));
export const isObject = (value) =>
  value !== null && typeof value === "object" && !Array.isArray(value) && !JSON.isRawJSON?.(value);

/** A 64-bit id would be rounded, and so shown and filtered on as another. */
export function parseJson(text) {
  return JSON.parse(text, (_, value, context) =>
    Math.abs(typeof value === "number" && value) > Number.MAX_SAFE_INTEGER && /^-?\d+$/.test(context?.source)
      ? JSON.rawJSON(context.source)
      : value);
}

/** On one line, with spaces. It is YAML too. */
export function inlineJson(value) {
  if (Array.isArray(value)) return `[${value.map(inlineJson).join(", ")}]`;
  if (!isObject(value)) return JSON.stringify(value);
  const members = Object.entries(value).map(([key, each]) => `${JSON.stringify(key)}: ${inlineJson(each)}`);
  return `{${members.join(", ")}}`;
}
