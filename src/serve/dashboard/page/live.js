// The view of a running agent.

const REFRESH_MS = 2000;
const HIDDEN_REFRESH_MS = 15000;
const MOST_RULES_SHOWN = 50;
const SPANS = { "5m": "5 min", "1h": "1 hour", "24h": "24 hours" };
const MODES = { observe: ["Observing", "plain"], approve: ["Acts on approval", "info"], enforce: ["Enforcing", "good"] };
const MODELS = { none: ["No model", "plain"], loading: ["Model loading", "info"], ready: ["Model ready", "good"], failed: ["Model failed", "bad"] };

const view = { span: "5m", filter: "all", failure: null, heardAt: null };
const charts = {
  packets: new RateChart("packets", "Packets", [{ member: "packets", unit: "pps", tone: "traffic" }]),
  bits: new RateChart("bits", "Bandwidth", [{ member: "bits", unit: "bit/s", tone: "traffic" }]),
  exports: new RateChart("exports", "Flow exports", [{ member: "exports", unit: "datagrams/s", tone: "traffic" }]),
  drops: new RateChart("drops", "Drops", [{ member: "dropped", unit: "pps", tone: "dropped", name: "by rules" },
    { member: "lost", unit: "pps", tone: "lost", name: "lost at inputs" }]),
  decisions: new DecisionChart("decisions", "Decision time"),
};

const isLockedOut = () => view.failure?.status === 401 || view.failure?.status === 403;

function failureBanner() {
  const { failure, heardAt } = view;
  if (isLockedOut()) {
    return html("div", { class: "card empty" }, html("h2", {}, "This agent needs a token"), quiet(reasonOf(failure)),
      button("Enter a token…", "unlock", "read", { class: "primary" }));
  }
  return banner("bad", [html("b", {}, reasonOf(failure)),
    heardAt && ` This is how things stood at ${clock(heardAt)}.`, " The page keeps trying."]);
}

function statusBanners({ paused, problems, proposals }) {
  const isOutOfSight = proposals.some(({ episode }) => episode !== Math.max(...mirror.episodes.keys()));
  return [
    paused && banner("warn", "The agent is paused: it only observes.", button("Resume…", "resume")),
    problems.map((problem) => banner("bad", capitalised(problem))),
    isOutOfSight && banner("warn", `Waiting for approval: ${counted(proposals.length, "proposal")}.`,
      button("Show", "reveal", proposals[0].episode)),
  ];
}

function standing({ mode, model }) {
  return [
    view.failure ? badge("Disconnected", "bad") : [badge(...MODES[mode]), badge(...(MODELS[model] ?? [`Model ${model}`]))],
    token.value ? button("Lock", "lock") : button("Unlock actions…", "unlock", "admin"),
  ];
}

function rulesList({ status, rules }) {
  const item = (rule) => html("li", { id: `rule-${rule.id}-${rule.interface}-${rule.backend}` }, ruleLine(rule),
    html("div", { class: "under" },
      quiet(present([rule.episode ? `#${rule.episode}` : `operator's, ${duration(rule.expires_in_seconds)} left`,
        `${rule.interface} (${rule.backend}${rule.in_hardware ? ", in hardware" : ""})`,
        rule.dropped !== null && `${whole(rule.dropped)} dropped`]).join(" · ")),
      rule.episode ? button("Revoke…", "revokeEpisode", rule.episode) : button("Revoke…", "revokeRule", rule.id)));
  if (rules.length === 0) return quiet(status.mode === "observe" ? "None. An agent that observes places no rule." : "None.");
  return [html("ul", { class: "rules" }, rules.slice(0, MOST_RULES_SHOWN).map(item)),
    rules.length > MOST_RULES_SHOWN && quiet(`And ${rules.length - MOST_RULES_SHOWN} more; see “ganglion rules list”.`)];
}

function agentFacts(status) {
  const allowed = status.allow_from.length + status.allow_to.length;
  return [
    facts([
      ...[...status.ports, ...status.collectors].map((input) =>
        [input.name, `${whole(input.received)} received, ${whole(input.lost)} lost`]),
      ...(status.remotes ?? []).map(({ name, state, answered }) => [`Remote ${name}`, `${state}, ${whole(answered)} answered`]),
      status.fleet && ["Fleet", `${status.fleet.connected ? "joined" : "cut off"} as ${status.fleet.name}`],
      ["Jobs", status.jobs.join(", ")],
      ["Notes and goals", whole(status.notes)],
      ["Allowlist", allowed === 1 ? "1 prefix" : `${whole(allowed)} prefixes`],
      ["Memory", counted(status.memory.episodes, "episode")],
      ["Running for", duration(status.uptime_seconds)],
    ]),
    status.mode !== "observe" && html("div", { class: "controls" }, button("Pause…", "pause")),
  ];
}

function showIncidents(incidents) {
  const { proposals } = mirror.status;
  for (const id of unfolded.keys()) {
    if (!mirror.episodes.has(Number(id))) unfolded.delete(id);
  }
  for (const { id } of incidents) {
    const comesUp = proposals.some(({ episode }) => String(episode) === id) || id === incidents[0].id;
    if (comesUp && !unfolded.has(id)) unfolded.set(id, true);
  }
  const isFiltered = view.filter === "ongoing";
  const shown = incidents.filter(({ end }) => !isFiltered || end === null);
  show(byId("filters"), switcher("Incidents to show", "filter", { all: "All", ongoing: "Ongoing" }, view.filter));
  showTimeline(shown, () => {
    if (shown.length === 0) {
      return emptyState("All quiet", isFiltered ? "Nothing is going on now."
        : "The agent has seen no attack, congestion or fault. Each will appear here as it happens.");
    }
    if (isFiltered || !mirror.hasOlder) return null;
    return incidents.length < MOST_EPISODES ? button("Show older", "older", null, { class: "older" })
      : quiet("For older ones, see “ganglion episodes”.");
  });
}

function render() {
  const { status } = mirror;
  const isShown = status !== null && !isLockedOut();
  const waiting = isShown ? status.proposals.length : 0;
  document.title = `${view.failure ? "(offline) " : waiting ? `(${waiting}) ` : ""}Ganglion`;
  document.body.classList.toggle("stale", view.failure !== null);
  document.querySelector("main").hidden = !isShown;
  show(byId("banners"), view.failure ? failureBanner() : statusBanners(status));
  show(byId("standing"), isShown && standing(status));
  if (!isShown) return show(byId("subject"));

  const inputs = [...status.ports, ...status.collectors].map(({ name }) => name).join(", ");
  show(byId("subject"), `Watching ${inputs} · protecting ${status.protect.join(", ") || "every address"}`);
  show(byId("spans"), switcher("Time to show", "span", SPANS, view.span));
  charts.packets.figure.hidden = charts.bits.figure.hidden = status.ports.length === 0;
  charts.exports.figure.hidden = status.collectors.length === 0;
  const incidents = incidentsIn(mirror);
  for (const chart of Object.values(charts)) chart.draw(mirror.history, incidents);
  showIncidents(incidents);
  show(byId("rules").lastChild, rulesList(mirror));
  show(byId("agent").lastChild, agentFacts(status));
}

let wake = () => {};
let isRefreshDue = false;

function refreshNow() {
  isRefreshDue = true;
  wake();
}

// One refresh at a time, so that a slow agent is asked less often.
async function follow() {
  for (;;) {
    isRefreshDue = false;
    try {
      await mirror.refresh(view.span, new Set([...unfolded].filter(([, is]) => is).map(([id]) => Number(id))));
      Object.assign(view, { failure: null, heardAt: mirror.history.now });
    } catch (error) {
      view.failure = error;
    }
    try {
      render();
    } catch (error) {
      reportError(error);  // A page that froze would pass for a quiet network.
      show(byId("banners"), banner("bad", `The page cannot show what the agent sent: ${error.message}`));
    }
    if (isRefreshDue) continue;
    await new Promise((resolve) => {
      wake = resolve;
      setTimeout(resolve, document.hidden ? HIDDEN_REFRESH_MS : REFRESH_MS);
    });
  }
}

actions.span = (span) => {
  view.span = span;
  refreshNow();
};

actions.filter = (filter) => {
  view.filter = filter;
  render();
};

actions.older = () => {
  mirror.wanted = Math.min(mirror.episodes.size + PAGE_OF_EPISODES, MOST_EPISODES);
  refreshNow();
};

actions.reveal = (id) => {
  unfolded.set(id, true);
  render();
  byId(`incident-${id}`)?.querySelector("[data-action=approve]").focus();
};

show(byId("side"), panel("rules", "Rules in force"), askPanel(), panel("agent", "Agent"));
show(document.querySelector("footer"),
  `Ganglion ${given.version} · times are in ${Intl.DateTimeFormat().resolvedOptions().timeZone}`);
document.addEventListener("visibilitychange", refreshNow);
token.load();
follow();
