// The pieces that every view is made of. Data only ever becomes text nodes, so markup stays text.

/** An element: h("a.quiet", {href}, "text", child). Children that are null or false are left out. */
function h(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const node = document.createElement(tag || "div");
  if (classes.length) node.classList.add(...classes);
  for (const child of children.flat(Infinity)) {
    if (child == null || child === false) continue;
    if (child.constructor !== Object) node.append(child);
    else
      for (const [name, value] of Object.entries(child)) {
        if (name.startsWith("on")) node[name] = value;
        else if (value != null) node.setAttribute(name, value);
      }
  }
  return node;
}

const NONE = "–";
const formats = [0, 1, 2, 3].map(
  (digits) =>
    new Intl.NumberFormat("en-US", { minimumFractionDigits: digits, maximumFractionDigits: digits }),
);
const fixed = (value, digits) => formats[digits].format(value);
const whole = (value) => fixed(value, 0);
const plural = (count, noun) => `${whole(count)} ${noun}${count === 1 ? "" : "s"}`;
const micros = (value) => fixed(value, Math.abs(value) >= 999.95 ? 0 : Math.abs(value) >= 99.995 ? 1 : 2);
const percent = (share) => `${fixed(100 * share, 1)}%`;
const small = (value) => (value == null ? NONE : value === 0 ? "0" : value.toExponential(2));
const pcc = (value) => (value == null ? NONE : value.toFixed(6));
const spell = (value) => (value === true ? "True" : value === false ? "False" : String(value ?? "None"));
const settings = (config) =>
  Object.entries(config)
    .map(([name, value]) => `${name}=${spell(value)}`)
    .join(" ");
const chip = (study) => [study.arch, study.grid].filter(Boolean).join(" ");
const distinct = (values) => [...new Set(values)];
const least = (values) => values.reduce((a, b) => Math.min(a, b), Infinity);
const most = (values) => values.reduce((a, b) => Math.max(a, b), -Infinity);
const collator = new Intl.Collator("en", { numeric: true });
const compare = (a, b) =>
  typeof a === "number" && typeof b === "number" ? a - b : collator.compare(spell(a), spell(b));

function groupBy(items, key) {
  const groups = new Map();
  for (const item of items) (groups.get(key(item)) ?? groups.set(key(item), []).get(key(item))).push(item);
  return groups;
}

/** A UTC time from the database, in the reader's time zone. */
function localTime(text) {
  const date = new Date(`${text.slice(0, 23).replace(" ", "T")}Z`);
  return new Date(date - date.getTimezoneOffset() * 6e4).toISOString().slice(0, 23).replace("T", " ");
}
const when = (text) => (text ? localTime(text).slice(0, 16) : NONE);

// Each source of times has its own sign, prefix, typeface and fill, as well as its own colour.
const SOURCES = {
  measured: { sign: "●", prefix: "", means: "Timed on a card." },
  estimated: { sign: "◌", prefix: "≈", means: "From a cost model. No card timed these." },
  replayed: { sign: "↻", prefix: "↻", means: "Read from a recorded sweep. Nothing ran." },
};
const badge = (source) => h(`span.badge.${source}`, `${SOURCES[source].sign} ${source}`);
const figure = (text, source) =>
  h(`span.figure.${source}`, { title: source }, h("span.sign", SOURCES[source].prefix), text);
const time = (value, source) => (value == null ? NONE : figure(`${micros(value)} µs`, source));
const trialTime = (trial, source) => [
  time(trial.latency_us, source),
  !trial.ranked && trial.latency_us ? " †" : "",
];
const UNRANKED = "† An uncalibrated estimate: it compares only within its variant, and cannot win.";
const interval = (row) => `${fixed(row.speedup_low, 3)} to ${fixed(row.speedup_high, 3)}`;

const STATES = {
  waiting: ["⏸", "quiet"],
  running: ["▶", "live"],
  stopped: ["■", "warn"],
  killed: ["✕", "alarm"],
  finished: ["✓", "quiet"],
};
const stateTag = ({ state }, always = false) =>
  (always || state !== "finished") &&
  h(`span.badge.state.${STATES[state][1]}`, `${STATES[state][0]} ${state}`);

const STATUSES = {
  ok: "passed every gate",
  not_identical: "accurate, but not the baseline's bits",
  inaccurate: "too far from the torch reference",
  wrong_layout: "not the shape, dtype or layout that the model needs",
  unstable: "gave other bits when repeated",
  invalid: "refused by ttnn or by the variant's code",
  l1_overflow: "does not fit in L1",
  compile_error: "its kernels did not compile",
  hang: "never finished",
  crash: "killed its worker",
  pruned: "failed in the whole model",
  unsupported: "cannot run on this device",
  running: "started, and has no result yet",
  interrupted: "cut short; it runs again when the study resumes",
};
function statusTag(name) {
  const [sign, tone] = {
    ok: ["✓", "good"],
    not_identical: ["≠", "warn"],
    running: ["…", "quiet"],
    interrupted: ["…", "quiet"],
  }[name] ?? ["✕", "bad"];
  return h(`span.status.${tone}`, { title: STATUSES[name] }, `${sign} ${name}`);
}

const studyLink = (id) => `#/study/${id}`;
const trialLink = (id, number) => `#/study/${id}/trial/${number}`;
const historyLink = (entry) => `#/history?${new URLSearchParams({ kernel: entry })}`;
const link = (href, ...text) => h("a", { href }, text);
const note = (...text) => h("p.note", text);
const empty = (...text) => h("p.empty", text);
const under = (...text) => h("small", text);
const card = (title, ...body) => h("section.card", title && h("h2", title), body);
const tile = (label, value, ...notes) =>
  h(
    ".tile",
    h(".label", label),
    h(".value", value),
    notes.map((text) => text && under(text)),
  );
const bar = (share, kind) =>
  h("span.track", h(`span.fill.${kind}`, { style: `width:${100 * Math.min(share, 1)}%` }));
const facts = (pairs) =>
  h(
    "dl",
    pairs
      .filter(([, value]) => value != null && value !== "")
      .map(([name, value]) => [h("dt", name), h("dd", value)]),
  );

/** `columns` are [title, cell(row), class]. A `.stack` table becomes a list of cards on a phone.
 *  With `linkOf`, a click anywhere in a row follows its link. */
function table(kind, columns, rows, linkOf) {
  const opener = (row) =>
    linkOf && {
      onclick: ({ target }) => {
        if (!target.href && getSelection().isCollapsed) location.hash = linkOf(row);
      },
    };
  const label = (title) => (typeof title === "string" ? title : null);
  const cells = (row) =>
    columns.map(([title, cell, style]) => h("td", { class: style, "data-label": label(title) }, cell(row)));
  return h(
    ".scroll",
    h(
      `table${kind}`,
      h(
        "thead",
        h(
          "tr",
          columns.map(([title, , style]) => h("th", { class: style, scope: "col" }, title)),
        ),
      ),
      h(
        "tbody",
        rows.map((row) => h("tr", opener(row), cells(row))),
      ),
    ),
  );
}

/** Buttons of which one is pressed. The choice lives in the address, as `name`. */
function choices(name, options, chosen, also = {}) {
  if (options.length < 2) return null;
  return h(
    ".choices",
    { role: "group", "aria-label": name },
    options.map(([value, label]) =>
      h(
        "button",
        {
          id: `${name}:${value}`,
          "aria-pressed": value === chosen,
          onclick: () => choose({ ...also, [name]: value }),
        },
        label,
      ),
    ),
  );
}

/** Text to copy, which may be `shown` with marks. */
function code(text, kind = "", shown = text) {
  const block = h(`pre${kind}`, shown);
  const copy = async ({ target }) => {
    try {
      await navigator.clipboard.writeText(text);
      target.textContent = "Copied";
    } catch {
      getSelection().selectAllChildren(block);
      target.textContent = "Selected";
    }
    setTimeout(() => (target.textContent = "Copy"), 1500);
  };
  return h(".code", block, h("button", { onclick: copy }, "Copy"));
}

/** A warning, with the command at its end ready to copy. */
function advice(text) {
  const [, words, command] = text.match(/^(.*?: )(python -m autotune\..*)$/s) ?? [];
  return command ? [words, code(command, ".wrap")] : text;
}

const evidenceList = (items) =>
  items.length > 0 &&
  h(
    "ul.evidence",
    items.map(([tone, text]) =>
      h("li", h(`b.${tone}`, { good: "✓", warn: "!", bad: "✕" }[tone]), h("", text)),
    ),
  );

// Nodes that outlive a redraw of their page, so that a zoom or a half-typed filter survives it.
const kept = new Map();
const keep = (key, make) => kept.get(key) ?? kept.set(key, make()).get(key);
