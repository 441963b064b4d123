// A study's page: its progress, errors, rejections, finals and drift.

const timed = (trial) => trial.score_us > 0 && (trial.status === "ok" || trial.status === "not_identical");
const variantsOf = (study) => distinct(study.rows.map((trial) => trial.variant));

/** A trace of passed trials for each variant, and one of those that only lack the baseline's bits. */
function variantDots(study, trials, x, along) {
  const y = (trial) => trial.score_us;
  return [
    dots(
      study,
      "not identical",
      trials.filter((t) => t.status !== "ok"),
      x,
      y,
      { symbol: "x-thin-open", size: 7, color: colour("quiet") },
      along,
    ),
    ...variantsOf(study).map((name, index) =>
      dots(
        study,
        name,
        trials.filter((t) => t.status === "ok" && t.variant === name),
        x,
        y,
        marker(index, study.latency_source),
        along,
      ),
    ),
  ];
}

function progressCard(study, options) {
  const clock = options.get("by") === "clock";
  const all = study.rows.filter((trial) => timed(trial) && trial.finished_at);
  const trials = all.filter((trial) => trial.ranked);
  if (!trials.length) return card("Best so far", empty("No trial has a time yet."));
  const x = (trial) => (clock ? localTime(trial.finished_at) : trial.number);
  if (clock) trials.sort((a, b) => (a.finished_at < b.finished_at ? -1 : 1));
  const steps = [];
  for (const trial of trials)
    if (trial.status === "ok" && !(trial.score_us >= steps.at(-1)?.score_us)) steps.push(trial);
  if (steps.length) steps.push({ ...trials.at(-1), score_us: steps.at(-1).score_us });
  const line = {
    name: "best so far",
    mode: "lines",
    hoverinfo: "skip",
    x: steps.map(x),
    y: steps.map((t) => t.score_us),
    line: { shape: "hv", color: colour("text"), width: 2 },
  };
  const [yaxis, offChart] = timeAxis(study, trials, { close: true });
  const baseline = trials.find((trial) => trial.is_baseline);
  return h(
    "section.card",
    h(
      ".heading",
      h("h2", "Best so far"),
      choices(
        "by",
        [
          ["", "By trial"],
          ["clock", "By the clock"],
        ],
        clock ? "clock" : "",
      ),
    ),
    chart(
      "progress",
      "Each trial's latency, and the best so far",
      [...variantDots(study, trials, x, (t) => t.number), line],
      {
        xaxis: clock
          ? { type: "date" }
          : { type: "linear", title: { text: "trial" }, dtick: study.trials < 12 ? 1 : undefined },
        yaxis,
        zoom: clock,
        rules: baseline ? [rule("y", baseline.score_us, "baseline", yaxis.type === "log")] : [],
      },
    ),
    offChart,
    study.trials > MANY_TRIALS &&
      note(
        "In these charts, the fastest of a cluster of trials stands for the others. The table has them all.",
      ),
    study.latency_source === "measured" &&
      note("Times are corrected for the baseline's drift. The finals, not this minimum, give the speed-up."),
    all.length > trials.length &&
      note(
        `Left out: ${plural(all.length - trials.length, "trial")} whose estimate is uncalibrated. `,
        "Choose their variant under Parameters.",
      ),
  );
}

const ERRORS = { rel_l2: "Relative L2", max_error: "Maximum error", pcc: "1 − PCC" };
const LEAST_ERROR = 1e-9; // where zero is drawn on a log axis

function errorCard(study, options) {
  const trials = study.rows.filter((trial) => trial.pcc != null);
  if (!trials.length)
    return card(
      "Latency against error",
      empty(
        study.device === "replay"
          ? "A replay has no numerics."
          : "No trial has reached the accuracy gate yet.",
      ),
    );
  const name = Object.keys(ERRORS).find((key) => key === options.get("error")) ?? "rel_l2";
  // Each output has its own limit, so those of several can share an axis only as shares of their limits.
  const outputs = Object.values(study.limits),
    shared = study.shares && name !== "pcc";
  const error = (trial) =>
    name === "pcc" ? 1 - trial.pcc : shared ? study.shares[trial.number][name] : trial[name];
  const x = (trial) => Math.max(error(trial), LEAST_ERROR);
  const gates =
    name === "pcc"
      ? [[`gate: PCC ${study.min_pcc}`, Math.max(1 - study.min_pcc, LEAST_ERROR)]]
      : shared
        ? [["gate of each output", 1]]
        : outputs.map((limits) => [`gate: ${small(limits[name])}`, limits[name]]);
  const along = (trial) => Math.log(x(trial));
  const placed = (trial) => trial.ranked && trial.score_us > 0;
  const kinds = [
    ["passed", (t) => t.status === "ok", marker(0, study.latency_source)],
    [
      "not identical",
      (t) => t.status === "not_identical",
      { symbol: "x-thin-open", size: 7, color: colour("warn") },
    ],
    [
      "rejected",
      (t) => t.status !== "ok" && t.status !== "not_identical",
      { symbol: "triangle-up", size: 8, color: colour("bad") },
    ],
  ];
  const traces = kinds.flatMap(([label, is, mark]) => {
    const main = dots(
      study,
      label,
      trials.filter((t) => is(t) && placed(t)),
      x,
      (t) => t.score_us,
      mark,
      along,
    );
    const strip = dots(
      study,
      label,
      trials.filter((t) => is(t) && !placed(t)),
      x,
      (t) => ((t.number * 0.618) % 1) - 0.5,
      mark,
      along,
    );
    return [
      { ...main, legendgroup: label },
      { ...strip, legendgroup: label, yaxis: "y2", showlegend: !main.x.length },
    ];
  });
  const strip = !trials.every(placed),
    [yaxis, offChart] = timeAxis(study, trials.filter(placed));
  const logs = [...trials.map(x), ...gates.map(([, value]) => value)].map(Math.log10);
  const span = most(logs) - least(logs),
    margin = 0.1 + span / 20;
  return h(
    "section.card",
    h(".heading", h("h2", "Latency against error"), choices("error", Object.entries(ERRORS), name)),
    chart("error", "Latency against error, with the gates", traces, {
      xaxis: {
        type: "log",
        title: { text: `${ERRORS[name]}${shared ? " ÷ its output's limit" : ""}, at its worst` },
        range: [least(logs) - margin, most(logs) + margin],
        tickformat: shared ? "~g" : "~e",
        dtick: span > 2 ? Math.ceil(span / 6) : "D2",
        minorloglabels: "complete",
      },
      yaxis: { ...yaxis, domain: [0, strip ? 0.84 : 1] },
      yaxis2: {
        domain: [0.88, 1],
        range: [-1, 1],
        tickvals: [0],
        ticktext: ["no time"],
        fixedrange: true,
        zeroline: false,
        gridcolor: colour("grid"),
      },
      rules: gates.map(([text, value]) => rule("x", value, text, true)),
      zoom: name,
    }),
    note(
      "Right of the gate is rejected.",
      strip && " The top row holds trials that were not timed, or whose estimate is uncalibrated.",
    ),
    offChart,
  );
}

function rejectionsCard(study) {
  const groups = Object.entries(study.rejections);
  if (!groups.length) return card("Rejections", empty("No config was rejected."));
  const total = groups.reduce((sum, [, group]) => sum + group.count, 0);
  return card(
    `Rejections: ${whole(total)} of ${plural(study.trials, "trial")}`,
    groups.map(([status, group]) =>
      h(
        ".rejection",
        h(
          "a.row",
          { href: `${studyLink(study.id)}/trials?status=${status}` },
          statusTag(status),
          bar(group.count / total, "before"),
          h("b", whole(group.count)),
        ),
        study.reasons[status].map((kind) =>
          h(
            "p.reason",
            link(
              trialLink(study.id, kind.number),
              kind.count > 1 ? `${whole(kind.count)} like trial ${kind.number}` : `Trial ${kind.number}`,
            ),
            `: ${kind.reason ?? STATUSES[status]}`,
          ),
        ),
      ),
    ),
  );
}

const VERDICTS = {
  winner: "★ winner",
  drop_in: "☆ best drop-in",
  tied: "tied with the baseline",
  slower: "slower than the baseline",
  behind: "behind in the race",
  baseline: "baseline",
  revoked: "✕ revoked",
};

function finalsCard(study) {
  if (!study.finals.length)
    return card(
      "Finals",
      empty("Not run yet. They re-time the best few against the baseline when the search ends."),
    );
  const order = Object.keys(VERDICTS);
  const rows = [...study.finals].sort(
    (a, b) => order.indexOf(a.verdict) - order.indexOf(b.verdict) || a.latency_us - b.latency_us,
  );
  return card(
    "Finals",
    table(
      "",
      [
        ["Trial", (row) => link(trialLink(study.id, row.number), row.number)],
        [
          "Verdict",
          (row) => [
            VERDICTS[row.verdict] ?? row.verdict,
            row.soaked_calls ? under(`${whole(row.soaked_calls)} calls soaked`) : null,
          ],
        ],
        [
          "Latency",
          (row) => [time(row.latency_us, "measured"), under(plural(row.samples, "sample"))],
          "number",
        ],
        [
          "Speed-up, 99%",
          (row) => (row.speedup_low == null ? NONE : [`${fixed(row.speedup, 3)}×`, under(interval(row))]),
          "number",
        ],
      ],
      rows,
    ),
  );
}

function driftCard(study) {
  if (!study.drift.length) return card("Drift", empty("The baseline has not been timed again yet."));
  const traces = [...groupBy(study.drift, (row) => row.card)].map(([name, rows], index) => ({
    name: literal(name ?? "card"),
    mode: rows.length > 200 ? "lines" : "lines+markers",
    marker: marker(index, "measured", 6),
    line: { width: 1.5, color: seriesColour(index) },
    x: rows.map((row) => localTime(row.taken_at)),
    y: rows.map((row) => row.latency_us),
    hoverinfo: "text",
    hovertext: rows.map(
      (row) => `${micros(row.latency_us)} µs${row.clock_mhz ? ` at ${row.clock_mhz} MHz` : ""}`,
    ),
  }));
  const times = study.drift.map((row) => row.latency_us);
  const single = times.length === 1;
  return card(
    "Drift",
    !single &&
      chart("drift", "The baseline's latency through the study", traces, {
        xaxis: { type: "date" },
        yaxis: { title: { text: "the baseline, µs" }, range: [least(times) * 0.95, most(times) * 1.05] },
      }),
    single
      ? empty(`The baseline has one reading, ${micros(times[0])} µs, so no drift shows yet.`)
      : note(
          `${plural(times.length, "reading")} of the baseline, `,
          `within ${percent(most(times) / least(times) - 1)} of each other.`,
        ),
  );
}

function aboutCard(study) {
  const gates =
    `${study.gate}; PCC at least ${study.min_pcc}; ` +
    `errors within ${study.error_factor}× the first baseline's`;
  return card(
    "This study",
    facts([
      ["Space", study.space],
      ["Problem", settings(study.problem)],
      [
        "Device",
        [study.device, chip(study), study.dispatch && `dispatch ${study.dispatch}`]
          .filter(Boolean)
          .join(", "),
      ],
      ["ttnn", study.ttnn_version && `${study.ttnn_version}, build ${study.ttnn_build}`],
      ["Gates", study.device === "replay" ? null : gates],
      ["Board", study.board],
      ["Started", when(study.created_at)],
      [
        "Finals and drift",
        study.latency_source === "measured" ? null : "None: only a study on a card has them.",
      ],
      [
        "Search on with",
        study.exhausted
          ? "Nothing: every config of the space has been tried."
          : study.search_on && [
              command("search", study.search_on),
              under("This tries up to 100 more configs, if the space has any left. ", whereToRun(study)),
            ],
      ],
    ]),
  );
}

function whereToRun({ ttnn_version: version }) {
  const which = version ? `, with ttnn ${version}: another ttnn has a study of its own` : "";
  return `It runs from any folder of the study's host${which}.`;
}

function probesCard(study) {
  const whose = (row) =>
    link(
      trialLink(study.id, row.trial),
      row.trial === study.baseline?.trial ? "the baseline" : `trial ${row.trial}`,
    );
  return (
    study.probes.length > 0 &&
    card(
      "Probes",
      note("They explain where the time goes, and are never gated or ranked."),
      table(
        ".stack",
        [
          ["Probe", (row) => h("b", row.probe), "lead"],
          ["With the config of", whose],
          [
            "Latency",
            (row) =>
              row.reason ?? (row.latency_us == null ? "ran; no time" : time(row.latency_us, "measured")),
          ],
        ],
        study.probes,
      ),
    )
  );
}

/** Each output of the baseline and of the winner, on one set of inputs. A trial's page has all the sets. */
function outputsCard(study) {
  const rows = distinct([study.baseline?.trial, study.best?.trial]).flatMap((number) => {
    const trial = [study.baseline, study.best].find((item) => item && item.trial === number);
    const whose = link(trialLink(study.id, number), trial?.is_baseline ? "the baseline" : `trial ${number}`);
    return (trial?.outputs ?? [])
      .filter((row) => row.inputs === "normal")
      .map((row) => ({ ...row, whose: whose.cloneNode(true) }));
  });
  return (
    rows.length > 0 &&
    card(
      `Outputs, on ${study.checked_on}`,
      figuresTable(study, rows, (row) => [" of ", row.whose]),
    )
  );
}

async function studyPage(options, id) {
  const study = await load(`study/${id}`);
  const top = [studyHeader(study, "Study"), notices(study)];
  if (!study.trials) return [top, card(null, empty("No trial has started yet.")), aboutCard(study)];
  return [
    top,
    studyTiles(study),
    verdict(study),
    progressCard(study, options),
    parametersCard(study, options),
    h(".pair", errorCard(study, options), rejectionsCard(study)),
    outputsCard(study),
    probesCard(study),
    study.latency_source === "measured" && h(".pair", finalsCard(study), driftCard(study)),
    aboutCard(study),
  ];
}
