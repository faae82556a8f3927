// A mat's raw readings. They come from the monitor's source, so they are fetched afterwards.
(() => {
  "use strict";
  const card = document.getElementById("weights");
  const element = card.querySelector(".plot");
  const status = card.querySelector("[role=status]");
  const today = plot.clock(card.dataset.yesterday) + plot.DAY;
  let last = plot.clock(card.dataset.last);
  let data = {};

  function draw() {
    element.hidden = !data.readings;
    status.hidden = !element.hidden;
    status.textContent = data.problem ?? "Reading the source…";
    if (element.hidden) return;
    const { readings, refills, lifts } = data;
    const added = { customdata: refills.added, hovertemplate: "+%{customdata:,.0f} g" };
    const traces = [
      plot.line("Weight", readings.time, readings.weight, "ink", { shape: "hv", width: 1.3 }),
      plot.marks("Refill", refills.time, refills.weight, "good", { symbol: "triangle-up", size: 13 }, added),
      plot.marks("Lifted off", lifts.time, lifts.weight, "trend", { symbol: "triangle-down", size: 13 }),
    ];
    const xaxis = { range: [data.first, plot.text(plot.clock(data.last) + plot.DAY)], hoverformat: "%a %Y-%m-%d %H:%M" };
    const most = Math.max(...readings.weight, 1);
    plot.draw(element, traces, { xaxis, yaxis: { range: [-0.08 * most, 1.1 * most], hoverformat: ",.0f" } });
  }

  async function load() {
    const asked = last;
    const found = await fetch(`${card.dataset.source}?last=${plot.text(last).slice(0, 10)}`)
      .then((answer) => answer.json())
      .catch(() => ({ problem: "The readings could not be fetched. Reload the page." }));
    if (asked !== last) return;
    data = found;
    draw();
  }

  for (const button of card.querySelectorAll("[data-move]"))
    button.addEventListener("click", () => {
      last = Math.min(last + button.dataset.move * plot.DAY, today);
      load();
    });
  addEventListener("themechange", draw);
  load();
})();
