// The look of the page's zoomable charts, in the colours of base.css.
"use strict";
const plot = {
  DAY: 86400000,

  // Plotly needs a colour's value, which only an element that uses it can give.
  colour(name) {
    const probe = document.body.appendChild(document.createElement("i"));
    probe.style.color = `var(--${name})`;
    const value = getComputedStyle(probe).color;
    probe.remove();
    return value;
  },

  // Times are the monitor's wall clock. Counting them as UTC keeps the browser's zone out.
  clock: (text) => Date.parse(`${text.slice(0, 10)}T${text.slice(11, 19) || "00:00"}Z`),
  text: (clock) => new Date(clock).toISOString().slice(0, 19),

  line: (name, x, y, colour, line = {}, rest = {}) => ({
    name, x, y, mode: "lines", line: { color: plot.colour(colour), width: 1.5, ...line }, ...rest,
  }),

  marks: (name, x, y, colour, marker = {}, rest = {}) => ({
    name, x, y, mode: "markers",
    marker: { color: plot.colour(colour), size: 10, line: { color: plot.colour("card"), width: 1.5 }, ...marker },
    ...rest,
  }),

  draw(element, traces, { xaxis, yaxis, shapes = [] }) {
    const [ink, quiet, line, card] = ["ink", "quiet", "line", "card"].map(plot.colour);
    const layout = {
      margin: { l: 8, r: 8, t: 8, b: 8 },
      font: { family: getComputedStyle(document.body).fontFamily, size: 12, color: quiet },
      paper_bgcolor: card,
      plot_bgcolor: card,
      showlegend: false,
      hovermode: "x unified",
      hoverlabel: { bgcolor: card, bordercolor: line, font: { color: ink } },
      // A finger must be able to scroll past the chart. The buttons zoom.
      dragmode: matchMedia("(pointer: coarse)").matches ? false : "zoom",
      xaxis: { type: "date", automargin: true, showgrid: false, tickangle: 0, ticklabelstandoff: 6, linecolor: line, spikecolor: quiet, spikethickness: -2, ...xaxis },
      yaxis: { automargin: true, fixedrange: true, gridcolor: line, zerolinecolor: line, nticks: 6, ticklabelstandoff: 6, ...yaxis },
      shapes,
    };
    return Plotly.react(element, traces, layout, { displayModeBar: false, responsive: true, showTips: false });
  },
};
