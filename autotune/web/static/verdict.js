// The top of a study's page: what won, and whether to believe it.

function studyHeader(study, tab) {
  const tabs = [
    ["Study", studyLink(study.id)],
    ["Trials", `${studyLink(study.id)}/trials`],
    ["History", historyLink(study.entry)],
  ];
  return h(
    ".title",
    h("h1", nameOf(study), " ", badge(study.latency_source), " ", stateTag(study, true)),
    note([whereRun(study), `updated ${when(study.updated_at)}`, study.study].filter(Boolean).join(" · ")),
    h(
      "nav.tabs",
      { "aria-label": "This study" },
      tabs.map(([name, href]) =>
        h(
          "a",
          { href, "aria-current": name === tab ? "page" : null },
          name,
          name === "Trials" && ` (${whole(study.trials)})`,
        ),
      ),
    ),
  );
}

function studyTiles(study) {
  const { best, baseline, latency_source: source } = study;
  const [speedup, remark] = [speedupCell({ ...study, ...best })].flat();
  const saving = best?.speedup ? study.calls * (best.baseline_us - best.latency_us) : null;
  const roofline = study.roofline_us && best?.latency_us;
  return h(
    ".tiles",
    tile(
      "Baseline",
      time(best?.baseline_us ?? baseline?.latency_us, source),
      study.baseline_source ?? "this study has none",
    ),
    tile(
      source === "measured" && !study.finals_run ? "Best so far" : "Best",
      time(best?.latency_us, source),
      roofline ? `${fixed(best.latency_us / study.roofline_us, 1)}× the roofline (${study.bound})` : null,
    ),
    tile(
      "Speed-up",
      speedup,
      remark && `${best.speedup_low == null || best.is_baseline ? "" : "99%: "}${remark.textContent}`,
    ),
    tile(
      "Saves per inference",
      time(saving || null, source),
      plural(study.calls, "call"),
      Object.keys(study.set).length > 0 && "an experiment: in no total",
    ),
  );
}

/** [tone, words] for each reason to trust the winner or not. */
function evidence(study) {
  const { best, latency_source: source } = study;
  const found = [[source === "measured" ? "good" : "warn", study.caveat]];
  if (source === "measured" && !study.finals_run) {
    found.push([
      "warn",
      best.speedup
        ? "The winner of the finals is out, and no other config has been soaked."
        : "The finals have not run, and the search's own minimum flatters." +
          (study.active ? " They come when the search ends." : ""),
    ]);
  } else if (source === "measured") {
    found.push([
      "good",
      best.is_baseline
        ? "In the finals, nothing beat the baseline."
        : `${study.repairing ? "Against the baseline" : "It beat the baseline"} in the finals, ` +
          `on fresh samples: ${interval(best)}× at 99%.`,
    ]);
  }
  if (study.checked_against === "baseline") {
    found.push([
      "warn",
      "Only agreement with the baseline was checked. No reference is known, so its bits are kept.",
    ]);
  }
  if (best.pcc != null) {
    found.push([
      "good",
      `Accurate on ${study.checked_on}: PCC ${pcc(best.pcc)}, relative L2 ${small(best.rel_l2)}.`,
    ]);
    const same =
      study.checked_on === "emulation"
        ? ["warn", "Guessed to be bit-identical: its bits were only emulated."]
        : ["good", "Bit-identical to the baseline."];
    if (!best.is_baseline)
      found.push(
        best.bit_identical
          ? same
          : ["warn", "Not bit-identical to the baseline: the model's output will change."],
      );
  }
  if (best.soaked_calls)
    found.push(["good", `${whole(best.soaked_calls)} traced calls were checked in the soak.`]);
  if (source !== "replayed" && !best.is_baseline) {
    found.push(
      best.drop_in
        ? ["good", `Drop-in: ${best.changes.join("; ") || "only the program config changes"}.`]
        : ["warn", `Not drop-in. The model must: ${best.changes.join("; ")}.`],
    );
  }
  if (study.baseline_source === "inferred")
    found.push(["warn", "The baseline is inferred, not read from the model."]);
  if (study.inferred.length)
    found.push(["warn", `Inferred, not read from the model: ${study.inferred.join(", ")}.`]);
  return [...found, ...study.warnings.map((text) => ["warn", text])];
}

function alternatives(study) {
  const { best, best_drop_in: dropIn, best_not_identical: inexact, latency_source: source } = study;
  const to = (trial) => link(trialLink(study.id, trial.trial), `trial ${trial.trial}`);
  return [
    dropIn &&
      dropIn.trial !== best.trial &&
      note(
        "The best drop-in is ",
        to(dropIn),
        dropIn.is_baseline && ", the baseline",
        ", at ",
        time(dropIn.latency_us, source),
        ".",
      ),
    inexact?.times_faster_than_best >= 1.005 &&
      inexact.latency_us < best.latency_us &&
      note(
        "Giving up bit-identity would allow ",
        to(inexact),
        ", at ",
        time(inexact.latency_us, source),
        source === "measured" ? ", timed once." : ".",
      ),
  ];
}

/** What the reader must know before any figure: that the study is unfinished, or that its result is void. */
function notices(study) {
  const { state, outlook } = study;
  const ended = {
    stopped: "It stopped before its end.",
    killed: "Its command died without a word, as when it is killed or the host goes down.",
  }[state];
  const alarms = [
    study.failure && failureWords(study),
    study.repairing &&
      `the model's own call is inaccurate: ${study.baseline.reason}. ` +
        "A winner here is a repair that changes the bits.",
    outlook?.outdated &&
      `it proves nothing today, since ${outlook.outdated}. Its commands start a new study.`,
    outlook?.condemned && `its winner has failed in a later study, as ${outlook.condemned}.`,
  ].filter(Boolean);
  return [
    alarms.length > 0 &&
      h(
        "ul.alarms",
        alarms.map((text) => h("li.loud", `✕ ${text[0].toUpperCase()}${text.slice(1)}`)),
      ),
    state === "waiting" &&
      h(
        "section.card",
        { id: "state" },
        note("Waiting for its turn on the device, while its command works on another study."),
      ),
    ended &&
      h(
        "section.card",
        { id: "state" },
        h("h2", `This study was ${state}`),
        note(`${ended} Finished trials are kept.`),
        facts([
          ["Resume it with", command("resume", study.resume)],
          ["Run only its finals with", command("finals", study.run_finals)],
        ]),
      ),
  ];
}

const command = (name, text) => text && h("", { "data-command": name }, code(text, ".wrap"));

/** What the tables hold of the study's call, by their own reports. */
function exportCard({ outlook, id, best }) {
  if (!outlook) return card("In a table", note("A replay is not exported to a table."));
  const isOurs = (row) => row.id === id && row.trial === best?.trial;
  const which = (row) => {
    if (row.is_baseline) return "leaves the model its own config";
    if (isOurs(row)) return "holds this winner";
    if (!row.id) return "holds a config that is from no study here";
    return [
      "holds ",
      link(trialLink(row.id, row.trial), `trial ${row.trial}`),
      row.id !== id && " of another study",
    ];
  };
  return h(
    "section.card",
    { id: "export" },
    h("h2", "In a table"),
    outlook.held.map((row) => h("p", `${fileName(row.path)} `, which(row), ".")),
    !outlook.held.length && h("p", "No table has an entry for this call."),
    !outlook.held.some(isOurs) && command("export", outlook.command),
    warningList(outlook.held.flatMap((row) => row.notes.map((text) => [row, text]))),
  );
}

function verdict(study) {
  const { best } = study;
  if (!best) {
    const words =
      study.state === "finished"
        ? "No config passed. The rejections below say why."
        : "No config has passed yet.";
    return h(
      ".pair",
      card("No winner", empty(study.failure ? "Nothing can be compared with a baseline that fails." : words)),
      exportCard(study),
    );
  }
  const final = study.latency_source === "measured" ? best.speedup != null : study.state === "finished";
  return [
    card(
      [
        `${final ? "Winner" : "Best so far"}: `,
        link(trialLink(study.id, best.trial), `trial ${best.trial}`),
        best.is_baseline && ", the baseline",
      ],
      best.is_baseline && study.baseline_source === "inferred"
        ? empty("That is a guess which nothing beat, so the model keeps its own config.")
        : recipeView(study, best, best.code),
    ),
    h(
      ".pair",
      card("Whether to believe it", evidenceList(evidence(study)), alternatives(study)),
      exportCard(study),
    ),
  ];
}
