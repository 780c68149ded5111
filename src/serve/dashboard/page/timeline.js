// The timeline. report.js and episodes.js each turn their records into incidents of one form:
//
//   id, label, title, target, start, end (null while it lasts), state {text, tone}
//   choice, decidedBy, remark, confidence, decisionMs, explanation, advice
//   decisions [{unix, ms, by}], evidence [text], notes [text], outcome [element]
//   candidates [{name, relief, collateral, remark, rules, tag}], reliefTitle, causes
//   callout, controls: elements, for what the operator can do

const unfolded = new Map();  // By id: what the operator chose, or what first came up.
let redrawTimeline = () => {};

actions.fold = (id) => {
  unfolded.set(id, !unfolded.get(id));
  redrawTimeline();
};

const part = (title, ...children) => html("section", {}, html("h4", {}, title), children);

function share(value, tone) {
  const width = 44 * Math.max(0, Math.min(value, 1));
  return html("span", { class: "share" },
    svg("svg", { viewBox: "0 0 44 6", class: tone, "aria-hidden": "true" },
      svg("rect", { class: "track", width: 44, height: 6, rx: 3 }), svg("rect", { width, height: 6, rx: 3 })),
    percent(value));
}

const table = (titles, rows) =>
  html("table", {}, html("thead", {}, html("tr", {}, titles.map((title) => html("th", { scope: "col" }, title)))),
    html("tbody", {}, rows));

function candidatesTable({ candidates, reliefTitle }) {
  const titles = ["Remedy", reliefTitle, "Good traffic lost"];
  return table(titles, candidates.map((one) => html("tr", { class: one.tag && "chosen" },
    html("td", {}, html("b", {}, capitalised(spaced(one.name))), " ", one.tag && badge(one.tag.text, one.tag.tone),
      one.rules.map(ruleLine), one.remark && html("p", { class: "remark" }, one.remark)),
    html("td", { "data-title": titles[1] }, one.rules.length > 0 ? share(one.relief, "good") : "–"),
    html("td", { "data-title": titles[2] }, one.rules.length > 0 ? percent(one.collateral) : "–"))));
}

const causesTable = (causes) =>
  table(["Cause", "Share"], causes.map((cause, rank) => html("tr", { class: rank === 0 && "chosen" },
    html("td", {}, html("b", {}, titleOf(cause.kind)),
      cause.for.length > 0 && quiet(`For: ${cause.for.join(", ")}`),
      cause.against.length > 0 && quiet(`Against: ${cause.against.join(", ")}`)),
    html("td", { "data-title": "Share" }, share(cause.share, "info")))));

function incidentBody(incident) {
  const decider = present([
    `by the ${incident.decidedBy} in ${milliseconds(incident.decisionMs)}`,
    incident.confidence != null && `confidence ${percent(incident.confidence)}`,
    incident.remark,
  ]).join(" · ");
  return html("div", { class: "body", id: `body-${incident.id}` },
    incident.callout,
    part("Decision",
      html("p", { class: "choice" }, html("b", {}, incident.choice), " ", html("span", { class: "quiet" }, decider)),
      html("p", { class: "explanation" }, incident.explanation),
      incident.notes.map((note) => html("blockquote", {}, note))),
    html("div", { class: "pair" },
      part("Evidence", html("ul", { class: "evidence" }, incident.evidence.map((line) => html("li", {}, line)))),
      incident.advice ? part("Advice", html("p", {}, incident.advice)) : part("Outcome", incident.outcome)),
    incident.candidates?.length > 0 && part("Candidates, as the twin predicts", candidatesTable(incident)),
    incident.causes?.length > 0 && part("Likely causes", causesTable(incident.causes)),
    incident.controls);
}

function incidentItem(incident) {
  const { id, start, end, state } = incident;
  const isUnfolded = unfolded.get(id) === true;
  return html("li", { id: `incident-${id}`, class: `incident card ${state.tone}` },
    html("h3", {}, button([
      html("time", {}, clock(start)),
      html("span", { class: "what" }, html("b", {}, incident.title), " ", html("span", { class: "target" }, incident.target)),
      html("span", { class: "quiet span" },
        present([incident.label, end === null ? "ongoing" : duration(end - start)]).join(" · ")),
      badge(state.text, state.tone),
    ], "fold", id, { "aria-expanded": String(isUnfolded) })),
    isUnfolded && incidentBody(incident));
}

// `after` follows the list, or stands for it if it is empty.
function showTimeline(incidents, after) {
  redrawTimeline = () => showTimeline(incidents, after);
  const startsDay = (at) => at === 0 || dayOf(incidents[at].start) !== dayOf(incidents[at - 1].start);
  show(byId("timeline"),
    incidents.length > 0 && html("ol", {}, incidents.map((incident, at) => [
      startsDay(at) && html("li", { class: "day", id: `day-${incident.id}` }, dayOf(incident.start)),
      incidentItem(incident),
    ])),
    after?.());
}

const emptyState = (title, text) =>
  html("div", { class: "card empty" }, html("h3", {}, title), quiet(text));
