"use strict";
const axis = { automargin: true, ticklabelstandoff: 3, gridcolor: "#edf0f3", zeroline: false, fixedrange: true, title: { standoff: 8 } };
const template = {
  layout: {
    colorway: document.body.dataset.colours.split(" "),
    font: { family: "system-ui, sans-serif", size: 12, color: "#3e4c59" },
    margin: { l: 8, r: 8, t: 8, b: 8 },
    legend: { orientation: "h", x: 0, y: 1.02, yanchor: "bottom" },
    hoverlabel: { namelength: -1 },
    xaxis: axis,
    yaxis: axis,
  },
};
for (const plot of document.querySelectorAll(".plot")) {
  const { data, layout } = JSON.parse(plot.dataset.figure);
  Plotly.newPlot(plot, data, { template, ...layout }, { displayModeBar: false });
  // This also fits a plot that was drawn inside a folded group.
  new ResizeObserver(() => plot.offsetWidth && Plotly.Plots.resize(plot)).observe(plot);
}
