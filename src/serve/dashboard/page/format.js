// Numbers, times and names, for people.

const spaced = (name) => name.replaceAll("_", " ");
const capitalised = (text) => text.charAt(0).toUpperCase() + text.slice(1);
const titleOf = (kind) => given.titles[kind] ?? capitalised(spaced(kind));
const whole = (number) => Math.round(number).toLocaleString("en-US");
const counted = (number, noun) => `${whole(number)} ${noun}${number === 1 ? "" : "s"}`;
const unixOf = (text) => (text ? Date.parse(text) / 1000 : null);

// 12345 -> ["12.3", "k"].
function scaled(number) {
  const prefixes = ["", "k", "M", "G", "T", "P"];
  let value = Number(number.toPrecision(number < 10 ? 2 : 3));
  let power = 0;
  for (; value >= 1000 && power + 1 < prefixes.length; ++power) value /= 1000;
  return [String(Number(value.toPrecision(3))), prefixes[power]];
}

function rate(number, unit) {
  const [digits, prefix] = scaled(number);
  return ["bit/s", "pps"].includes(unit) ? `${digits} ${prefix}${unit}` : `${digits}${prefix} ${unit}`;
}

// Rounding never turns "some" into 0% or "nearly all" into 100%.
function percent(share) {
  if (share == null) return "unknown";
  if (share > 0 && share < 0.001) return "<0.1%";
  if (share > 0.999 && share < 1) return ">99.9%";
  return `${Number((100 * share).toFixed(1))}%`;
}

function milliseconds(ms) {
  if (ms < 1) return "<1 ms";
  return ms < 1000 ? `${Math.round(ms)} ms` : `${Number((ms / 1000).toFixed(1))} s`;
}

function duration(seconds) {
  if (seconds < 1) return milliseconds(1000 * seconds);
  if (seconds < 120) return `${Math.round(seconds)} s`;
  if (seconds < 7200) return `${Math.round(seconds / 60)} min`;
  return seconds < 172800 ? `${Math.round(seconds / 3600)} h` : `${Math.round(seconds / 86400)} days`;
}

// A capture is told in UTC, as `analyze` prints it. The live page is in the viewer's time.
const utcOffset = (unix) => (given.analysis ? 0 : -60 * new Date(1000 * unix).getTimezoneOffset());
const stamp = (unix) => new Date(Math.round(1000 * (unix + utcOffset(unix)))).toISOString();
const dayOf = (unix) => stamp(unix).slice(0, 10);

// With as many digits as tell apart times that are `step` seconds from each other.
const clock = (unix, step = 1) =>
  stamp(unix).slice(11, step >= 60 ? 16 : step >= 1 ? 19 : step >= 0.1 ? 21 : 23);

function ruleText(rule) {
  return present([
    spaced(rule.action),
    rule.pps && `to ${whole(rule.pps)} pps`,
    rule.bps && `to ${rate(rule.bps, "bit/s")}`,
    rule.dscp != null && `DSCP ${rule.dscp}`,
    rule.via && `via ${rule.via}`,
    rule.dev && `dev ${rule.dev}`,
    rule.direction === "out" && "(outgoing)",
    rule.outer && "(outer headers)",
  ]).join(" ");
}

const ruleLine = (rule) =>
  html("code", { class: "rule" }, html("b", {}, ruleText(rule)), " ", rule.filter);
