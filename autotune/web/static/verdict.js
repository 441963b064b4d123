// The top of a study's page: what won, and whether to believe it.

function studyHeader(study, tab) {
  const tabs = [["Study", studyLink(study.id)], ["Trials", `${studyLink(study.id)}/trials`], ["History", historyLink(study.entry)]];
  return h(".title",
    h("h1", study.entry, " ", badge(study.latency_source), " ", running(study)),
    note([whereRun(study), `updated ${when(study.updated_at)}`, study.study].filter(Boolean).join(" · ")),
    h("nav.tabs", { "aria-label": "This study" }, tabs.map(([name, href]) =>
      h("a", { href, "aria-current": name === tab ? "page" : null }, name, name === "Trials" && ` (${whole(study.trials)})`))));
}

function studyTiles(study) {
  const { best, baseline, latency_source: source } = study;
  const [speedup, remark] = [speedupCell({ ...study, ...best, finals_at: study.finals_run })].flat();
  const saving = best?.speedup ? study.calls * (best.baseline_us - best.latency_us) : null;
  const roofline = study.roofline_us && best?.latency_us;
  return h(".tiles",
    tile("Baseline", time(best?.baseline_us ?? baseline?.latency_us, source), study.baseline_source ?? "this study has none"),
    tile(source === "measured" && !study.finals_run ? "Best so far" : "Best", time(best?.latency_us, source),
      roofline ? `${fixed(best.latency_us / study.roofline_us, 1)}× the roofline (${study.bound})` : null),
    tile("Speed-up", speedup, remark && `${best.speedup_low == null || best.is_baseline ? "" : "99%: "}${remark.textContent}`),
    tile("Saves per inference", time(saving || null, source), plural(study.calls, "call")));
}

/** [tone, words] for each reason to trust the winner or not. */
function evidence(study) {
  const { best, latency_source: source } = study;
  const found = [[source === "measured" ? "good" : "warn", study.caveat]];
  if (source === "measured" && !study.finals_run) {
    found.push(["warn", "The finals have not run, and the search's own minimum flatters. "
      + (study.active ? "They come when the search ends." : "Run the same study command again to finish it.")]);
  } else if (source === "measured") {
    found.push(["good", best.is_baseline ? "In the finals, nothing beat the baseline." : `It beat the baseline in the finals, on fresh samples: ${interval(best)}× at 99%.`]);
  }
  if (best.pcc != null) {
    found.push(["good", `Accurate on ${study.checked_on}: PCC ${pcc(best.pcc)}, relative L2 ${small(best.rel_l2)}.`]);
    if (!best.is_baseline) found.push(best.bit_identical ? ["good", "Bit-identical to the baseline."] : ["warn", "Not bit-identical to the baseline: the model's output will change."]);
  }
  if (best.soaked_calls) found.push(["good", `${whole(best.soaked_calls)} traced calls were checked in the soak.`]);
  if (source !== "replayed" && !best.is_baseline) {
    found.push(best.drop_in ? ["good", "Drop-in: only the program config changes."] : ["warn", `Not drop-in. The model must: ${best.changes.join("; ")}.`]);
  }
  if (study.baseline_source === "inferred") found.push(["warn", "The baseline is inferred, not read from the model."]);
  if (study.inferred.length) found.push(["warn", `Inferred, not read from the model: ${study.inferred.join(", ")}.`]);
  return [...found, ...study.warnings.map((text) => ["warn", text])];
}

function alternatives(study) {
  const { best, best_drop_in: dropIn, best_not_identical: inexact, latency_source: source } = study;
  const to = (trial) => link(trialLink(study.id, trial.trial), `trial ${trial.trial}`);
  return [
    dropIn && dropIn.trial !== best.trial && note("The best drop-in is ", to(dropIn), dropIn.is_baseline && ", the baseline", ", at ", time(dropIn.latency_us, source), "."),
    inexact?.times_faster_than_best >= 1.005 && inexact.latency_us < best.latency_us && note("Giving up bit-identity would allow ", to(inexact), ", at ",
      time(inexact.latency_us, source), source === "measured" ? ", timed once." : "."),
  ];
}

/** A config's parameters. Those that differ from the baseline's show what they were. */
function configList(trial, baseline) {
  const before = new Map(Object.entries(baseline?.variant === trial.variant ? baseline.config : {}));
  return h(".config", [["variant", trial.variant], ...Object.entries(trial.config)].map(([name, value]) => {
    const was = name === "variant" ? baseline?.variant ?? value : before.has(name) ? before.get(name) : value;
    return h(was === value ? "span" : "span.changed", `${name}=${spell(value)}`, was !== value && h("i", ` was ${spell(was)}`));
  }));
}

function verdict(study) {
  const { best } = study;
  if (!best) {
    return card("No winner", empty(study.active ? "No config has passed yet. This page follows the study." : "No config passed. The rejections below say why."));
  }
  const title = study.latency_source === "measured" && !study.finals_run ? "Best so far" : "Winner";
  return h(".pair",
    card([`${title}: `, link(trialLink(study.id, best.trial), `trial ${best.trial}`), best.is_baseline && ", the baseline"],
      configList(best, study.baseline), best.code ? code(best.code, ".short") : null),
    card("Whether to believe it",
      h("ul.evidence", evidence(study).map(([tone, text]) => h("li", h(`b.${tone}`, tone === "good" ? "✓" : "!"), text))),
      alternatives(study)));
}
