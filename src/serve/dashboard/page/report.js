// The view of `analyze --html`. `given.analysis` is what --json prints.

const ACTION_WORDS = { ask_operator: "Ask the operator", nothing: "Do nothing" };
const actionWords = (action) => ACTION_WORDS[action] ?? capitalised(spaced(action));

function decidedPart(record, id, start, end) {
  return {
    id, start, end,
    title: titleOf(record.kind),
    target: record.target,
    decidedBy: record.decided_by,
    confidence: record.confidence,
    decisionMs: record.decision_ms,
    decisions: [{ unix: start, ms: record.decision_ms, by: record.decided_by }],
    explanation: record.explanation,
    notes: record.notes.map((note) => `Line ${note.line}: ${note.text}`),
  };
}

function attackState({ kind, action, effect, rules }) {
  if (kind === "benign_surge") return { text: "dismissed", tone: "plain" };
  if (action === "ask_operator") return { text: "needs a person", tone: "warn" };
  if (rules.length === 0) return { text: "no action", tone: "plain" };
  if (effect.locks_out_clients) return { text: "locks clients out", tone: "bad" };
  return { text: `would ${spaced(action)}`, tone: "info" };
}

function fromAttack(record, index) {
  const { evidence, effect } = record;
  const start = unixOf(evidence.start);
  const harm = effect.normal_removed === null ? "an unknown share" : percent(effect.normal_removed);
  return {
    ...decidedPart(record, `attack-${index}`, start, start + evidence.seconds),
    state: attackState(record),
    choice: actionWords(record.action),
    remark: record.deferred && `the model deferred, leaning to ${spaced(record.leaning)}`,
    evidence: present([evidence.summary, evidence.basis && `estimated from ${spaced(evidence.basis)}`]),
    outcome: html("p", {}, record.rules.length === 0 ? "No rule would be placed."
      : `${counted(record.rules.length, "rule")} would remove ${percent(effect.attack_removed)} of the attack and ` +
        `${harm} of good traffic. An analysis places none.`),
    reliefTitle: "Attack removed",
    candidates: record.candidates.map((one) => ({
      name: actionWords(one.action),
      relief: one.effect.attack_removed,
      collateral: one.effect.normal_removed,
      remark: one.effect.locks_out_clients && "It locks real clients out.",
      rules: one.would_install,
      tag: one.action === record.action && { text: "chosen", tone: "info" },
    })),
  };
}

function fromFault(record, index) {
  return {
    ...decidedPart(record, `fault-${index}`, unixOf(record.start), unixOf(record.end)),
    target: record.port ? `${record.target} port ${record.port}` : record.target,
    state: record.expected ? { text: "expected", tone: "plain" } : { text: "fault", tone: "warn" },
    choice: record.expected ? "Keep quiet" : "Tell the operator",
    evidence: record.evidence,
    advice: record.advice,
    causes: record.causes,
  };
}

function captureFacts({ analysis, traffic }) {
  const unparsed = Object.entries(analysis.not_parsed).filter(([, count]) => count > 0);
  const first = traffic.unix[0];
  return [
    facts([
      ["Packets", whole(analysis.packets)],
      first !== undefined && ["Starts", `${dayOf(first)} ${clock(first)}`],
      first !== undefined && ["Lasts about", duration(traffic.slots * traffic.step_seconds)],
      ["Attacks", whole(analysis.incidents.length)],
      ["Faults", whole(analysis.faults.length)],
      ["Dismissed", whole(analysis.dismissed.length)],
      ...unparsed.map(([why, count]) => [`Not parsed: ${spaced(why)}`, whole(count)]),
    ]),
    analysis.counters.clock_jumps > 0 && quiet("The capture's clock jumps. The charts cut each jump to 30 s at most."),
    analysis.exports && quiet("The charts show the exports themselves, not the traffic that they describe."),
  ];
}

function showReport() {
  const MOST_UNFOLDED = 20;
  const { analysis, capture, traffic } = given;
  const incidents = [[...analysis.incidents, ...analysis.dismissed].map(fromAttack), analysis.faults.map(fromFault)]
    .flat().sort((a, b) => a.start - b.start);
  const unfold = (some) => {
    for (const { id } of some) unfolded.set(id, true);
    redrawTimeline();
  };
  document.title = `${capture} · Ganglion`;
  document.querySelector("main").hidden = false;
  show(byId("subject"), `Analysis of ${capture}`);
  show(byId("standing"), badge(counted(analysis.incidents.length, "attack"), analysis.incidents.length ? "bad" : "plain"),
    badge(counted(analysis.faults.length, "fault"), analysis.faults.length ? "warn" : "plain"));
  show(byId("banners"), analysis.warnings.map((warning) => banner("warn", capitalised(warning))));
  show(byId("side"), panel("capture", "Capture", captureFacts(given)));
  show(document.querySelector("footer"), `Ganglion ${given.version} · times are in UTC`);
  for (const chart of [
    new RateChart("packets", "Packets", [{ member: "packets", unit: "pps", tone: "traffic" }]),
    new RateChart("bits", "Bandwidth", [{ member: "bits", unit: "bit/s", tone: "traffic" }]),
    new DecisionChart("decisions", "Decision time"),
  ]) chart.draw(traffic, incidents);
  showTimeline(incidents, () => incidents.length === 0 &&
    emptyState("Nothing was found", `No attack or fault shows in ${counted(analysis.packets, "packet")}.`));
  unfold(incidents.slice(0, MOST_UNFOLDED));
  addEventListener("beforeprint", () => unfold(incidents));
}

showReport();
