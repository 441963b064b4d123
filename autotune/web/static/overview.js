// What `export` would write, with one section and total for each source of times and each grid.

function speedupCell(study) {
  const source = study.latency_source;
  if (study.trial == null) return h("span.quiet", noWinner(study));
  if (source === "measured" && study.speedup == null)
    return [h("span.quiet", "unconfirmed"), under("until the finals")];
  if (study.is_baseline)
    return [h("span.quiet", "none"), under(study.state === "finished" ? "baseline wins" : "so far")];
  if (study.speedup == null) return [h("span.quiet", NONE), under("no baseline time")];
  const digits = study.speedup_low == null ? 2 : 3;
  return [
    h("b", figure(`${fixed(study.speedup, digits)}×`, source)),
    study.speedup_low == null ? null : under(interval(study)),
  ];
}

function noWinner(study) {
  if (study.failure) return "the baseline fails";
  if (study.state === "finished") return "no config passed";
  return study.trials ? "none has passed yet" : "not started";
}

function trialsCell(study) {
  return [
    link(`${studyLink(study.id)}/trials`, whole(study.trials)),
    under(`${whole(study.counts.ok ?? 0)} passed`),
  ];
}

function regressed(study, rows = study.regressions) {
  const words = study.failure ? "✕ baseline fails" : rows.length ? "▲ regression" : null;
  return (
    words &&
    h("a.badge.alarm", { href: study.failure ? studyLink(study.id) : historyLink(study.entry) }, words)
  );
}

const whereRun = (study) =>
  [chip(study), study.ttnn_version && `ttnn ${study.ttnn_version}`].filter(Boolean).join(" · ");
const nameOf = (study) => [study.entry, settings(study.set)].filter(Boolean).join(" ");

/** A kernel's row leads to the study that its entry comes from.
 *  It shows the state of the one that ran last. */
function kernelColumns(source, studies) {
  const latest = (row) => studies.find((study) => study.id === row.latest);
  const alarms = (row) =>
    studies.filter((study) => study.series === row.series).flatMap((study) => study.alarms);
  const bestNotes = (s) =>
    [s.variant, s.variant && !s.drop_in && !s.is_baseline && s.latency_source !== "replayed" && "not drop-in"]
      .filter(Boolean)
      .join(", ");
  return [
    [
      "Kernel",
      (s) => [
        h("a.name", { href: studyLink(s.id) }, nameOf(s)),
        " ",
        !source && [badge(s.latency_source), " "],
        s.latest === s.id && stateTag(s),
        " ",
        regressed(latest(s), alarms(s)),
        under(whereRun(s)),
        s.latest !== s.id && under(link(studyLink(s.latest), "A later study"), ` is ${latest(s).state}`),
      ],
      "lead",
    ],
    ["Baseline", (s) => [time(s.baseline_us, s.latency_source), under(s.baseline_source)], "number"],
    ["Best", (s) => [time(s.latency_us, s.latency_source), under(bestNotes(s))], "number"],
    [source === "measured" ? "Speed-up, 99%" : "Speed-up", speedupCell, "number wide"],
  ];
}

function warningsOf(rows, studies) {
  const all = rows.flatMap((row) => {
    const { state, resume } = studies.find((study) => study.id === row.latest);
    const texts = [
      ...row.warnings,
      ...(resume ? [`its last study was ${state}. Resume it with: ${resume}`] : []),
    ];
    return texts.map((text) => ["warn", [h("b", nameOf(row)), ": ", advice(text)]]);
  });
  return all.length > 0 && h(".warnings", h("h3", plural(all.length, "warning")), evidenceList(all));
}

function sourceSection({ source, kernels, total, ...place }, studies) {
  const cost = (study, name) => study.calls * (study[name] ?? 0);
  const longest =
    most(kernels.map((study) => Math.max(cost(study, "baseline_us"), cost(study, "latency_us")))) || 1;
  const headline = total
    ? [
        h(".value", time(total.saving_us, source), h("span.unit", " saved per inference")),
        under(
          `${percent(total.saving_us / total.baseline_us)} of the baseline's `,
          `${micros(total.baseline_us)} µs, over ${plural(total.kernels, "kernel")}`,
        ),
        source !== "replayed" &&
          total.saving_us - total.drop_in_saving_us > 0.01 &&
          under(`Drop-ins alone save ${micros(total.drop_in_saving_us)} µs`),
      ]
    : under(
        source === "measured" ? "No saving is claimed before the finals." : "There is no saving to count.",
      );
  const remark = (s) => {
    if (s.saving_us == null || source === "replayed") return null;
    if (!s.counted) return under(s.chosen ? "overlaps; not in the total" : "has a rival; not in the total");
    return !s.exported && under("export takes another");
  };
  const takes = {
    measured: "",
    estimated: " export takes them only with --allow-unmeasured.",
    replayed: " They are not exported.",
  }[source];
  return h(
    "section.card",
    { "data-source": source, "data-grid": place.grid },
    h(
      ".heading",
      h("", h("h2", badge(source), " ", chip(place)), note(SOURCES[source].means, takes)),
      h(".total", headline),
    ),
    table(
      ".stack.kernels",
      [
        ...kernelColumns(source, studies),
        ["Calls", (s) => whole(s.calls), "number"],
        ["Saves", (s) => [time(s.saving_us || null, source), remark(s)], "number"],
        ["Trials", trialsCell, "number"],
        [
          "Per inference: baseline, best",
          (s) => [
            bar(cost(s, "baseline_us") / longest, "before"),
            bar(cost(s, "latency_us") / longest, source),
          ],
          "bars",
        ],
      ],
      [...kernels].sort((a, b) => (b.saving_us ?? -1) - (a.saving_us ?? -1)),
    ),
    warningsOf(kernels, studies),
  );
}

function noStudies(overview) {
  return card(
    "No studies yet",
    note(`${overview.database} is empty. Start a study, and it shows up here as it runs:`),
    code("python -m autotune.study fc2 --trials 30", ".wrap"),
  );
}

/** Failing baselines first, and then the regressions that no later study has answered. */
function alarmList(studies) {
  const last = (rows) => rows.reduce((a, b) => (a.updated_at > b.updated_at ? a : b));
  const decided = studies.filter((study) => study.failure || study.counts.ok);
  const failing = [...groupBy(decided, (study) => study.series).values()]
    .map(last)
    .filter((study) => study.failure);
  const slower = studies.flatMap((study) =>
    study.alarms.filter((row) => row.what !== "baseline" || !study.failure).map((row) => [study, row]),
  );
  return (
    failing.length + slower.length > 0 &&
    h(
      "ul.alarms",
      failing.map((study) =>
        h("li.loud", "✕ ", link(studyLink(study.id), nameOf(study)), `: ${failureWords(study)}`),
      ),
      slower
        .slice(0, 6)
        .map(([study, row]) =>
          h("li", "▲ ", link(historyLink(study.entry), nameOf(study)), `: ${regressionWords(row)}`),
        ),
      slower.length > 6 && h("li", link("#/history", `${slower.length - 6} more in the history`)),
    )
  );
}

async function overviewPage() {
  const overview = await load("overview"),
    { studies, sections, experiments } = overview;
  if (!studies.length) return [h("h1", "Overview"), noStudies(overview)];
  const others = studies.filter((study) => !study.newest).reverse();
  const later = [...sections.flatMap((section) => section.kernels), ...experiments].some(
    (row) => row.latest !== row.id,
  );
  const trials = studies.reduce((sum, study) => sum + study.trials, 0);
  return [
    h(
      ".title",
      h("h1", "Overview"),
      note(
        `${plural(trials, "trial")} in ${studies.length} ${studies.length === 1 ? "study" : "studies"}. `,
        "Each kernel shows what export would write to a new table.",
        sections.length > 1 && " The totals below are never added together.",
      ),
    ),
    alarmList(studies),
    sections.map((section) => sourceSection(section, studies)),
    experiments.length > 0 &&
      h(
        "section.card",
        { id: "experiments" },
        h("h2", "Experiments"),
        note(
          "--set changed their problem, so they are in no total. ",
          "A study's page has the command that exports it.",
        ),
        table(".stack", [...kernelColumns(null, studies), ["Trials", trialsCell, "number"]], experiments),
        warningsOf(experiments, studies),
      ),
    (overview.export || overview.conflicts.length > 0) &&
      card(
        "Export",
        overview.export && code(overview.export, ".wrap"),
        overview.conflicts.map((text) => note(`Without names, export refuses: ${text}`)),
      ),
    others.length > 0 &&
      card(
        later ? "Other studies" : "Earlier studies",
        table(
          ".stack",
          [
            [
              "Study",
              (s) => [
                h("a.name", { href: studyLink(s.id) }, nameOf(s)),
                " ",
                stateTag(s),
                " ",
                regressed(s),
                under(whereRun(s)),
              ],
              "lead",
            ],
            ["Started", (s) => when(s.created_at)],
            ["Times", (s) => badge(s.latency_source)],
            ["Best", (s) => time(s.latency_us, s.latency_source), "number"],
            ["Speed-up", speedupCell, "number"],
            ["Trials", trialsCell, "number"],
          ],
          others,
        ),
      ),
  ];
}
