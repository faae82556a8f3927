// A series' signals against their expected bands, with its alerts and incidents.
(() => {
  "use strict";
  const card = document.getElementById("bands");
  const element = card.querySelector(".plot");
  const source = card.querySelector("script");
  const data = JSON.parse(source.textContent);
  card.hidden = !data.times.length;
  if (card.hidden) return;
  const period = data.grain === "hour" ? plot.DAY / 24 : plot.DAY;
  const clocks = data.times.map(plot.clock);
  const x = clocks.map(plot.text);
  const whole = [clocks[0] - period, clocks.at(-1) + period];
  // The address keeps the signal and the zoom, for a click on a point and for the way back.
  const asked = new URLSearchParams(location.search);
  const named = (name) => data.signals.find((one) => one.name === name);
  const ends = ["from", "to"].map((end) => plot.clock(asked.get(end) ?? ""));
  let signal = named(asked.get("signal")) ?? named(data.signal) ?? data.signals[0];
  let range = ends.every(Number.isFinite) ? within(...ends) : firstRange();

  function withView(address) {
    const url = new URL(address, location);
    const view = { signal: signal.name, from: plot.text(range[0]), to: plot.text(range[1]) };
    for (const [name, value] of Object.entries(view)) url.searchParams.set(name, value);
    return url;
  }

  function changeView() {
    page.remember(withView(location));
    draw();
  }

  function firstRange() {
    const periods = (data.grain === "hour" ? 168 : 56) / (element.clientWidth < 500 ? 2 : 1);
    const end = plot.clock(data.focus) + (periods / 5) * period;
    return within(end - periods * period, end);
  }

  function within(start, end) {
    const span = Math.min(Math.max(end - start, 4 * period), whole[1] - whole[0]);
    const first = Math.min(Math.max(start, whole[0]), whole[1] - span);
    return [first, first + span];
  }

  // Room for all that was observed. A band that is far wider, as a CPA's can be, runs off the chart.
  function valueRange() {
    const seen = (values = []) =>
      values.filter((value, at) => value !== null && clocks[at] >= range[0] && clocks[at] <= range[1]);
    const values = [signal.observed, signal.expected, signal.level, signal.threshold].flatMap((one) => seen(one));
    if (!values.length) return [0, 1];
    const [low, high] = [Math.min(...values), Math.max(...values)];
    const reach = Math.max(high - low, Math.abs(high) / 2);
    const band = [...seen(signal.low), ...seen(signal.high)];
    values.push(...band.filter((value) => value >= low - reach && value <= high + reach));
    const [least, most] = [Math.min(...values), Math.max(...values)];
    const bottom = least >= 0 && least <= 0.5 * most ? 0 : least;
    const margin = 0.06 * (most - bottom || Math.abs(most) || 1);
    return [bottom - margin, most + margin];
  }

  // One outline for each run of periods that has a band. An end without a limit runs off the chart.
  function band([bottom, top]) {
    const outline = { x: [], y: [] };
    const inView = (value) => Math.min(Math.max(value, 2 * bottom - top), 2 * top - bottom);
    let run = [];
    for (let at = 0; at <= x.length; at++) {
      if ((signal.low[at] ?? signal.high[at] ?? null) !== null) {
        run.push(at);
      } else if (run.length) {
        // It reaches a little past its ends, so that a lone period has a band too.
        const places = [run[0], ...run, run.at(-1)];
        const reach = (n) => (n === 0 ? -0.4 : n > run.length ? 0.4 : 0) * period;
        const times = places.map((i, n) => plot.text(clocks[i] + reach(n)));
        const edge = (values, open) => places.map((i) => inView(values[i] ?? open));
        outline.x.push(...times, ...times.toReversed(), null);
        outline.y.push(...edge(signal.low, -Infinity), ...edge(signal.high, Infinity).reverse(), null);
        run = [];
      }
    }
    const fill = { fill: "toself", fillcolor: plot.colour("band"), hoverinfo: "skip" };
    return plot.line("Band", outline.x, outline.y, "band", { width: 1 }, fill);
  }

  // A finding without a value, such as that of a silent mat, is a cross on the floor.
  function findings(name, found, symbol, size, limits) {
    const floor = limits[0] + 0.055 * (limits[1] - limits[0]);
    const aside = (other) => !signal.threshold && !signal.judged.includes(other) && data.signals.some((one) => one.name === other);
    const shown = found.filter(([, other]) => name === "Alert" || !aside(other));
    const symbols = shown.map(([at, other]) =>
      signal.observed[at] === null ? "x" : aside(other) ? "diamond-open" : symbol,
    );
    const places = [shown.map(([at]) => x[at]), shown.map(([at]) => signal.observed[at] ?? floor)];
    return plot.marks(name, ...places, "alert", { symbol: symbols, size }, { hoverinfo: "skip" });
  }

  function traces(limits) {
    // A line alone would show nothing of a level that lasts one period.
    const dashes = { mode: "lines+markers", marker: { symbol: "line-ew-open", size: 9, line: { width: 3.5 } } };
    const behind = signal.threshold
      ? [plot.line("Threshold", x, signal.threshold, "trend", { dash: "dash", shape: "hvh" })]
      : [
          band(limits),
          plot.line("Trend", x, signal.trend, "trend", { dash: "dash", width: 1.2 }),
          plot.line("Expected", x, signal.expected, "expected"),
          plot.line("Compared with", x, signal.level, "expected", { width: 3.5 }, dashes),
        ];
    const sparse = (range[1] - range[0]) / period < element.clientWidth / 8;
    const dots = { mode: "lines+markers", marker: { size: sparse ? 4.5 : 1.5 } };
    return [
      ...behind,
      plot.line("Observed", x, signal.observed, "ink", { width: sparse ? 1.8 : 1.1 }, dots),
      findings("Ongoing", data.ongoing, "circle-open", 8, limits),
      findings("Alert", data.alerts, "circle", 10, limits),
    ];
  }

  function shapes() {
    const tall = { yref: "paper", y0: 0, y1: 1 };
    const incidents = data.incidents.map(([first, last, own]) => ({
      ...tall, type: "rect", line: { width: 0 }, fillcolor: plot.colour("alert"), opacity: own ? 0.16 : 0.08,
      x0: plot.text(plot.clock(first) - period / 2),
      x1: plot.text(plot.clock(last) + period / 2),
    }));
    const line = { color: plot.colour("quiet"), width: 1.5, dash: "dot" };
    const shifts = (signal.shifts ?? []).map((at) => ({ ...tall, type: "line", line, x0: x[at], x1: x[at] }));
    const at = plot.text(plot.clock(data.focus));
    const focus = { ...tall, type: "line", layer: "below", line: { color: plot.colour("edge"), width: 1 }, x0: at, x1: at };
    return [...incidents, ...shifts, focus];
  }

  function draw() {
    for (const button of card.querySelectorAll("[data-signal]"))
      button.ariaPressed = button.dataset.signal === signal.name;
    for (const key of card.querySelectorAll("[data-for]"))
      key.hidden = (key.dataset.for === "score") !== (signal.name === "score");
    const limits = valueRange();
    const large = Math.max(...limits.map(Math.abs)) >= 1000;
    const formats = signal.rate
      ? { tickformat: ".2~%", hoverformat: ".2~%" }
      : { hoverformat: large ? ",.0f" : ",.3~r" };
    const xaxis = { range: range.map(plot.text), hoverformat: `%a %Y-%m-%d${data.grain === "hour" ? " %H:%M" : ""}` };
    return plot.draw(element, traces(limits), { xaxis, yaxis: { range: limits, ...formats }, shapes: shapes() });
  }

  function press({ signal: name, zoom, pan }) {
    const [start, end] = range;
    const span = end - start;
    const focus = plot.clock(data.focus);
    const pivot = focus >= start && focus <= end ? focus : start + span / 2;
    if (name) signal = named(name);
    else if (zoom === "all") range = whole;
    else if (zoom) range = within(pivot - (pivot - start) * zoom, pivot + (end - pivot) * zoom);
    else range = within(start + (pan * span) / 2, end + (pan * span) / 2);
    changeView();
  }

  function zoomed(change) {
    const ends = [change["xaxis.range[0]"], change["xaxis.range[1]"]];
    if (ends[0]) range = within(...ends.map(plot.clock));
    else if (change["xaxis.autorange"] || change["xaxis.range"]) range = firstRange();
    else return;
    changeView();
  }

  function open({ points }) {
    const time = data.times[points[0].pointIndex];
    page.open(withView(`${source.dataset.series}?${new URLSearchParams({ time })}`));
  }

  for (const button of card.querySelectorAll("button"))
    button.addEventListener("click", () => press(button.dataset));
  for (const link of document.querySelectorAll("[data-keeps-view]"))
    link.addEventListener("click", () => (link.href = withView(link.href)));
  addEventListener("themechange", draw);
  draw().then(() => {
    element.on("plotly_relayout", zoomed);
    element.on("plotly_click", open);
  });
})();
