// The whole model: where its time goes, what became of each op, and what `check` found.

const FATES = {
  tuned: "good",
  pruned: "bad",
  "fails in the model": "bad",
  untunable: "quiet",
  "baseline stays": "quiet",
};

/** Times of different sources are never added, so each source has its own whole. */
function opsCard(source, ops) {
  const sum = (rows) => rows.reduce((total, op) => total + op.time_us, 0),
    all = sum(ops);
  const longest = most(ops.map((op) => op.time_us)) || 1;
  const parts = [...groupBy(ops, (op) => op.fate)].map(
    ([fate, rows]) => `${source && all ? percent(sum(rows) / all) : plural(rows.length, "op")} ${fate}`,
  );
  return h(
    "section.card",
    { "data-source": source },
    h(
      ".heading",
      h("h2", source ? ["Where the time goes ", badge(source)] : "Ops without a time"),
      h(
        ".total",
        source && h(".value", time(all, source), h("span.unit", " per inference")),
        under(parts.join(", ")),
      ),
    ),
    table(
      ".stack.ops",
      [
        [
          "Op",
          (op) => [
            op.study ? h("a.name", { href: studyLink(op.study) }, op.label) : h("span.name", op.label),
            under([op.function, op.sites[0]].filter(Boolean).join(" · ")),
          ],
          "lead",
        ],
        ["Result", (op) => [h(`b.${FATES[op.fate] ?? "warn"}`, op.fate), under(op.reason)], "fate"],
        ["Calls", (op) => whole(op.calls), "number"],
        ...(source
          ? [
              [
                "Time",
                (op) => [time(op.time_us, source), all > 0 && under(percent(op.time_us / all))],
                "number",
              ],
              ["Saves", (op) => time(op.saving_us, op.saving_source), "number"],
              ["Share", (op) => bar(op.time_us / longest, op.fate === "tuned" ? source : "before"), "bars"],
            ]
          : []),
      ],
      [...ops].sort((a, b) => b.time_us - a.time_us),
    ),
  );
}

const checkTag = (check) =>
  h(`span.status.${check.passed ? "good" : "bad"}`, `${check.passed ? "✓" : "✕"} ${check.verdict}`);

function checkCard(check) {
  if (!check)
    return card(
      "In the model",
      empty("No table has been checked in the model yet: see python -m autotune.check --help."),
    );
  const saving = check.time;
  return card(
    ["The last check: ", checkTag(check)],
    facts([
      ["Table", `${check.table}, on ${check.device} at ${when(check.checked_at)}`],
      ["Command", h("code", check.command)],
      ["Reason", check.reason],
      ["Gate", check.gate + (check.min_pcc ? `, PCC at least ${check.min_pcc}` : "")],
      [
        "Outputs",
        check.outputs
          ? `${whole(check.differing)} of ${whole(check.elements)} elements differ ` +
            `in ${plural(check.outputs, "output")}` +
            (check.pcc == null ? "" : `; PCC ${pcc(check.pcc)}`)
          : null,
      ],
      [
        "Saves per run",
        saving && [
          time(saving.saving_us, "measured"),
          ` of ${micros(saving.before_us)} µs `,
          `(95%: ${micros(saving.saving_low_us)} to ${micros(saving.saving_high_us)})`,
        ],
      ],
      [
        "The kernels predict",
        check.predicted_us == null ? null : time(check.predicted_us, check.predicted_source ?? "estimated"),
      ],
      ["Used", check.used.join(", ")],
      ["Never used", check.unused.join(", ")],
      ["Pruned", check.pruned.join(", ")],
    ]),
    evidenceList([
      ...check.culprits.map((culprit) => [
        "bad",
        `${culprit.entries.join(" with ")}: ${culprit.fault}. ${culprit.reason}`,
      ]),
      ...check.notes.map((text) => ["warn", text]),
    ]),
  );
}

async function modelPage() {
  const model = await load("model"),
    [last, ...earlier] = model.checks;
  const sources = groupBy(model.ops, (op) => (op.time_us == null ? null : op.time_source));
  return [
    h(
      ".title",
      h("h1", "Model"),
      note(
        model.source
          ? `The ops of ${model.source}, found at ${when(model.found_at)}. Times are before tuning.`
          : "This database has no record of the model's ops, so these are only the kernels that were " +
              "studied. optimize records them all.",
      ),
    ),
    checkCard(last),
    [...Object.keys(SOURCES), null]
      .filter((source) => sources.has(source))
      .map((source) => opsCard(source, sources.get(source))),
    !model.ops.length && card(null, empty("No op is known yet.")),
    earlier.length > 0 &&
      card(
        "Earlier checks",
        table(
          ".stack",
          [
            ["Table", (check) => [check.table, under(check.reason)], "lead"],
            ["When", (check) => when(check.checked_at)],
            ["Verdict", checkTag],
            ["Pruned", (check) => check.pruned.join(", ") || NONE],
          ],
          earlier,
        ),
      ),
  ];
}
