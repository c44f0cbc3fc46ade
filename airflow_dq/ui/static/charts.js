// Draws every element that has a `data-figure`, in the page's theme. Plotly loads only where there is one.
(() => {
  const charts = [...document.querySelectorAll("[data-figure]")];
  if (!charts.length) return;

  // Plotly cannot read CSS variables or oklch(), so a canvas turns them into rgba().
  const pixel = document.createElement("canvas").getContext("2d", { willReadFrequently: true });
  const colour = (name) => {
    pixel.clearRect(0, 0, 1, 1);
    pixel.fillStyle = getComputedStyle(document.documentElement).getPropertyValue(name);
    pixel.fillRect(0, 0, 1, 1);
    const [red, green, blue, alpha] = pixel.getImageData(0, 0, 1, 1).data;
    return `rgba(${red},${green},${blue},${alpha / 255})`;
  };

  // Plotly reads tags in its labels, and the labels hold names that users wrote.
  const prepare = (value, key = "") => {
    if (key === "links" || key.endsWith("template")) return value;
    if (Array.isArray(value)) return value.map((item) => prepare(item, key));
    if (value && typeof value === "object") {
      return Object.fromEntries(Object.entries(value).map(([name, item]) => [name, prepare(item, name)]));
    }
    if (typeof value !== "string") return value;
    const variable = /color/.test(key) && value.match(/^var\((--[\w-]+)\)$/);
    if (variable) return colour(variable[1]);
    return value.replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll("\n", "<br>");
  };

  const theme = () => {
    const line = colour("--border");
    const axis = { gridcolor: line, linecolor: line, zerolinecolor: line, automargin: true };
    return {
      font: { family: getComputedStyle(document.body).fontFamily, size: 12, color: colour("--fg-muted") },
      paper_bgcolor: "rgba(0,0,0,0)",
      plot_bgcolor: "rgba(0,0,0,0)",
      colorway: ["--brand", "--info", "--alarm", "--passed", "--failed", "--muted"].map(colour),
      margin: { l: 8, r: 8, t: 8, b: 8 },
      xaxis: { ...axis, showgrid: false },
      yaxis: axis,
      legend: { orientation: "h", x: 0, y: 1, yanchor: "bottom" },
      hoverlabel: { bgcolor: colour("--bg"), bordercolor: line, font: { color: colour("--fg") }, align: "left" },
    };
  };

  const draw = (chart) => {
    const { data, layout } = prepare(JSON.parse(chart.dataset.figure));
    const config = { displayModeBar: false, responsive: true };
    return Plotly.react(chart, data, { template: { layout: theme() }, ...layout }, config);
  };

  const follow = ({ points: [point] }) => {
    const link = [point.pointNumber].flat().reduce((links, index) => links?.[index], point.data.links);
    if (link) window.location.assign(link);
  };

  const script = document.createElement("script");
  script.src = document.currentScript.dataset.plotly;
  script.addEventListener("load", () => {
    for (const chart of charts) draw(chart).then(() => chart.on("plotly_click", follow));
    document.addEventListener("dq:theme", () => charts.forEach(draw));
  });
  document.head.append(script);
})();
