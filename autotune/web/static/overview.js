// What won: each kernel's study that ran last, with one section for each source of times.

function speedupCell(study) {
  const source = study.latency_source;
  if (study.trial == null) return h("span.quiet", study.active ? "none has passed yet" : "no config passed");
  if (source === "measured" && !study.finals_at) return [h("span.quiet", "unconfirmed"), under("until the finals")];
  if (study.is_baseline) return [h("span.quiet", "none"), under(study.active ? "so far" : "baseline wins")];
  if (study.speedup == null) return [h("span.quiet", NONE), under("no baseline time")];
  const digits = study.speedup_low == null ? 2 : 3;
  return [h("b", figure(`${fixed(study.speedup, digits)}×`, source)), study.speedup_low == null ? null : under(interval(study))];
}

function trialsCell(study) {
  return [link(`${studyLink(study.id)}/trials`, whole(study.trials)), under(`${whole(study.counts.ok ?? 0)} passed`)];
}

const regressed = (study) => (study.regressions.length ? h("a.badge.alarm", { href: historyLink(study.entry) }, "▲ regression") : null);
const whereRun = (study) => [chip(study), study.ttnn_version && `ttnn ${study.ttnn_version}`].filter(Boolean).join(" · ");

function sourceSection(source, studies, total) {
  const cost = (study, name) => study.calls * (study[name] ?? 0);
  const longest = most(studies.map((study) => Math.max(cost(study, "baseline_us"), cost(study, "latency_us")))) || 1;
  const bestNotes = (s) => [s.variant, !s.drop_in && !s.is_baseline && source !== "replayed" && "not drop-in"].filter(Boolean).join(", ");
  const left = studies.length - (total?.kernels ?? 0);
  const headline = total
    ? [h(".value", time(total.saving_us, source), h("span.unit", " saved per inference")),
      under(`${percent(total.saving_us / total.baseline_us)} of the baseline's ${micros(total.baseline_us)} µs, over ${plural(total.kernels, "kernel")}`,
        left ? `; ${whole(left)} with no speed-up to count` : "")]
    : under(source === "measured" ? "No saving is claimed before the finals." : "There is no baseline time to save against.");
  return h("section.card", { "data-source": source },
    h(".heading", h("", h("h2", badge(source)), note(SOURCES[source].means)), h(".total", headline)),
    table(".stack.kernels", [
      ["Kernel", (s) => [h("a.name", { href: studyLink(s.id) }, s.entry), " ", running(s), " ", regressed(s), under(whereRun(s))], "lead"],
      ["Baseline", (s) => [time(s.baseline_us, source), under(s.baseline_source)], "number"],
      ["Best", (s) => [time(s.latency_us, source), under(bestNotes(s))], "number"],
      [source === "measured" ? "Speed-up, 99%" : "Speed-up", speedupCell, "number wide"],
      ["Calls", (s) => whole(s.calls), "number"],
      ["Saves", (s) => time(s.saving_us || null, source), "number"],
      ["Trials", trialsCell, "number"],
      ["Per inference: baseline, best", (s) => [bar(cost(s, "baseline_us") / longest, "before"), bar(cost(s, "latency_us") / longest, source)], "bars"],
    ], [...studies].sort((a, b) => (b.saving_us ?? -1) - (a.saving_us ?? -1))));
}

function noStudies(overview) {
  return card("No studies yet", note(`${overview.database} is empty. Start a study, and it shows up here as it runs:`),
    code("python -m autotune.study fc2 --trials 30"));
}

async function overviewPage() {
  const overview = await load("overview");
  if (!overview.studies.length) return [h("h1", "Overview"), noStudies(overview)];
  const newest = overview.studies.filter((study) => study.newest);
  const older = overview.studies.filter((study) => !study.newest).reverse();
  const sources = groupBy(newest, (study) => study.latency_source);
  const latest = [...new Map(overview.studies.map((study) => [study.series, study])).values()];
  const alarms = latest.flatMap((study) => study.regressions.map((row) => [study, row]));
  const trials = overview.studies.reduce((sum, study) => sum + study.trials, 0);
  const count = overview.studies.length;
  return [
    h(".title", h("h1", "Overview"), note(`${plural(trials, "trial")} in ${count} ${count === 1 ? "study" : "studies"}. `,
      "Each kernel counts once, by its study that ran last.", sources.size > 1 && " The totals below are never added together.")),
    alarms.length > 0 && h("ul.alarms",
      alarms.slice(0, 4).map(([study, row]) => h("li", "▲ ", link(historyLink(study.entry), study.entry), `: ${regressionWords(row)}`)),
      alarms.length > 4 && h("li", link("#/history", `${alarms.length - 4} more in the history`))),
    Object.keys(SOURCES).filter((source) => sources.has(source))
      .map((source) => sourceSection(source, sources.get(source), overview.totals[source])),
    older.length > 0 && card("Earlier studies", table(".stack", [
      ["Study", (s) => [h("a.name", { href: studyLink(s.id) }, s.entry), " ", running(s), " ", regressed(s), under(whereRun(s))], "lead"],
      ["Started", (s) => when(s.created_at)],
      ["Times", (s) => badge(s.latency_source)],
      ["Best", (s) => time(s.latency_us, s.latency_source), "number"],
      ["Speed-up", speedupCell, "number"],
      ["Trials", trialsCell, "number"],
    ], older)),
  ];
}
