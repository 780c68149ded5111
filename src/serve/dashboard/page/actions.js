// What the operator can do. Each change is confirmed in a dialog that holds still, so a click
// cannot land on a proposal that arrived a moment before it.

const mirror = new Mirror();

const reasonOf = (error) =>
  error instanceof Refusal ? `${capitalised(error.message)}.` : "The agent did not answer.";

const field = (label, control) => html("label", { class: "field" }, label, control);

const option = (type, name, value, label, attributes = {}) =>
  html("label", { class: "option" }, html("input", { type, name, value, ...attributes }), html("span", {}, label));

// Resolves to whether submit(values, form) came to succeed. A failure is shown, and may be retried.
function confirmed({ title, content, verb, tone = "primary", submit }) {
  const complaint = html("p", { class: "complaint", role: "alert" });
  const cancel = html("button", { type: "button" }, "Cancel");
  const proceed = html("button", { type: "submit", class: tone }, verb);
  const form = html("form", {}, html("h2", { id: "dialog-title" }, title), content, complaint,
    html("div", { class: "controls" }, cancel, proceed));
  const dialog = html("dialog", { "aria-labelledby": "dialog-title" }, form);
  let isBusy = false;
  cancel.onclick = () => dialog.close();
  form.onsubmit = async (event) => {
    event.preventDefault();
    if (isBusy) return;
    isBusy = true;
    try {
      await submit(Object.fromEntries(new FormData(form)), form);
      dialog.close("done");
    } catch (error) {
      show(complaint, reasonOf(error));
    }
    isBusy = false;
    refreshNow();
  };
  document.body.append(dialog);
  dialog.showModal();
  return new Promise((resolve) => {
    dialog.onclose = () => {
      dialog.remove();
      resolve(dialog.returnValue === "done");
    };
  });
}

function askForToken(needed) {
  return confirmed({
    title: needed === "admin" ? "Unlock actions" : "Enter a token",
    content: [
      html("p", {}, `This needs a token with the permission “${needed}”, such as the value of `,
        html("code", {}, "GANGLION_ADMIN_TOKEN"), " when the agent was started. Only this tab keeps it."),
      !isSecureContext && banner("warn", "This connection is not encrypted, so the network can read the token."),
      field("Token", html("input", { type: "password", name: "token", required: true, autocomplete: "off" })),
    ],
    verb: "Unlock",
    async submit(values) {
      const secret = values.token.trim();
      const { permissions } = /^[!-~]+$/.test(secret) ? await call("dashboard/permissions", null, secret) : { permissions: [] };
      if (!permissions.includes(needed)) throw new Refusal(403, `the agent knows no such token with the permission “${needed}”`);
      token.set(secret);
      mirror.permissions = permissions;
    },
  });
}

async function asAdmin(dialog) {
  if (mirror.permissions.includes("admin") || await askForToken("admin")) await confirmed(dialog);
}

actions.unlock = askForToken;

actions.lock = () => {
  token.set("");
  refreshNow();
};

const proposalFor = (episode) => mirror.status.proposals.find((one) => one.episode === Number(episode));
const subjectOf = ({ kind, target }) => `${titleOf(kind)} at ${target}`;

actions.approve = (id) => {
  const proposal = proposalFor(id);
  const others = mirror.episodes.get(proposal.episode).remedies.filter(({ name }) => name !== proposal.remedy);
  const choice = ({ name, prediction, rules }, rank) => option("radio", "remedy", name,
    [html("b", {}, remedyName(name)), quiet(capitalised(prediction)), rules.map(ruleLine)], { checked: rank === 0 });
  const force = html("div", { hidden: true }, option("checkbox", "force", "yes", "Apply it even so"));
  asAdmin({
    title: `Approve proposal ${proposal.proposal}`,
    content: [html("fieldset", {}, html("legend", {}, subjectOf(proposal)),
      [{ ...proposal, name: proposal.remedy }, ...others].map(choice)), force],
    verb: "Approve",
    async submit(values) {
      try {
        await call("agent/rules/approve", { proposal: proposal.proposal, remedy: values.remedy, force: "force" in values });
      } catch (error) {
        if (error.message.includes("force it")) force.hidden = false;
        throw error;
      }
    },
  });
};

actions.reject = (id) => {
  const proposal = proposalFor(id);
  asAdmin({
    title: `Reject proposal ${proposal.proposal}`,
    content: [html("p", {}, `${subjectOf(proposal)}. The agent remembers this, and may propose another remedy.`),
      proposal.rules.map(ruleLine)],
    verb: "Reject",
    tone: "danger",
    submit: () => call("agent/rules/approve", { proposal: proposal.proposal, reject: true }),
  });
};

function revoke(rules) {
  const { episode } = rules[0];
  asAdmin({
    title: episode ? `Revoke the remedy of #${episode}` : "Revoke an operator's rule",
    content: [html("p", {}, "The traffic will flow as before.", episode && " The agent places no more rules for this incident."),
      rules.map(ruleLine)],
    verb: "Revoke",
    tone: "danger",
    submit: () => call("agent/rules/remove", { ids: [...new Set(rules.map(({ id }) => id))] }),
  });
}

actions.revokeEpisode = (id) => revoke(mirror.rules.filter(({ episode }) => episode === Number(id)));
actions.revokeRule = (id) => revoke(mirror.rules.filter((rule) => rule.id === id));

actions.feedback = (id) => {
  const episode = mirror.episodes.get(Number(id));
  const menu = (name, first, entries) => html("select", { name }, html("option", { value: "" }, first),
    entries.map(([value, label]) => html("option", { value }, label)));
  asAdmin({
    title: `Feedback on #${id}`,
    content: [
      html("fieldset", {}, html("legend", {}, subjectOf(episode)),
        option("radio", "verdict", "right", "The decision was right", { required: true }),
        option("radio", "verdict", "wrong", ["The decision was wrong", quiet("Any rules in force for it are lifted.")])),
      html("div", { class: "if-wrong" },
        field("It really was", menu("kind", "As the agent says", Object.entries(given.titles))),
        field("The better remedy", menu("remedy", "None of them", episode.remedies.map(({ name }) => [name, remedyName(name)])))),
      field("Comment", html("textarea", { name: "comment", rows: 3, maxlength: 1000 })),
    ],
    verb: "Send",
    submit: ({ verdict, kind, remedy, comment }) => call("agent/feedback",
      { episode: episode.episode, verdict, comment, ...(verdict === "wrong" && { kind, remedy }) }),
  });
};

actions.pause = () => asAdmin({
  title: "Pause the agent",
  content: html("p", {}, "It lifts all of its own rules, and only observes until it is resumed."),
  verb: "Pause",
  tone: "danger",
  submit: () => call("agent/rules/pause", {}),
});

actions.resume = () => asAdmin({
  title: "Resume",
  content: html("p", {}, "The agent returns to the mode that it was started in, and may place rules at once."),
  verb: "Resume",
  submit: () => call("agent/rules/resume", {}),
});

function askPanel() {
  const question = html("input", {
    id: "question", required: true, maxlength: 1000, autocomplete: "off",
    placeholder: "Why is 10.0.0.5 limited?", "aria-label": "A question",
  });
  const answer = html("div", { id: "answer", role: "status" },
    quiet("Name an address, a rule, an episode or a kind of event. The answer holds only recorded facts."));
  const form = html("form", { class: "ask" }, question, html("button", { type: "submit" }, "Ask"));
  form.onsubmit = async (event) => {
    event.preventDefault();
    try {
      const lines = (await call("agent/ask", { question: question.value })).answer.split("\n");
      show(answer, html("div", { class: "lines", tabindex: 0 },
        lines.map((line) => html("p", { class: line.startsWith(" ") && "detail" }, line))));
    } catch (error) {
      show(answer, html("p", { class: "complaint" }, reasonOf(error)));
    }
  };
  actions.askAbout = (id) => {
    question.value = `What happened in episode ${id}?`;
    question.focus();
    form.requestSubmit();
  };
  return panel("ask", "Ask", form, answer);
}
