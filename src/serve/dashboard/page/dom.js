// Making and updating elements. A string only ever becomes a text node or an attribute's value.
// These files are joined into one script, in the order of ../sources.cpp.

const byId = (id) => document.getElementById(id);
const given = JSON.parse(byId("given").textContent);

// Lets a view say `condition && element`.
const present = (children) => children.flat(Infinity).filter(Boolean);

function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (value !== false && value != null) element.setAttribute(name, value === true ? "" : value);
  }
  element.append(...present(children));
  return element;
}

const html = (tag, attributes = {}, ...children) =>
  fill(document.createElement(tag), attributes, children);

const svg = (tag, attributes = {}, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

function copyAttributes(from, to) {
  for (const name of to.getAttributeNames()) {
    if (!from.hasAttribute(name)) to.removeAttribute(name);
  }
  for (const { name, value } of from.attributes) {
    if (to.getAttribute(name) !== value) to.setAttribute(name, value);
  }
}

// Changes only what differs, so that focus, selection and typed text outlast a refresh.
function show(parent, ...children) {
  const identity = (node) => `${node.nodeName} ${node.id ?? ""} ${node.dataset?.action ?? ""}`;
  const spare = [...parent.childNodes];
  const nodes = present(children).map((child) => {
    const fresh = typeof child === "string" ? document.createTextNode(child) : child;
    const at = spare.findIndex((old) => identity(old) === identity(fresh));
    if (at < 0) return fresh;
    const [old] = spare.splice(at, 1);
    if (old.nodeType === Node.TEXT_NODE) {
      if (old.data !== fresh.data) old.data = fresh.data;
    } else {
      copyAttributes(fresh, old);
      show(old, ...fresh.childNodes);
    }
    return old;
  });
  for (const old of spare) old.remove();
  nodes.forEach((node, at) => {
    if (parent.childNodes[at] !== node) parent.insertBefore(node, parent.childNodes[at] ?? null);
  });
}

// An element names what a click does, since show() keeps no listeners.
const actions = {};

document.addEventListener("click", (event) => {
  const element = event.target.closest("[data-action]");
  if (element) actions[element.dataset.action](element.dataset.value);
});

const button = (label, action, value, attributes = {}) =>
  html("button", { type: "button", "data-action": action, "data-value": value, ...attributes }, label);

const switcher = (label, action, choices, chosen) =>
  html("div", { class: "switcher", role: "group", "aria-label": label },
    Object.entries(choices).map(([value, name]) =>
      button(name, action, value, { "aria-pressed": String(value === chosen) })));

const badge = (text, tone = "plain") => html("span", { class: `badge ${tone}` }, text);
const quiet = (text) => html("p", { class: "quiet" }, text);
const banner = (tone, text, ...more) =>
  html("div", { class: `banner ${tone}` }, html("p", {}, text), more);

const panel = (id, title, ...children) =>
  html("section", { id }, html("div", { class: "heading" }, html("h2", {}, title)),
    html("div", { class: "card" }, children));

const facts = (rows) =>
  html("dl", {}, rows.filter(Boolean).map(([name, value]) => [html("dt", {}, name), html("dd", {}, value)]));
