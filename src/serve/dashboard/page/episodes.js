// The agent's episodes, as the timeline's incidents.

const OUTCOMES = {
  proposed: { text: "not approved", tone: "plain" },
  in_force: { text: "in force", tone: "good" },
  would_apply: { text: "would apply", tone: "info" },
  rolled_back: { text: "rolled back", tone: "bad" },
  refused: { text: "refused", tone: "bad" },
};
const WAITING = { text: "needs approval", tone: "warn" };
const stateOf = (outcome) => OUTCOMES[outcome] ?? { text: spaced(outcome), tone: "plain" };

const remedyName = (name) => capitalised(spaced(name));

function attemptItem(attempt) {
  const { text, tone } = stateOf(attempt.outcome);
  const start = unixOf(attempt.started);
  const lasted = attempt.ended && attempt.outcome !== "rejected" && `for ${duration(unixOf(attempt.ended) - start)}`;
  return html("li", {},
    html("p", {}, html("b", {}, remedyName(attempt.remedy)), " ", badge(text, tone), " ",
      html("span", { class: "quiet" }, present([`at ${clock(start)}`, lasted]).join(" "))),
    attempt.relief != null && !attempt.observation.includes("%") &&
      html("p", {}, `Relief: ${percent(attempt.relief)} measured, ${percent(attempt.predicted_relief)} predicted.`),
    attempt.observation && html("p", {}, `${capitalised(attempt.observation)}.`));
}

function feedbackItem({ verdict, kind, remedy, comment }) {
  const words = present([`The operator called the decision ${verdict}`, kind && `it was: ${titleOf(kind)}`,
    remedy && `better: ${spaced(remedy)}`]);
  return html("li", { class: "feedback" }, html("p", {}, `${words.join("; ")}.`), comment && html("blockquote", {}, comment));
}

function outcomeList(episode, events) {
  const idle = episode.outcome === "would_apply" ? "The agent only observes, so it placed no rule."
    : `No rule ${episode.ended ? "was" : "has been"} placed.`;
  const ending = events.findLast(({ event }) => event === "ended");
  return html("ul", { class: "outcome" },
    episode.attempts.length > 0 ? episode.attempts.map(attemptItem) : html("li", {}, idle),
    events.filter(({ event }) => event === "refused").slice(-3).map(({ message }) => html("li", {}, `Refused ${message}`)),
    episode.feedback.map(feedbackItem),
    episode.ended && html("li", { class: "quiet" },
      `Ended at ${clock(unixOf(episode.ended))}${ending ? `: ${ending.reason}` : ""}.`));
}

function proposalCallout(proposal, events) {
  const reason = events.findLast((event) => event.proposal === proposal.proposal)?.reason;
  return html("div", { class: "banner warn" },
    html("p", {}, html("b", {}, `Proposal ${proposal.proposal}: ${spaced(proposal.remedy)}.`), " ",
      reason && `${capitalised(reason)}.`),
    button("Approve…", "approve", proposal.episode, { class: "primary" }),
    button("Reject…", "reject", proposal.episode));
}

function candidatesOf(episode, proposal, events) {
  const tagOf = (name, rank) => {
    if (name === proposal?.remedy) return { text: "proposed", tone: "warn" };
    const attempt = episode.attempts.findLast(({ remedy }) => remedy === name);
    if (attempt) return stateOf(attempt.outcome);
    const noted = events.findLast(({ event }) => event === "would_apply");
    if (noted) return noted.remedy === name && OUTCOMES.would_apply;
    return rank === 0 && episode.stance === "act" && { text: "first choice", tone: "info" };
  };
  return episode.remedies.map((remedy, rank) => ({
    name: remedy.name,
    relief: remedy.predicted_relief,
    collateral: remedy.collateral,
    // For an attack, the first sentence only repeats the two figures.
    remark: capitalised(remedy.prediction.split(". ").slice(episode.job === "defence" ? 1 : 0).join(". ")),
    rules: remedy.rules,
    tag: tagOf(remedy.name, rank),
  }));
}

function fromEpisode(episode, events, mirror) {
  const id = episode.episode;
  const start = unixOf(episode.started);
  const proposal = mirror.status.proposals.find((one) => one.episode === id);
  const decisions = events.filter(({ event }) => event === "decided")
    .map((event) => ({ unix: event.unix, ms: event.decision_ms, by: event.decided_by }));
  const sharedBy = events.find((event) => event.recognised_from)?.recognised_from;
  const choices = { act: remedyName(episode.remedies[0]?.name ?? "act"), ask: "Ask the operator", tell: "Only report it" };
  return {
    id: String(id),
    label: `#${id}`,
    title: titleOf(episode.kind),
    target: episode.target,
    start,
    end: unixOf(episode.ended),
    state: proposal ? WAITING : stateOf(episode.outcome),
    choice: choices[episode.stance],
    decidedBy: episode.decided_by,
    remark: present([episode.without_model, episode.decided_where !== "local" && `answered at ${episode.decided_where}`,
      sharedBy && `recognised from ${sharedBy}`]).join(" · "),
    confidence: episode.confidence,
    decisionMs: episode.decision_ms,
    decisions: decisions.length > 0 ? decisions : [{ unix: start, ms: episode.decision_ms, by: episode.decided_by }],
    explanation: episode.explanation,
    evidence: episode.evidence,
    notes: episode.notes,
    get outcome() { return outcomeList(episode, events); },
    reliefTitle: episode.job === "defence" ? "Attack removed" : "Relief",
    candidates: candidatesOf(episode, proposal, events),
    get callout() { return proposal && proposalCallout(proposal, events); },
    get controls() {
      return html("div", { class: "controls" },
        mirror.rules.some((rule) => rule.episode === id) && button("Revoke…", "revokeEpisode", id, { class: "danger" }),
        button("Give feedback…", "feedback", id),
        button("Ask about it", "askAbout", id));
    },
  };
}

// Newest first.
function incidentsIn(mirror) {
  const events = new Map([...mirror.episodes.keys()].map((id) => [id, []]));
  for (const event of mirror.events) events.get(event.episode)?.push(event);
  return [...mirror.episodes.values()].sort((a, b) => b.episode - a.episode)
    .map((episode) => fromEpisode(episode, events.get(episode.episode), mirror));
}
