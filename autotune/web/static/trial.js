// One trial: its config as code, its gate figures, its log, and the command that reruns it.

function gatesCard(study, figures) {
  if (!figures.length) return card("Gate figures", empty(study.device === "replay" ? "A replay has no numerics." : "This trial gave no output to check."));
  const judged = (value, words, passes, limit) =>
    (value == null ? NONE : [h(limit == null || passes ? "span" : "b.bad", limit != null && !passes && "✕ ", words), under(limit)]);
  const error = (name) => (row) => {
    const limit = study.limits[row.output]?.[name];
    return judged(row[name], small(row[name]), row[name] <= limit, limit == null ? null : `at most ${small(limit)}`);
  };
  const exact = study.gate === "exact";
  return card(`Gate figures, on ${study.checked_on}`, table(".stack", [
    ["Output", (row) => [h("b", row.output), ` on the ${row.inputs} inputs`], "lead"],
    ["PCC", (row) => judged(row.pcc, pcc(row.pcc), row.pcc >= study.min_pcc, `at least ${study.min_pcc}`), "number"],
    ["Relative L2", error("rel_l2"), "number"],
    ["Maximum error", error("max_error"), "number"],
    ["Elements that differ", (row) => judged(row.differing, `${whole(row.differing)} of ${whole(row.elements)}`, !exact || !row.differing, exact ? "none allowed" : "only recorded"), "number"],
  ], figures));
}

async function trialPage(options, id, number) {
  const [study, more] = await Promise.all([load(`study/${id}`), load(`study/${id}/trial/${number}`)]);
  const trial = study.rows.find((row) => row.number === Number(number));
  if (!trial) throw new Missing(`The study has no trial ${number}.`);
  const source = study.latency_source, final = study.finals.find((row) => row.number === trial.number);
  const beside = (label, to) => to >= 0 && to < study.trials && h("a.button", { href: trialLink(id, to) }, label);
  const fit = trial.drop_in ? "Only the program config changes." : more.changes.length ? `Not drop-in. The model must: ${more.changes.join("; ")}.` : null;
  return [
    studyHeader(study, "Trials"),
    h("section.card",
      h(".heading",
        h("h2", `Trial ${trial.number} `, trial.number === study.best?.trial && h("span.badge", "★ best"), " ", trial.is_baseline && h("span.badge", "baseline")),
        h(".choices", beside("← Previous", trial.number - 1), beside("Next →", trial.number + 1))),
      facts([
        ["Status", [statusTag(trial.status), `: ${STATUSES[trial.status]}`]],
        ["Reason", trial.reason && h("span.lines", trial.reason)],
        ["Latency", trial.latency_us == null ? "Not timed." : [trialTime(trial, source), ` ${source}`,
          trial.spread_us ? `, with a spread of ${micros(trial.spread_us)} µs` : "", !trial.ranked && under(UNRANKED)]],
        ["In the finals", final && [VERDICTS[final.verdict], final.latency_us && [", ", time(final.latency_us, source)],
          final.speedup_low && `, ${fixed(final.speedup, 3)}× (99%: ${interval(final)})`]],
        ["In the model", trial.is_baseline || trial.status !== "ok" ? null : fit],
        ["Finished", trial.finished_at && [when(trial.finished_at), trial.card ? ` on ${trial.card}` : ""]],
      ])),
    card("Config", configList(trial, study.baseline), more.code ? code(more.code)
      : note(study.device === "replay" ? "A replayed config has no ttnn code." : "This variant declares no ttnn config: its parameters go to its own code.")),
    gatesCard(study, more.figures),
    card(study.device === "replay" ? "Replay the study again" : "Run it again", code(more.rerun, ".wrap")),
    card("Log", more.log ? [more.log_cut && note("Only the end of the log is in this file; the database has the rest."), code(more.log, ".log")] : empty("This trial left no log.")),
  ];
}
