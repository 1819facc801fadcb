// Numbers, times and ids as people read them. Cycles come as text, as they outgrow a Number.

export const exact = (number) => BigInt(number).toLocaleString("en-US");

export const count = (number, noun) => `${exact(number)} ${noun}${Number(number) === 1 ? "" : "s"}`;

export const sum = (numbers) => numbers.reduce((total, it) => total + BigInt(it), 0n);

function scaled(number, base, units, digits) {
  let [value, place] = [Number(number), 0];
  for (; Math.abs(value) >= base && place < units.length - 1; place++) value /= base;
  const precision = { maximumSignificantDigits: digits, roundingPriority: "morePrecision" };
  const text = value.toLocaleString("en-US", { ...precision, maximumFractionDigits: 0 });
  return `${text} ${units[place]}`.trim();
}

export const brief = (number, digits = 3) => scaled(number, 1000, ["", "K", "M", "B", "T"], digits);

export function size(bytes, digits = 3) {
  return scaled(bytes, 1024, ["bytes", "KiB", "MiB", "GiB", "TiB"], digits);
}

const SPANS = [["year", 31_557_600], ["day", 86_400], ["hour", 3_600], ["minute", 60]];

export function span(seconds) {
  const [unit, length] = SPANS.find(([, it]) => seconds >= 2 * it) ?? [];
  if (unit) return `${brief(Math.round(seconds / length))} ${unit}s`;
  return seconds >= 1 ? `${brief(seconds)} s` : `${brief(Math.round(seconds * 10_000) / 10)} ms`;
}

/** In UTC, as the command line has them. */
export const date = (ns) => new Date(ns / 1e6).toISOString().slice(0, 19).replace("T", " ");

export const time = (ns) => date(ns).slice(11);

const KNOWN = { "aaaaa-aa": "management", "2vxsx-fae": "anonymous" };

/** What to call a principal: its name if it has one, and else the two ends of its id. */
export function label(id, names) {
  return names[id] ?? KNOWN[id] ?? (id.length > 12 ? `${id.slice(0, 5)}…${id.slice(-3)}` : id);
}
