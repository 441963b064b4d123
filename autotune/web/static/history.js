// One entry across ttnn versions, grids and dates.

function regressionWords(row) {
  const versions =
    row.before_ttnn !== row.after_ttnn
      ? ` from ttnn ${row.before_ttnn ?? "none"} to ${row.after_ttnn ?? "none"}`
      : "";
  if (row.after_us == null) return `the ${row.what} is ${row.note}${versions && `, going${versions}`}.`;
  return (
    `the ${row.what} got ${fixed(row.slower_pct, 1)}% slower${versions}: ` +
    `${micros(row.before_us)} to ${micros(row.after_us)} µs ` +
    `${row.latency_source}, where noise is ${fixed(row.noise_pct, 1)}% (${row.note}).`
  );
}

function failureWords(study) {
  const version = study.ttnn_version ? ` on ttnn ${study.ttnn_version}` : "";
  return `the baseline, which is the model's own call, fails${version} (${study.failure}).`;
}

/** Names each series by its chip and by whatever sets it apart from the others. */
function seriesNames(studies) {
  const fields = distinct(studies.flatMap((study) => Object.keys(study.problem))).filter(
    (name) => distinct(studies.map((study) => JSON.stringify(study.problem[name]))).length > 1,
  );
  const spaces = distinct(studies.map((study) => study.space)).length > 1;
  const boards = distinct(studies.map((study) => study.board).filter(Boolean)).length > 1;
  return (study) =>
    [
      spaces && study.space,
      chip(study),
      boards && study.board,
      ...fields.map((name) => `${name}=${spell(study.problem[name])}`),
    ]
      .filter(Boolean)
      .join(" ") || study.space;
}

function historyChart(source, studies, seriesName) {
  const points = (rows, field) => ({
    x: rows.map((study) => studies.indexOf(study)),
    y: rows.map((study) => study[field]),
    customdata: rows.map((study) => studyLink(study.id)),
    hoverinfo: "text",
    hovertext: rows.map(
      (s) =>
        `${literal(whereRun(s))}<br>${when(s.created_at)}<br>` +
        `${s[field] ? micros(s[field]) : NONE} µs ${source}`,
    ),
  });
  const traces = [...groupBy(studies, (study) => `${study.series} ${seriesName(study)}`).values()].flatMap(
    (rows, index) => [
      {
        ...points(
          rows.filter((s) => !s.partial && s.latency_us),
          "latency_us",
        ),
        name: `best, ${literal(seriesName(rows[0]))}`,
        mode: "lines+markers",
        marker: marker(index, source, 9),
        line: { color: seriesColour(index) },
      },
      {
        ...points(
          rows.filter((s) => s.baseline_us),
          "baseline_us",
        ),
        name: "its baseline",
        mode: "lines+markers",
        line: { color: seriesColour(index), dash: "dot", width: 1.3 },
        marker: { symbol: "line-ew-open", size: 14, color: seriesColour(index), line: { width: 2 } },
      },
    ],
  );
  const flagged = studies.flatMap((study) =>
    study.regressions.map((row) => [study, row.after_us ?? row.before_us]),
  );
  const alarms = {
    ...points(
      flagged.map(([study]) => study),
      "latency_us",
    ),
    y: flagged.map(([, y]) => y),
    name: "regression",
    mode: "markers",
    marker: { symbol: "triangle-up-open", size: 22, color: colour("bad"), line: { width: 2 } },
  };
  const step = Math.ceil(studies.length / (narrow() ? 3 : 9));
  const ticks = [...studies.keys()].filter((index) => index % step === 0);
  const label = (s) =>
    [s.ttnn_version && literal(`ttnn ${s.ttnn_version}`), when(s.created_at).slice(0, 10)]
      .filter(Boolean)
      .join("<br>");
  return chart(`history ${source}`, `The ${source} best and baseline of each study`, [...traces, alarms], {
    xaxis: {
      tickvals: ticks,
      ticktext: ticks.map((index) => label(studies[index])),
      range: [-0.5, studies.length - 0.5],
      showgrid: false,
    },
    yaxis: { title: { text: `${source} latency, µs` }, rangemode: "tozero" },
    zoom: studies[0].id,
  });
}

function historyCard(source, studies) {
  const seriesName = seriesNames(studies);
  const change = (s) =>
    s.change == null ? NONE : figure(`${s.change < 0 ? "−" : "+"}${percent(Math.abs(s.change))}`, source);
  const alarms = studies.flatMap((study) => study.regressions.map((row) => [study, row])).reverse();
  return card(
    badge(source),
    alarms.length > 0 &&
      h(
        "ul.alarms",
        alarms.map(([study, row]) =>
          h(
            "li",
            "▲ ",
            link(studyLink(study.id), when(study.created_at)),
            `: ${row.what === "baseline" && study.failure ? failureWords(study) : regressionWords(row)}`,
          ),
        ),
      ),
    studies.length > 1
      ? historyChart(source, studies, seriesName)
      : empty("One study so far. Tune it again after a ttnn upgrade, and the two are compared here."),
    table(
      ".stack",
      [
        [
          "Started",
          (s) => [
            link(studyLink(s.id), when(s.created_at)),
            " ",
            stateTag(s),
            " ",
            regressed(s),
            under(seriesName(s)),
          ],
          "lead",
        ],
        ["ttnn", (s) => [s.ttnn_version ?? NONE, under(s.ttnn_build?.slice(0, 12))]],
        ["Baseline", (s) => time(s.baseline_us, source), "number"],
        [
          "Best",
          (s) => [time(s.latency_us, source), s.partial && s.latency_us && under("of a partial search")],
          "number",
        ],
        ["Change in the last winner", change, "number"],
        ["Speed-up", speedupCell, "number"],
        ["Trials", trialsCell, "number"],
      ],
      [...studies].reverse(),
    ),
  );
}

async function historyPage(options) {
  const overview = await load("overview");
  if (!overview.studies.length) return [h("h1", "History"), noStudies(overview)];
  const kernels = groupBy(overview.studies, (study) => study.entry);
  const alarming = (name) => kernels.get(name).some((study) => study.regressions.length);
  const names = [...kernels.keys()].sort(compare);
  const kernel = options.get("kernel") || (names.find(alarming) ?? names[0]);
  if (!kernels.has(kernel)) throw new Missing(`There is no entry “${kernel}”. ${suggestion(kernel, names)}`);
  const sources = groupBy(kernels.get(kernel), (study) => study.latency_source);
  return [
    h(
      ".title",
      h("h1", `History of ${kernel}`),
      note(
        "Only the same config is compared, between studies of the same space, problem, arch, grid ",
        "and source of times. ▲ marks a slowdown beyond noise.",
      ),
    ),
    choices(
      "kernel",
      names.map((name) => [name, alarming(name) ? `${name} ▲` : name]),
      kernel,
    ),
    Object.keys(SOURCES)
      .filter((source) => sources.has(source))
      .map((source) => historyCard(source, sources.get(source))),
  ];
}
