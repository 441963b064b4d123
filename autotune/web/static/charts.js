// Plotly, in the page's colours. It takes a second to load, so no view waits for it.

const SYMBOLS = ["circle", "square", "diamond", "triangle-down", "pentagon", "hexagram", "bowtie", "cross"];
const MANY_TRIALS = 500;
const pendingCharts = [];
let plotlyLoaded;

const colour = (name) => getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim();
const seriesColour = (index) => colour(`series-${index % 6}`);
/** Plotly reads a subset of HTML in its labels, and %{...} in templates. */
const literal = (text) => String(text).replace(/[&<>%]/g, (sign) => `&#${sign.charCodeAt(0)};`);
const narrow = () => innerWidth < 640;

/** Filled marks are for times that a card measured; others are hollow. */
function marker(index, source, size = 7) {
  const symbol = SYMBOLS[index % SYMBOLS.length] + (source === "measured" ? "" : "-open");
  return {
    symbol,
    size,
    color: seriesColour(index),
    opacity: 0.85,
    line: { width: source === "measured" ? 0 : 1.3 },
  };
}

/** An axis for these trials' times, and a note if it stops short of those that would flatten the rest.
 *  It leaves out only outliers, or with `close` up to the slower half. */
function timeAxis(study, trials, { suffix = "", close = false } = {}) {
  const times = trials.map((trial) => trial.score_us).sort((a, b) => a - b);
  const [low, middle, high] = [1, 2, 3].map(
    (quarter) => times[Math.floor((quarter * (times.length - 1)) / 4)],
  );
  const fence = Math.max(
    close ? middle : high * (high / low) ** 2,
    2 * times[0],
    trials.find((trial) => trial.is_baseline)?.score_us ?? 0,
  );
  const far = times.length < 10 ? 0 : times.filter((value) => value > fence).length;
  const cut = far > 0 && address()[1].get("range") !== "all";
  const ends = [times[0], times.at(cut ? -1 - far : -1)],
    ratio = ends[1] / ends[0];
  const axis = {
    title: { text: `${study.latency_source} latency, µs${suffix}` },
    tickformat: ",~g",
    type: "linear",
    uirevision: `cut ${cut}`,
  };
  if (ratio > 5)
    Object.assign(axis, { type: "log", dtick: ratio > 300 ? 1 : "D2", minorloglabels: "complete" });
  if (cut) {
    const [bottom, top] = ratio > 5 ? ends.map(Math.log10) : ends,
      margin = 0.07 * (top - bottom || top);
    axis.range = [bottom - margin, top + margin];
  }
  const toggle = h(
    "button.inline",
    { onclick: () => choose({ range: cut ? "all" : "" }) },
    cut ? "Show all" : "Zoom in",
  );
  return [axis, far > 0 && note(cut && `Above the chart: ${plural(far, "slower trial")}. `, toggle)];
}

/** Of trials that would be drawn on top of each other, the fastest. SVG is slow with thousands of marks. */
function thinned(trials, x, y) {
  const cells = (values, count) => {
    const low = least(values),
      span = most(values) - low || 1;
    return values.map((value) => Math.round((count * (value - low)) / span));
  };
  const slowestFirst = [...trials].sort((a, b) => y(b) - y(a));
  const columns = cells(slowestFirst.map(x), 40),
    rows = cells(
      slowestFirst.map((t) => Math.asinh(y(t))),
      24,
    );
  return [
    ...new Map(slowestFirst.map((trial, index) => [`${columns[index]} ${rows[index]}`, trial])).values(),
  ];
}

/** Marks for trials, which lead to them. `along` is a trial's place on the x axis as a number. */
function dots(study, name, all, x, y, mark, along = x) {
  const trials = study.trials > MANY_TRIALS ? thinned(all, along, y) : all;
  const words = (t) =>
    `${literal(t.variant)}, trial ${t.number}<br>${literal(t.status)}` +
    (t.score_us ? `, ${micros(t.score_us)} µs ${study.latency_source}${t.ranked ? "" : " †"}` : "");
  return {
    name: literal(name),
    mode: "markers",
    marker: mark,
    x: trials.map(x),
    y: trials.map(y),
    hoverinfo: "text",
    hovertext: trials.map(words),
    customdata: trials.map((trial) => trialLink(study.id, trial.number)),
  };
}

/** A labelled line right across a chart, at `value` on the "x" or "y" axis. */
function rule(along, value, text, log) {
  const across = along === "x" ? "y" : "x";
  const line = { color: colour("quiet"), width: 1.3, dash: "dash" };
  const anchors =
    along === "x"
      ? { xanchor: "right", yanchor: "bottom", textangle: -90, xshift: -2, y: 0.02 }
      : { xanchor: "right", yanchor: "bottom", yshift: 2, x: 1 };
  return {
    shape: {
      type: "line",
      line,
      [`${across}ref`]: "paper",
      [`${across}0`]: 0,
      [`${across}1`]: 1,
      [`${along}0`]: value,
      [`${along}1`]: value,
    },
    annotation: {
      text: literal(text),
      showarrow: false,
      font: { size: 11, color: colour("quiet") },
      bgcolor: colour("veil"),
      [`${across}ref`]: "paper",
      [along]: log ? Math.log10(value) : value,
      ...anchors,
    },
  };
}

/** A place for the chart, which `drawCharts` fills once it is on the page.
 *  A zoom lasts while `zoom` is the same. */
function chart(name, label, traces, { rules = [], zoom = "", ...layout }) {
  const slot = h(".chart", { role: "img", "aria-label": label });
  const node = keep(`chart ${name}`, () => h("", { "data-chart": name }));
  const axis = (given) => ({
    gridcolor: colour("grid"),
    linecolor: colour("line"),
    zeroline: false,
    automargin: true,
    fixedrange: narrow(),
    ...given,
    title: { standoff: 8, font: { size: 12 }, ...given?.title },
  });
  pendingCharts.push([
    slot,
    node,
    traces.filter((trace) => trace.x.length),
    {
      paper_bgcolor: "rgba(0,0,0,0)",
      plot_bgcolor: "rgba(0,0,0,0)",
      hovermode: "closest",
      uirevision: `zoom ${zoom}`,
      font: { family: getComputedStyle(document.body).fontFamily, size: 12, color: colour("quiet") },
      hoverlabel: { bgcolor: colour("card"), bordercolor: colour("line"), font: { color: colour("text") } },
      margin: { l: 48, r: 10, t: 10, b: 40 },
      showlegend: true,
      legend: { orientation: "h", x: 0, y: 1.01, yanchor: "bottom" },
      shapes: rules.map((item) => item.shape),
      annotations: rules.map((item) => item.annotation),
      dragmode: narrow() ? false : "zoom",
      ...layout,
      xaxis: axis(layout.xaxis),
      yaxis: axis(layout.yaxis),
    },
  ]);
  return slot;
}

async function loadPlotly() {
  if (window.Plotly) return;
  await (plotlyLoaded ??= new Promise((onload, fail) => {
    const onerror = () => {
      plotlyLoaded = null;
      fail(new Error("The charts could not be loaded."));
    };
    document.head.append(h("script", { src: "plotly.js", onload, onerror }));
  }));
}

/** Draw the charts one by one, for as long as they are `wanted`. */
async function drawCharts(wanted) {
  const charts = pendingCharts.splice(0).filter(([slot]) => slot.isConnected);
  for (const [slot, node] of charts) slot.append(node);
  if (charts.length) await loadPlotly();
  for (const [slot, node, traces, layout] of charts) {
    if (!node.data) await new Promise((resume) => setTimeout(resume)); // the page can be read meanwhile
    if (!wanted()) return;
    const fresh = !node.data;
    await Plotly.react(
      node,
      traces,
      { ...layout, width: slot.clientWidth, height: slot.clientHeight },
      { displayModeBar: false },
    );
    if (fresh)
      node.on("plotly_click", ({ points }) => points[0].customdata && (location.hash = points[0].customdata));
  }
}
