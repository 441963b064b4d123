// A study's trials as a table to sort, filter and download.

const PAGE_ROWS = 100;

/** Missing values go last either way, and uncalibrated times never mix with the others. */
function sorter(name, direction, winner) {
  const byTime = name === "latency_us" || !name;
  return (a, b) => {
    const [x, y] = [a, b].map((trial) => fieldOf(trial, name || "score_us"));
    return (
      (!name &&
        ((b.number === winner) - (a.number === winner) || (b.status === "ok") - (a.status === "ok"))) ||
      (x == null) - (y == null) ||
      (byTime && (b.ranked - a.ranked || (a.ranked ? 0 : compare(a.variant, b.variant)))) ||
      (x != null && direction * compare(x, y)) ||
      a.number - b.number
    );
  };
}

// Text that a spreadsheet would run as a formula, or turn into a number, a date, a truth or an error.
const MONTH =
  "jan(uary)?|feb(ruary)?|mar(ch)?|apr(il)?|may|june?|july?|aug(ust)?|sep(t|tember)?|oct(ober)?|(nov|dec)(ember)?";
const NOT_READ_AS_TEXT = [
  /^(\t|\s*[-=+@#＝＋－＠])/,
  new RegExp(`^(?=.*\\d)([-\\d\\s.,:/%$€£()]|${MONTH}|(?<=\\d)e[-+]?\\d|[ap]m?$)+$`, "i"),
  /^\s*(true|false)\s*$/i,
];

/** Such text gets a leading apostrophe. */
function csvCell(value) {
  if (value instanceof Date) return value.toISOString().slice(0, 19).replace("T", " ");
  if (typeof value !== "string") return String(value ?? "");
  const text = NOT_READ_AS_TEXT.some((pattern) => pattern.test(value)) ? `'${value}` : value;
  return `"${text.replace(/[\x00-\x08\x0b-\x1f\x7f-\x9f]/g, "?").replaceAll('"', '""')}"`;
}

/** Excel reads UTF-8 only after a byte order mark, and a time only without its zone, so the heading has that. */
function download(study, trials, parameters) {
  const fields = FIELDS.filter((name) => name !== "finished_at");
  const ours = ["study", "trial", "latency_source", ...fields, "finished_at_utc"];
  const rows = trials.map((t) => [
    study.study,
    t.number,
    t.latency_us == null ? null : study.latency_source,
    ...fields.map((name) => t[name]),
    t.finished_at && new Date(`${t.finished_at.slice(0, 19).replace(" ", "T")}Z`),
    ...parameters.map((name) => valueOf(t, name)),
  ]);
  const header = [...ours, ...parameters.map((name) => (ours.includes(name) ? `param_${name}` : name))];
  const lines = [header, ...rows].map((row) => `${row.map(csvCell).join(",")}\r\n`);
  const href = URL.createObjectURL(new Blob(["\ufeff", ...lines], { type: "text/csv;charset=utf-8" }));
  h("a", { href, download: `${study.study}.csv` }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

async function trialsPage(options, id) {
  const study = await load(`study/${id}`);
  const [text, status, variant, sort] = ["q", "status", "variant", "sort"].map(
    (name) => options.get(name) ?? "",
  );
  const found = filtered(study.rows, text, study.best?.trial),
    sorted = sort.replace(/^-/, ""),
    down = sort.startsWith("-");
  const trials = found.rows
    .filter((t) => (!status || t.status === status) && (!variant || t.variant === variant))
    .sort(sorter(sorted, down ? -1 : 1, study.best?.trial));
  const pages = Math.ceil(trials.length / PAGE_ROWS);
  const page = Math.max(1, Math.min(parseInt(options.get("page")) || 1, pages));
  const parameters = distinct(trials.flatMap((trial) => Object.keys(trial.config)));

  const column = (title, name, cell, style) => [
    h(
      "button.sort",
      {
        id: `sort:${name}`,
        "aria-pressed": name === sorted,
        onclick: () => choose({ sort: sort === name ? `-${name}` : name, page: "" }),
      },
      title,
      name === sorted && (down ? " ↓" : " ↑"),
    ),
    cell,
    style,
  ];
  const tags = (t) => [
    t.number === study.best?.trial && h("span.badge", "★ best"),
    t.is_baseline && h("span.badge", "baseline"),
  ];
  const columns = [
    column("Trial", "trial", (t) => [link(trialLink(id, t.number), t.number), " ", tags(t)], "pinned"),
    column("Status", "status", (t) => [statusTag(t.status), t.reason && h("small.phone", t.reason)], "state"),
    column("Latency", "latency_us", (t) => trialTime(t, study.latency_source), "number"),
    column("Variant", "variant", (t) => t.variant),
    ...(study.device === "replay"
      ? []
      : [
          column("PCC", "pcc", (t) => pcc(t.pcc), "number"),
          column("Rel. L2", "rel_l2", (t) => small(t.rel_l2), "number"),
          column("Bits", "bit_identical", bitsWord),
        ]),
    ...(trials.some((t) => t.reason) && status ? [column("Reason", "reason", (t) => t.reason, "why")] : []),
    ...parameters.map((name) =>
      column(
        name,
        `param_${name}`,
        (t) => (valueOf(t, name) === undefined ? "" : spell(valueOf(t, name))),
        "number",
      ),
    ),
    ...(trials.some((t) => t.reason) && !status ? [column("Reason", "reason", (t) => t.reason, "why")] : []),
  ];

  const filter = keep("filter", () =>
    h("input", {
      id: "filter",
      type: "search",
      "aria-label": "Filter the trials",
      placeholder: "Filter: grid_x=10 latency<60, or any text",
      autocapitalize: "off",
      spellcheck: "false",
      oninput: () => choose({ q: filter.value, page: "" }),
    }),
  );
  if (document.activeElement !== filter) filter.value = text;
  const tools = keep("tools", () => h(".heading", filter, h("button", { id: "download" }, "Download CSV")));
  Object.assign(tools.lastChild, {
    disabled: !trials.length,
    onclick: () => download(study, trials, parameters),
  });
  const counted = (name, all) => [
    ["", all],
    ...[...groupBy(study.rows, (t) => t[name])].map(([value, rows]) => [
      value,
      `${value} (${whole(rows.length)})`,
    ]),
  ];
  const turn = (name, to) =>
    h(
      "button",
      { id: name, disabled: to < 1 || to > pages ? "" : null, onclick: () => choose({ page: to }) },
      name,
    );
  return [
    studyHeader(study, "Trials"),
    tools,
    card(
      null,
      choices("status", counted("status", "Any status"), status, { page: "" }),
      variantsOf(study).length > 1 &&
        choices("variant", counted("variant", "Any variant"), variant, { page: "" }),
      !found.refused &&
        h(
          ".heading",
          h(
            "p.note",
            { role: "status" },
            `${whole(trials.length)} of ${plural(study.trials, "trial")}`,
            !sort && ", best first",
            study.finals_run && ". These are the search's times; the finals chose the best.",
          ),
          pages > 1 &&
            h(
              ".choices",
              turn("Previous", page - 1),
              h("span.note", `Page ${page} of ${pages}`),
              turn("Next", page + 1),
            ),
        ),
      found.why && h("ul.alarms", { id: "filter-problem" }, h("li", found.why)),
      !found.refused &&
        (trials.length
          ? table(".trials", columns, trials.slice((page - 1) * PAGE_ROWS, page * PAGE_ROWS), (t) =>
              trialLink(id, t.number),
            )
          : empty(
              study.trials
                ? ["No trial matches. ", link(`${studyLink(id)}/trials`, "Clear the filters")]
                : "No trial has started yet.",
            )),
      trials.some((t) => !t.ranked && t.latency_us) && note(UNRANKED),
    ),
  ];
}
