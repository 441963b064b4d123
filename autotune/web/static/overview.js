// What each table holds, and the winners that none has yet, with a total for each source of times and grid.

function speedupCell(study) {
  const source = study.latency_source;
  if (study.trial == null) return h("span.quiet", noWinner(study));
  if (source === "measured" && study.speedup == null)
    return [h("span.quiet", "unconfirmed"), under("until the finals")];
  if (study.is_baseline)
    return [h("span.quiet", "none"), under(study.state === "finished" ? "baseline wins" : "so far")];
  return study.speedup == null ? [h("span.quiet", NONE), under("no baseline time")] : gainCell(study);
}

const gainCell = (row) => [
  h("b", figure(`${fixed(row.speedup, row.speedup_low == null ? 2 : 3)}×`, row.latency_source)),
  row.speedup_low == null ? null : under(interval(row)),
];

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

function regressed(study) {
  const words = study.failure ? "✕ baseline fails" : study.regressions.length ? "▲ regression" : null;
  return (
    words &&
    h("a.badge.alarm", { href: study.failure ? studyLink(study.id) : historyLink(study.entry) }, words)
  );
}

const whereRun = (study) =>
  [chip(study), study.ttnn_version && `ttnn ${study.ttnn_version}`].filter(Boolean).join(" · ");
const nameOf = (study) => [study.entry, settings(study.set)].filter(Boolean).join(" ");

const nameCell = (row, id, ...tags) => [
  id ? h("a.name", { href: studyLink(id) }, nameOf(row)) : h("span.name", nameOf(row)),
  tags.map((tag) => tag && [" ", tag]),
  under(whereRun(row)),
];

function entryCell(row) {
  if (row.is_baseline) return h("span.quiet", "the model keeps its own");
  const [tone, words] = { passed: ["good", "✓ passed"], unused: ["quiet", "never used"] }[row.in_model] ?? [
    row.in_model ? "bad" : "warn",
    row.in_model ? `✕ ${row.in_model}` : "not checked",
  ];
  const bits = { true: "keeps the bits", false: "changes the bits" }[row.bit_identical] ?? "bits unknown";
  return [h(`span.status.${tone}`, words), under(bits), row.budget && under(row.budget)];
}

/** A table's total is what its drop-ins save. That of studies includes winners that need an edit. */
function totalOf({ source, total }, ofTable) {
  if (!total)
    return under(
      source === "measured" && !ofTable ? "No saving is claimed before the finals." : "No saving.",
    );
  const [all, dropIns] = [total.saving_us, total.drop_in_saving_us];
  return [
    h(
      ".value",
      time(ofTable ? dropIns : all, source),
      h("span.unit", ofTable ? " saved in a run" : " to gain per inference"),
    ),
    source !== "replayed" &&
      all - dropIns > 0.01 &&
      under(
        ofTable ? "With edits to the model " : "Drop-ins alone save ",
        time(ofTable ? all : dropIns, source),
      ),
  ];
}

/** With `studyIds`, its rows are a table's entries, and else studies. */
function sourceSection(section, studyIds) {
  const { source, kernels } = section;
  const cost = (row, name) => row.calls * (row[name] ?? 0);
  const longest = most(kernels.flatMap((row) => [cost(row, "baseline_us"), cost(row, "latency_us")])) || 1;
  const edit = (row) => row.variant && !row.drop_in && !row.is_baseline && source !== "replayed";
  const gain = (row) => (row.speedup && !row.is_baseline ? gainCell(row) : NONE);
  const notes = kernels.flatMap((row) => (row.notes ?? []).map((text) => [row, text]));
  return h(
    ".part",
    { "data-source": source, "data-grid": section.grid },
    h(
      ".heading",
      h("", h("h3", badge(source), " ", chip(section)), note(SOURCES[source].means)),
      h(".total", totalOf(section, studyIds)),
    ),
    table(
      ".stack.kernels",
      [
        [
          "Entry",
          (s) => (studyIds ? nameCell(s, studyIds[s.study]) : nameCell(s, s.id, stateTag(s))),
          "lead",
        ],
        ["Baseline", (s) => [time(s.baseline_us, source), under(s.baseline_source)], "number"],
        ["Best", (s) => [time(s.latency_us, source), under(s.variant, edit(s) && ", not drop-in")], "number"],
        [source === "measured" ? "Speed-up, 99%" : "Speed-up", studyIds ? gain : speedupCell, "number wide"],
        ["Calls", (s) => whole(s.calls), "number"],
        [
          "Saves",
          (s) => [
            time(s.saving_us || null, source),
            s.saving_us > 0 && !s.counted && under("overlaps another"),
          ],
          "number",
        ],
        studyIds ? ["In the model", entryCell, "number"] : ["Trials", trialsCell, "number"],
        [
          "All calls: baseline, best",
          (s) => [
            bar(cost(s, "baseline_us") / longest, "before"),
            bar(cost(s, "latency_us") / longest, source),
          ],
          "bars",
        ],
      ],
      [...kernels].sort((a, b) => (b.saving_us ?? -1) - (a.saving_us ?? -1)),
    ),
    warningList(notes),
  );
}

const warningList = (items) =>
  evidenceList(items.map(([row, text]) => ["warn", [h("b", nameOf(row)), ": ", advice(text)]]));

const fileName = (path) => path.split("/").at(-1);

function tableCard(held, studyIds) {
  const failed = held.check && held.check.verdict !== "passed";
  return h(
    "section.card",
    { "data-table": fileName(held.path) },
    h("h2", `In ${fileName(held.path)}`),
    note(`${held.path}, as ${held.command} left it at ${when(held.written_at)}.`),
    evidenceList(
      [
        held.edited && ["warn", "The file has changed since. Run check to see what it holds now."],
        failed && ["bad", [link("#/model", "Its check"), ` failed: ${held.check.reason}`]],
        ...held.errors.map((text) => ["bad", advice(text)]),
      ].filter(Boolean),
    ),
    held.sections.map((section) => sourceSection(section, studyIds)),
    !held.sections.length && empty("It has no entries."),
  );
}

function noStudies(overview) {
  return card(
    "No studies yet",
    note(`${overview.database} is empty. Start a study, and it shows up here as it runs:`),
    command("first", overview.first_study),
  );
}

const byLastRun = (studies) => [...studies].sort((a, b) => compare(a.updated_at, b.updated_at));
const lastOfEachSeries = (studies) => [...new Map(byLastRun(studies).map((s) => [s.series, s])).values()];

/** Failing baselines first, and then the regressions that no later study has answered. */
function alarmList(studies) {
  const decided = studies.filter((study) => study.failure || study.counts.ok);
  const failing = lastOfEachSeries(decided).filter((study) => study.failure);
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
    { studies, tables, sections } = overview;
  if (!studies.length && !tables.length) return [h("h1", "Overview"), noStudies(overview)];
  const studyIds = Object.fromEntries(studies.map((study) => [study.study, study.id]));
  const unfinished = lastOfEachSeries(studies).filter((study) => study.resume);
  return [
    h(".title", h("h1", "Overview"), note("Each total is for one grid and one source of times.")),
    alarmList(studies),
    tables.map((held) => tableCard(held, studyIds)),
    sections.length > 0 &&
      h(
        "section.card",
        { id: "waiting" },
        h("h2", "Not in a table"),
        sections.map((section) => sourceSection(section)),
        command("export", overview.export),
      ),
    card(
      "All studies",
      warningList(unfinished.map((s) => [s, `its last study was ${s.state}. Resume it with: ${s.resume}`])),
      table(
        ".stack.studies",
        [
          ["Study", (s) => nameCell(s, s.id, stateTag(s), regressed(s)), "lead"],
          ["Last run", (s) => when(s.updated_at)],
          ["Times", (s) => badge(s.latency_source)],
          ["Best", (s) => time(s.latency_us, s.latency_source), "number"],
          ["Speed-up", speedupCell, "number"],
          ["Trials", trialsCell, "number"],
        ],
        byLastRun(studies).reverse(),
      ),
    ),
  ];
}
