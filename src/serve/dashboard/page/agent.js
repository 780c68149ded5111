// Calling the agent, and the page's copy of what it knows.

const PAGE_OF_EPISODES = 25;
const MOST_EPISODES = 500;
const MOST_EVENTS = 2000;
const PAGE_OF_EVENTS = 200;
const MOST_PAGES_AT_ONCE = 5;
const CALL_TIMEOUT_MS = 10000;

// It goes in a header and never in a cookie, so no other site can make the browser send it.
// A browser may forbid storage, and the token then lasts until a reload.
const token = {
  value: "",
  load() {
    try { this.value = sessionStorage.getItem("ganglion-token") ?? ""; } catch { /* See above. */ }
  },
  set(value) {
    this.value = value;
    try { sessionStorage.setItem("ganglion-token", value); } catch { /* See above. */ }
  },
};

class Refusal extends Error {
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

// Paths are relative, for a proxy that serves the agent under a prefix.
async function call(path, body, secret = token.value) {
  const response = await fetch(path, {
    method: body ? "POST" : "GET",
    headers: { ...(secret && { Authorization: `Bearer ${secret}` }), ...(body && { "Content-Type": "application/json" }) },
    body: body && JSON.stringify(body),
    cache: "no-store",
    signal: AbortSignal.timeout(CALL_TIMEOUT_MS),
  });
  if (response.ok) return response.json();
  const answer = await response.json().catch(() => ({}));
  throw new Refusal(response.status, answer.error ?? `the server answered ${response.status}`);
}

class Mirror {
  permissions = [];
  status = null;
  rules = [];
  history = null;
  episodes = new Map();
  events = [];
  wanted = PAGE_OF_EPISODES;  // How many of the newest episodes to hold.
  #stale = new Set();
  #pagedBackTo = null;        // The lowest id of the unbroken run that ends at the newest.
  #hasOldest = false;

  get hasOlder() {
    return !this.#hasOldest && this.episodes.size < this.status.memory.episodes;
  }

  // `watched` are ids whose evidence is on screen, which changes without any event.
  async refresh(span, watched) {
    ({ permissions: this.permissions } = await call("dashboard/permissions"));
    const [status, { rules }, history] = await Promise.all(
      [call("agent/status"), call("agent/rules"), call(`dashboard/history/${span}`)]);
    // Another agent may have another memory, in which the same ids mean other things.
    if (status.pid !== this.status?.pid || status.uptime_seconds < this.status.uptime_seconds) this.#forget();
    await this.#followEvents();
    for (const { episode } of status.open_episodes) {
      if (watched.has(episode) || !this.episodes.has(episode)) this.#stale.add(episode);
    }
    await this.#followEpisodes(status);
    Object.assign(this, { status, rules, history });
  }

  #forget() {
    this.events = [];
    this.#pagedBackTo = null;
  }

  // The audit trail says which episodes have changed, so that a quiet agent is asked for none.
  async #followEvents() {
    const after = this.events.at(-1)?.id;
    const { audit } = await call("agent/audit", { after, limit: PAGE_OF_EVENTS });
    if (after !== undefined && audit.length === PAGE_OF_EVENTS) {
      this.#forget();  // Too far behind to catch up.
      return this.#followEvents();
    }
    for (const event of audit) {
      if (event.episode && after !== undefined) this.#stale.add(event.episode);
    }
    this.events = [...this.events, ...audit].slice(-MOST_EVENTS);
  }

  async #fetch(page) {
    const { episodes } = await call("agent/episodes", page);
    for (const episode of episodes) {
      delete episode.cases;
      this.episodes.set(episode.episode, episode);
      this.#stale.delete(episode.episode);
    }
    return episodes;
  }

  async #followEpisodes(status) {
    if (this.#pagedBackTo === null) {
      const before = [...this.episodes.keys()];
      const newest = await this.#fetch({ limit: PAGE_OF_EPISODES });
      for (const id of before) {
        if (!newest.some(({ episode }) => episode === id)) this.episodes.delete(id);
      }
      this.#pagedBackTo = newest[0]?.episode ?? 1;
      this.#hasOldest = false;
    }
    for (let pages = 0; pages < MOST_PAGES_AT_ONCE && this.#stale.size > 0; ++pages) {
      const last = Math.max(...this.#stale);
      const near = [...this.#stale].filter((id) => id > last - PAGE_OF_EPISODES);
      const after = Math.min(...near) - 1;
      await this.#fetch({ after, limit: last - after });
      for (const id of near) this.#stale.delete(id);
    }
    while (this.episodes.size < Math.min(this.wanted, status.memory.episodes) && !this.#hasOldest) {
      const after = Math.max(0, this.#pagedBackTo - 1 - PAGE_OF_EPISODES);
      await this.#fetch({ after, limit: PAGE_OF_EPISODES });
      this.#pagedBackTo = after + 1;
      this.#hasOldest = after === 0;
    }
    const open = new Set(status.open_episodes.map(({ episode }) => episode));
    for (const id of [...this.episodes.keys()].sort((a, b) => b - a).slice(MOST_EPISODES)) {
      if (!open.has(id)) this.episodes.delete(id);
    }
  }
}
