// One trial: its config as code, its gate figures, its log, and the command that reruns it.

function figuresTable(study, figures, describe) {
  const judged = (value, words, passes, limit) =>
    value == null
      ? NONE
      : [
          h(limit == null || passes ? "span" : "b.bad", limit != null && !passes && "✕ ", words),
          under(limit),
        ];
  const error = (name) => (row) => {
    const limit = study.limits[row.output]?.[name];
    return judged(
      row[name],
      small(row[name]),
      row[name] <= limit,
      limit == null ? null : `at most ${small(limit)}`,
    );
  };
  const bits = (row) => {
    const exact = (row.gate ?? study.gate) === "exact" && !study.repairing;
    return [
      judged(
        row.differing,
        `${whole(row.differing)} of ${whole(row.elements)}`,
        !exact || !row.differing,
        exact ? "none allowed" : "only recorded",
      ),
      row.differing > 0 && row.max_change != null && under(`by at most ${small(row.max_change)}`),
    ];
  };
  return table(
    ".stack.figures",
    [
      [
        "Output",
        (row) => [
          h("b", row.output),
          describe(row),
          row.gate && under(`its own gate is ${row.gate}`),
          row.differing_at && under(`differs in ${row.differing_at}`),
        ],
        "lead",
      ],
      [
        "PCC",
        (row) => judged(row.pcc, pcc(row.pcc), row.pcc >= study.min_pcc, `at least ${study.min_pcc}`),
        "number",
      ],
      ["Relative L2", error("rel_l2"), "number"],
      ["Maximum error", error("max_error"), "number"],
      [
        "Absolute error",
        (row) => (row.max_abs == null ? NONE : [small(row.max_abs), under(`mean ${small(row.mean_abs)}`)]),
        "number",
      ],
      ["Misrounded", (row) => (row.misrounded == null ? NONE : whole(row.misrounded)), "number"],
      ["Elements that differ", bits, "number"],
    ],
    figures,
  );
}

function gatesCard(study, figures) {
  if (!figures.length)
    return card(
      "Gate figures",
      empty(study.device === "replay" ? "A replay has no numerics." : "This trial gave no output to check."),
    );
  return card(
    `Gate figures, on ${study.checked_on}`,
    figuresTable(study, figures, (row) => ` on the ${row.inputs} inputs`),
  );
}

function rerunCard(study, more) {
  if (!more.rerun) return null;
  return card(
    "Run it again",
    more.ruled_out
      ? empty(`It cannot be run again, since today's space rules it out: ${more.ruled_out}.`)
      : [command("rerun", more.rerun), note(whereToRun(study))],
  );
}

const TESTS = { trial: "As a trial", timing: "Timed again", soak: "In the soak", model: "In the model" };

/** A link to the same config in another study, and how that study differs. */
function elsewhere(study, attempt) {
  return [
    link(
      trialLink(attempt.study_id, attempt.number),
      `trial ${attempt.number} of ${attempt.study_id > study.id ? "a newer" : "an earlier"} study`,
    ),
    attempt.edited && ", with other code",
    attempt.ttnn_version !== study.ttnn_version && `, on ttnn ${attempt.ttnn_version}`,
  ];
}

function attemptsCard(study, attempts) {
  const item = (attempt) =>
    h(
      ".attempt.rejection",
      h(
        "p",
        statusTag(attempt.status),
        ` ${TESTS[attempt.test]}, ${when(attempt.finished_at)}`,
        attempt.card && ` on ${attempt.card}`,
        attempt.latency_us != null && [": ", time(attempt.latency_us, study.latency_source)],
        attempt.test === "soak" && attempt.calls > 0 && `, ${plural(attempt.calls, "call")}`,
        attempt.study_id !== study.id && under("As ", elsewhere(study, attempt)),
      ),
      attempt.reason ? h("p.note.lines", attempt.reason) : null,
      attempt.log_cut && note("Only the end of the log is in this file; the database has the rest."),
      attempt.log ? code(attempt.log, ".log") : null,
    );
  return card(
    "Attempts and their logs",
    attempts.length > 1 && note("The newest comes first."),
    attempts.length ? attempts.map(item) : empty("No attempt has ended yet."),
  );
}

async function trialPage(options, id, number) {
  const [study, more] = await Promise.all([load(`study/${id}`), load(`study/${id}/trial/${number}`)]);
  const trial = study.rows.find((row) => row.number === Number(number));
  if (!trial) throw new Missing(`The study has no trial ${number}.`);
  const source = study.latency_source,
    final = study.finals.find((row) => row.number === trial.number);
  const beside = (label, step) => {
    const other = study.rows[study.rows.indexOf(trial) + step];
    return other && h("a.button", { href: trialLink(id, other.number) }, label);
  };
  const again = more.attempts.find((attempt) => attempt.study_id > study.id);
  const passed = trial.status === "ok";
  const who = trial.drop_in
    ? `By call, the table ${passed ? "will" : "would"}`
    : `Not drop-in. The model ${passed ? "must" : "would have to"}`;
  const fit = more.changes.length
    ? `${who}: ${more.changes.join("; ")}.`
    : trial.drop_in
      ? `Only the program config ${passed ? "changes" : "would change"}.`
      : null;
  return [
    studyHeader(study, "Trials"),
    h(
      "section.card",
      h(
        ".heading",
        h(
          "h2",
          `Trial ${trial.number} `,
          trial.number === study.best?.trial && h("span.badge", "★ best"),
          " ",
          trial.is_baseline && h("span.badge", "baseline"),
        ),
        h(".choices", beside("← Previous", -1), beside("Next →", 1)),
      ),
      facts([
        ["Status", [statusTag(trial.status), `: ${STATUSES[trial.status] ?? "rejected"}`]],
        ["Reason", trial.reason && h("span.lines", trial.reason)],
        [
          "Latency",
          trial.latency_us == null
            ? "Not timed."
            : [
                trialTime(trial, source),
                ` ${source}`,
                trial.spread_us ? `, with a spread of ${micros(trial.spread_us)} µs` : "",
                !trial.ranked && under(UNRANKED),
              ],
        ],
        [
          "In the finals",
          final && [
            VERDICTS[final.verdict],
            final.latency_us && [", ", time(final.latency_us, source)],
            final.speedup_low && `, ${fixed(final.speedup, 3)}× (99%: ${interval(final)})`,
          ],
        ],
        ["Ran again as", again && elsewhere(study, again)],
        ["In the model", trial.is_baseline ? null : fit],
        ["Finished", trial.finished_at && [when(trial.finished_at), trial.card ? ` on ${trial.card}` : ""]],
      ]),
    ),
    card("Config", recipeView(study, trial, more.code)),
    gatesCard(study, more.figures),
    rerunCard(study, more),
    attemptsCard(study, more.attempts),
  ];
}
