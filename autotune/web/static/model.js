// The whole model: what its table holds, what `optimize` and `check` found, and what became of each op.

const FATES = { tuned: "good", pruned: "bad", "fails in the model": "bad", untunable: "quiet" };
const MOST_BARS = 240;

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
            op.id ? h("a.name", { href: studyLink(op.id) }, op.label) : h("span.name", op.label),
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
              ["Share", (op) => bar(op.time_us / longest, op.fate === "tuned" ? source : "before"), "bars"],
            ]
          : []),
      ],
      [...ops].sort((a, b) => b.time_us - a.time_us),
    ),
  );
}

function runTag({ check, errors }) {
  const passed = check?.verdict === "passed";
  if (passed && errors.length) return h("span.status.warn", "! passed, but part of the work failed");
  return h(`span.status.${passed ? "good" : "bad"}`, passed ? "✓ passed" : `✕ ${check?.verdict ?? "failed"}`);
}

function runCard(run) {
  if (!run) return card("In the model", empty("Neither optimize nor check has run with this database."));
  const { check } = run,
    saving = check?.time;
  const title = [`The last run, of ${run.command}: `, runTag(run)];
  const errors = run.errors.map((text) => ["bad", advice(text)]);
  if (!check) return card(title, note(`At ${when(run.written_at)}.`), evidenceList(errors));
  return card(
    title,
    facts([
      ["Table", `${check.table}, on ${check.device} at ${when(run.written_at)}`],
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
        "Predicted saving",
        check.predicted_us == null ? null : time(check.predicted_us, check.predicted_source ?? "estimated"),
      ],
      ["Used", check.used.join(", ")],
      ["Never used", check.unused.join(", ")],
      ["Pruned", check.pruned.join(", ")],
    ]),
    evidenceList([
      ...errors,
      ...check.culprits.map((culprit) => [
        "bad",
        `${culprit.entries.join(" with ")}: ${culprit.fault}. ${culprit.reason}`,
      ]),
      ...check.notes.map((text) => ["warn", text]),
    ]),
  );
}

const listCard = (title, name, columns, rows) =>
  rows?.length > 0 && card(title, table(`.stack.${name}`, columns, rows));

/** Where there are more calls than bars, each bar is the fullest call of its stretch. */
function l1Card({ capacity, calls }) {
  const parts = { resident: "the model's tensors", placed: "kept by the table", buffers: "circular buffers" };
  const used = (call) => call.resident + call.placed + call.buffers;
  const fullest = (some) => some.reduce((a, b) => (used(b) > used(a) ? b : a));
  const width = Math.ceil(calls.length / MOST_BARS);
  const numbered = calls.map((call, index) => ({ ...call, number: index + 1 }));
  const bars = [...groupBy(numbered, (call) => Math.ceil(call.number / width)).values()].map(fullest);
  const traces = Object.entries(parts).map(([part, name], index) => ({
    type: "bar",
    name,
    x: bars.map((_, at) => 1 + at * width),
    y: bars.map((call) => call[part] / 1024),
    marker: { color: seriesColour(index) },
    hoverinfo: "text",
    hovertext: bars.map((c) =>
      literal(`Call ${c.number}, ${c.function} at ${c.site}: ${whole(c[part] / 1024)} KB`),
    ),
  }));
  const peak = fullest(bars);
  return card(
    "L1 along the inference",
    note(
      `Worked out from the recorded calls. The fullest is ${peak.function} at ${peak.site}, `,
      `with ${whole(used(peak) / 1024)} of ${whole(capacity / 1024)} KB a core.`,
    ),
    chart("l1", "L1 in use at each call", traces, {
      barmode: "stack",
      bargap: 0.1,
      rules: [rule("y", capacity / 1024, "capacity")],
      xaxis: { title: { text: "call" }, tickformat: ",d", dtick: calls.length < 10 ? 1 : null },
      yaxis: { title: { text: "KB a core" }, range: [0, (1.08 * Math.max(capacity, used(peak))) / 1024] },
    }),
  );
}

function optimizedCards({ stages, knobs, l1, advice: hints, refused, written_at }) {
  const sourceOf = (stage) => (stage.measured ? "measured" : "estimated");
  const longest = most((stages ?? []).map((stage) => stage.saving_us ?? 0)) || 1;
  return [
    listCard(
      `What each stage of optimize gained, at ${when(written_at)}`,
      "stages",
      [
        ["Stage", (s) => [h("span.name", s.stage), under(s.text)], "lead"],
        ["Saves", (s) => time(s.saving_us, sourceOf(s)), "number"],
        ["Share", (s) => bar(Math.max(s.saving_us ?? 0, 0) / longest, sourceOf(s)), "bars"],
      ],
      stages,
    ),
    listCard(
      "Knobs",
      "knobs",
      [
        ["Knob", (k) => [h("span.name", k.name), under(k.place)], "lead"],
        ["The model's", (k) => spell(k.own)],
        [
          "Chosen",
          (k) => [
            h(k.value === k.own ? "span" : "b", spell(k.value)),
            k.changes_nothing && under("it changes nothing"),
          ],
        ],
      ],
      knobs,
    ),
    l1?.calls.length > 0 && l1Card(l1),
    listCard(
      "What only an edit can gain",
      "advice",
      [
        ["Advice", (a) => [a.text, under([a.kind, a.site].filter(Boolean).join(" · "))], "lead"],
        ["At stake", (a) => time(a.at_stake_us, a.measured ? "measured" : "estimated"), "number"],
      ],
      hints,
    ),
    listCard(
      "Faster, but refused",
      "refused",
      [
        ["Config", (r) => [h("span.name", r.name), under(r.config)], "lead"],
        ["Why", (r) => r.reason, "fate"],
      ],
      refused,
    ),
  ];
}

async function modelPage() {
  const model = await load("model"),
    [last, ...earlier] = model.runs;
  const sources = groupBy(model.ops, (op) => (op.time_us == null ? null : op.time_source));
  return [
    h(
      ".title",
      h("h1", "Model"),
      note(
        model.source
          ? `The ops of ${model.source}, found at ${when(model.found_at)}. Their times are before tuning.`
          : "This database has no record of the model's ops. optimize and discover --db make one.",
      ),
    ),
    runCard(last),
    model.table && tableCard(model.table, model.study_ids),
    model.optimized && optimizedCards(model.optimized),
    [...Object.keys(SOURCES), null]
      .filter((source) => sources.has(source))
      .map((source) => opsCard(source, sources.get(source))),
    listCard(
      "Earlier runs",
      "runs",
      [
        [
          "Run",
          (run) => [`${run.command} ${fileName(run.path)}`, under(run.check?.reason || run.errors.join(" "))],
          "lead",
        ],
        ["When", (run) => when(run.written_at)],
        ["Verdict", runTag],
        ["Pruned", (run) => run.check?.pruned.join(", ") || NONE],
      ],
      earlier,
    ),
  ];
}
