// The charts. Each is given `history` (../history.h), whose steps are the x axis, and `incidents`.

const PLOT = { height: 116, left: 34, right: 2, top: 8, bottom: 23 };
const TICK_SECONDS = [0.001, 0.005, 0.02, 0.1, 0.2, 0.5, 1, 2, 5, 10, 30, 60, 120, 300, 600, 1200, 1800,
  3600, 7200, 10800, 21600, 28800, 43200, 86400];

// Places steps, and not times, evenly: a capture's clock may jump.
class TimeAxis {
  constructor(history, width) {
    this.starts = history.unix;
    this.step = history.step_seconds;
    // A young agent's history is stretched, up to five times, and not left in a corner.
    const slots = Math.max(history.unix.length, history.slots / 5, 1);
    this.slotWidth = (width - PLOT.left - PLOT.right) / slots;
    this.right = width - PLOT.right;
  }

  xOfIndex(index) {
    return this.right - (this.starts.length - index) * this.slotWidth;
  }

  xOfTime(unix) {
    const distance = (start) => Math.abs(start + this.step / 2 - unix);
    let nearest = 0;
    this.starts.forEach((start, index) => {
      if (distance(start) < distance(this.starts[nearest])) nearest = index;
    });
    const offset = (unix - this.starts[nearest]) / this.step;
    const isBeforeAll = nearest === 0 && offset < 0;
    return this.xOfIndex(nearest + (isBeforeAll ? offset : Math.max(0, Math.min(offset, 1))));
  }

  ticks() {
    const room = this.step < 0.1 ? 84 : 60;
    const every = TICK_SECONDS.find((seconds) => (seconds / this.step) * this.slotWidth >= room) ?? 86400;
    const ticks = [];
    for (let index = Math.round((PLOT.left - this.xOfIndex(0)) / this.slotWidth); index < this.starts.length; ++index) {
      const start = this.starts[index] ?? this.starts[0] + index * this.step;
      const offset = utcOffset(start);
      const unix = Math.ceil((start + offset) / every) * every - offset;
      const x = this.xOfIndex(index + (unix - start) / this.step);
      const fits = x - (ticks.at(-1)?.x ?? -room) > 0.9 * room && x > room / 2 && x < this.right - 0.4 * room;
      if (unix - start < this.step && fits) {
        ticks.push({ x, label: every < 86400 ? clock(unix, every) : dayOf(unix) });
      }
    }
    return ticks;
  }
}

const yOfShare = (share) => PLOT.top + (1 - share) * (PLOT.height - PLOT.top - PLOT.bottom);

function roundedUp(number) {
  const power = 10 ** Math.floor(Math.log10(number));
  return power * [1, 2, 3, 4, 6, 8, 10].find((digit) => digit * power >= number);
}

// The frame, the cursor and the caption. A subclass's plot() gives the marks, and the stops that
// the pointer and the arrow keys move between.
class Chart {
  #data = null;
  #stops = [];
  #cursorX = null;

  constructor(id, title) {
    this.title = title;
    this.caption = html("figcaption");
    this.canvas = html("div", {
      class: "canvas", tabindex: 0, role: "group", "aria-label": `${title}; the arrow keys read earlier values`,
    });
    this.figure = html("figure", { id, class: "card" }, this.caption, this.canvas);
    byId("charts").append(this.figure);
    new ResizeObserver(() => this.#paint()).observe(this.canvas);
    this.canvas.onpointermove = (event) => this.#point(event.clientX - this.canvas.getBoundingClientRect().x);
    this.canvas.onpointerleave = this.canvas.onblur = () => this.#point(null);
    this.canvas.onkeydown = (event) => this.#press(event);
  }

  draw(history, incidents) {
    this.#data = { history, incidents };
    this.#paint();
  }

  #point(x) {
    this.#cursorX = x;
    this.#paint();
  }

  #stopAtCursor() {
    if (this.#cursorX === null || this.#stops.length === 0) return null;
    const distance = (stop) => Math.abs(stop.x - this.#cursorX);
    return this.#stops.reduce((best, stop) => (distance(stop) < distance(best) ? stop : best));
  }

  #press(event) {
    const last = this.#stops.length - 1;
    const at = this.#cursorX === null ? last + 1 : this.#stops.indexOf(this.#stopAtCursor());
    const to = { ArrowLeft: at - 1, ArrowRight: at + 1, PageUp: at - 20, PageDown: at + 20, Home: 0, End: last }[event.key];
    if (event.key === "Escape") this.#point(null);
    if (to === undefined || last < 0) return;
    event.preventDefault();
    this.#point(this.#stops[Math.max(0, Math.min(to, last))].x);
  }

  #paint() {
    const width = this.canvas.clientWidth;
    if (!this.#data || width === 0) return;
    const { history, incidents } = this.#data;
    const axis = new TimeAxis(history, width);
    const plot = history.unix.length > 0 ? this.plot(axis, history, incidents) : { stops: [], levels: [] };
    this.#stops = plot.stops;
    const stop = this.#stopAtCursor();
    const [headline, remark] = stop?.read() ?? plot.summary ?? ["–", "no readings yet"];
    const [top, floor] = [yOfShare(1), yOfShare(0)];
    const band = ({ start, end }) => {
      const to = end === null ? axis.right : axis.xOfTime(end);
      const x = Math.min(Math.max(axis.xOfTime(start), PLOT.left), axis.right - 2);
      return to >= PLOT.left && svg("rect", { x, y: floor + 2, width: Math.max(to - x, 3), height: 4, rx: 1.5 });
    };
    show(this.caption,
      html("h3", {}, this.title), stop && html("time", {}, clock(stop.unix, Math.min(axis.step, 1))),
      html("strong", {}, headline), html("p", {}, remark));
    show(this.canvas, svg("svg", { viewBox: `0 0 ${width} ${PLOT.height}`, "aria-hidden": "true" },
      history.unix.length > 0 && [
        svg("g", { class: "bands" }, incidents.map(band)),
        axis.ticks().map(({ x, label }) => svg("text", { class: "time", x, y: PLOT.height - 4 }, label)),
      ],
      plot.levels.map((label, index) => {
        const y = yOfShare(index / (plot.levels.length - 1));
        return [svg("line", { class: "level", x1: PLOT.left, x2: axis.right, y1: y, y2: y }),
          svg("text", { class: "value", x: PLOT.left - 6, y: y + 3.5 }, label)];
      }),
      plot.marks,
      stop && svg("line", { class: "cursor", x1: stop.x, x2: stop.x, y1: top, y2: floor })));
  }
}

const key = (tone, text) => html("span", { class: `key ${tone}` }, text);

// `series` are {member, unit, tone, name}. The first gives the headline.
class RateChart extends Chart {
  constructor(id, title, series) {
    super(id, title);
    this.series = series;
  }

  plot(axis, history) {
    const [lead, ...others] = this.series;
    const values = history[lead.member];
    const ceiling = roundedUp(Math.max(10, ...this.series.flatMap(({ member }) => history[member])));
    const marks = this.series.map(({ member, tone }) => {
      const corner = (index, value) => `${axis.xOfIndex(index).toFixed(1)},${yOfShare(value / ceiling).toFixed(1)}`;
      const all = history[member];
      const line = [corner(0, all[0]), ...all.map((value, index) => corner(index + 0.5, value)),
        corner(all.length, all.at(-1))].join(" ");
      // A second series that is all zero would only hide the first.
      return (member === lead.member || all.some(Boolean)) && svg("g", { class: `series ${tone}` },
        svg("polygon", { points: `${corner(0, 0)} ${line} ${corner(all.length, 0)}` }),
        svg("polyline", { points: line }));
    });
    const peak = Math.max(...values);
    const read = (index) => [
      rate(values[index], lead.unit),
      [lead.name ? key(lead.tone, lead.name) : `peak ${rate(peak, lead.unit)}`,
        others.map((one) => key(one.tone, `${rate(history[one.member][index], one.unit)} ${one.name}`))],
    ];
    const mean = values.reduce((sum, value) => sum + value) / values.length;
    return {
      marks,
      levels: [0, ceiling / 2, ceiling].map((value) => scaled(value).join("")),
      stops: history.unix.map((unix, index) => ({ unix, x: axis.xOfIndex(index + 0.5), read: () => read(index) })),
      summary: given.analysis ? [rate(peak, lead.unit), `at its peak; mean ${rate(mean, lead.unit)}`] : read(values.length - 1),
    };
  }
}

// A dot for each of the incidents' decisions, from 1 ms to 10 s on a logarithmic scale.
class DecisionChart extends Chart {
  plot(axis, history, incidents) {
    const toneOf = (by) => (["heuristic", "reflex", "cache"].includes(by) ? "code" : "model");
    const stops = incidents.flatMap((incident) => incident.decisions.map(({ unix, ms, by }) => ({
      unix, ms, by,
      x: Math.max(axis.xOfTime(unix), given.analysis ? PLOT.left : -Infinity),
      read: () => [milliseconds(ms), key(toneOf(by), `${by}: ${incident.title}`)],
    }))).filter(({ x }) => x >= PLOT.left).sort((a, b) => a.x - b.x);
    const ofModel = stops.filter(({ by }) => toneOf(by) === "model");
    const times = (ofModel.length > 0 ? ofModel : stops).map(({ ms }) => ms).sort((a, b) => a - b);
    const median = (times[(times.length - 1) >> 1] + times[times.length >> 1]) / 2;
    return {
      stops,
      levels: ["1 ms", "0.1 s", "10 s"],
      marks: stops.map(({ x, ms, by }) => svg("circle", {
        class: `dot ${toneOf(by)}`, cx: Math.min(x, axis.right - 3), r: 3.5,
        cy: yOfShare(Math.min(Math.log10(Math.max(ms, 1)) / 4, 1)),
      })),
      summary: stops.length === 0 ? ["–", "no decision in this time"] : [milliseconds(median), [
        ofModel.length > 0 && key("model", `median of ${ofModel.length} by the model`),
        ofModel.length < stops.length && key("code", ofModel.length > 0
          ? `${stops.length - ofModel.length} without` : `median of ${stops.length}, without the model`),
      ]],
    };
  }
}
