// The trials' filter. It keeps exactly the rows that its words describe, or says why it cannot.

const FIELDS = [
  "variant",
  "status",
  "latency_us",
  "score_us",
  "spread_us",
  "ranked",
  "is_baseline",
  "drop_in",
  "pcc",
  "rel_l2",
  "max_error",
  "bit_identical",
  "card",
  "finished_at",
  "reason",
];
const HEADINGS = { latency: "latency_us", bits: "bit_identical" };
const TRUTHS = {
  true: true,
  yes: true,
  same: true,
  1: true,
  false: false,
  no: false,
  differ: false,
  0: false,
};
const ORDERS = { "<": (a, b) => a < b, ">": (a, b) => a > b, "<=": (a, b) => a <= b, ">=": (a, b) => a >= b };

class BadFilter extends Error {}

/** A parameter that has a column's name is reached as `param_NAME`. */
function fieldOf(trial, name) {
  if (name === "trial") return trial.number;
  return FIELDS.includes(name)
    ? trial[name]
    : (valueOf(trial, name) ?? valueOf(trial, name.replace(/^param_/, "")));
}

function editDistance(a, b) {
  let row = [...Array(b.length + 1).keys()];
  for (let i = 1; i <= a.length; i++) {
    const next = [i];
    for (let j = 1; j <= b.length; j++)
      next.push(Math.min(row[j] + 1, next[j - 1] + 1, row[j - 1] + (a[i - 1] !== b[j - 1])));
    row = next;
  }
  return row[b.length];
}

/** A hint at the known names that hold `name` or are nearly it, or else at all of them. */
function suggestion(name, known) {
  const typed = name.toLowerCase().slice(0, 80);
  const distance = (other) =>
    typed.length > 1 && other.toLowerCase().includes(typed) ? 0.5 : editDistance(typed, other.toLowerCase());
  const nearest = least(known.map(distance));
  if (nearest > Math.max(1, typed.length / 3))
    return `Known: ${known.slice(0, 40).join(", ")}${known.length > 40 ? ", …" : "."}`;
  return `Did you mean ${known
    .filter((other) => distance(other) === nearest)
    .slice(0, 3)
    .join(" or ")}?`;
}

function resolveName(typed, rows) {
  const columns = ["trial", ...FIELDS],
    parameters = distinct(rows.flatMap((trial) => Object.keys(trial.config)));
  const names = [...columns, ...parameters.map((name) => (columns.includes(name) ? `param_${name}` : name))];
  if (names.includes(typed)) return typed;
  const lower = typed.toLowerCase(),
    alike = names.filter((name) => [lower, lower.replace(/^param_/, "")].includes(name.toLowerCase()));
  if (alike.length === 1) return alike[0];
  if (!alike.length && Object.hasOwn(HEADINGS, lower)) return HEADINGS[lower];
  throw new BadFilter(`Unknown name “${typed}”. ${suggestion(typed, names)}`);
}

// How the table prints each measurement. The times that it leaves out go like the latency.
const TIMES = ["latency_us", "score_us", "spread_us"];
const printed = (name, value) => (TIMES.includes(name) ? micros : name === "pcc" ? pcc : small)(value);
const isMeasurement = (name) => [...TIMES, "pcc", "rel_l2", "max_error"].includes(name);
const bitsWord = (trial) => (trial.bit_identical == null ? NONE : trial.bit_identical ? "same" : "differ");

const numberIn = (text) => (text.trim() ? Number(text.replace(/[uµμ]s$/, "").replaceAll(",", "")) : NaN);

/** A measurement counts as the number that the table prints for it. */
const asSeen = (name, value, number) =>
  isMeasurement(name) && numberIn(printed(name, value)) === number ? number : value;

/** A measurement also equals a number with decimals that it rounds to. */
function equals(name, value, text) {
  const lower = text.toLowerCase();
  if (value == null && text === NONE) return true;
  if (typeof value === "boolean") return TRUTHS[lower] === value;
  if (typeof value !== "number") return spell(value).toLowerCase() === lower;
  const number = text.includes(",") && !TIMES.includes(name) ? NaN : numberIn(text);
  const [, decimals, exponent] = lower.match(/\.(\d{1,20})(e?)/) ?? [];
  if (asSeen(name, value, number) === number) return true;
  if (!decimals || !isMeasurement(name)) return false;
  return Number(value[exponent ? "toExponential" : "toFixed"](decimals.length)) === number;
}

/** What the table prints in a trial's row, apart from its number and its reason. */
function cellsOf(trial, winner) {
  return [
    trial.status,
    trial.variant,
    trial.is_baseline && "baseline",
    trial.number === winner && ["★", "best"],
    trial.latency_us != null && [
      micros(trial.latency_us),
      `${micros(trial.latency_us)}us`,
      !trial.ranked && "†",
    ],
    trial.pcc != null && [pcc(trial.pcc), small(trial.rel_l2)],
    bitsWord(trial),
    Object.values(trial.config).map(spell),
  ]
    .flat()
    .filter(Boolean);
}

/** A test of a trial for one word, and what to say if no trial passes it.
 *  A bare word that some row has as a whole cell means that cell. Any other is searched for as text. */
function condition(word, rows, winner) {
  const unquoted = (text) => text.replace(/^(["'])(.*)\1$/, "$2");
  if (unquoted(word) !== word || !/[=<>]/.test(word)) {
    const text = unquoted(word).toLowerCase();
    const isCell = (t) => cellsOf(t, winner).some((cell) => cell.toLowerCase() === text);
    const isText = (t) =>
      Object.keys(t.config).some((name) => name.toLowerCase() === text) ||
      [t.variant, t.status, t.reason ?? "", ...Object.values(t.config).map(spell)].some((part) =>
        part.toLowerCase().includes(text),
      );
    return [
      unquoted(word) === word && rows.some(isCell) ? isCell : isText,
      `No trial has the text “${text}”.`,
    ];
  }
  const [, typed, sign, rest] = word.match(/^([^=<>!]+)(==|!=|<=|>=|[=<>])((?:"[^"]*"|[^=<>])*)$/) ?? [];
  if (!typed)
    throw new BadFilter(
      `Cannot read “${word}”. Write a name, one of = != < <= > >=, and a value; or put text in quotes.`,
    );
  const name = resolveName(typed, rows);
  const values = distinct(rows.map((trial) => fieldOf(trial, name)))
    .filter((value) => value != null)
    .sort(compare);
  // Commas part the values, except those of a time's thousands and those that a value holds itself.
  const item = TIMES.includes(name) ? /\d{1,3}(,\d{3})+(?!\d)[^,]*|[^,]+/g : /(?:"[^"]*"|[^,])+/g;
  const wanted = values.includes(rest) ? [rest] : (rest.match(item) ?? []).map(unquoted);
  if (!wanted.length) throw new BadFilter(`${typed}${sign} needs a value.`);
  if (Object.hasOwn(ORDERS, sign)) {
    const bound = wanted.length === 1 ? numberIn(wanted[0]) : NaN;
    if (Number.isNaN(bound)) throw new BadFilter(`${typed}${sign} needs one number, not “${rest}”.`);
    if (values.length && !values.some((value) => typeof value === "number"))
      throw new BadFilter(`${name} is not a number, so it takes only = and !=.`);
    return [
      (t) =>
        typeof fieldOf(t, name) === "number" && ORDERS[sign](asSeen(name, fieldOf(t, name), bound), bound),
      `No trial has ${word}.`,
    ];
  }
  const listed = (t) => wanted.some((text) => equals(name, fieldOf(t, name), text));
  const hint = values.length && values.length <= 20 ? ` Its values are ${values.map(spell).join(", ")}.` : "";
  return [
    (t) => fieldOf(t, name) !== undefined && listed(t) === (sign !== "!="),
    `No trial has ${word}.${hint}`,
  ];
}

/** The rows of which every word holds, and if there are none, `why`. */
function filtered(rows, text, winner) {
  const unquoted = (pattern) => new RegExp(`("[^"]*")|${pattern.source}`, "gi");
  const tidy = text
    .replace(unquoted(/[≈↻✓✕≠…]\s*/), "$1")
    .replace(unquoted(/(?<=\d)\s*[uµμ]s\b(?!\s*[=<>!])/), (_, quoted) => quoted ?? "us")
    .replace(unquoted(/\brel\.? l2\b/), (_, quoted) => quoted ?? "rel_l2")
    .replace(/("[^"]*")|\s*([=<>,]|!=)\s*/g, (_, quoted, sign) => quoted ?? sign)
    .replace(/,(?=\w+!?[=<>])/g, " ");
  const words = (tidy.match(/(?:"[^"]*"|\S)+/g) ?? []).filter((word) => !/^(and|&&?)$/i.test(word));
  try {
    if (words.some((word) => /^(or|\|\|?)$/i.test(word)))
      throw new BadFilter("Every word must hold. For either of two values, write kb=8,16.");
    const conditions = words.map((word) => condition(word, rows, winner));
    const found = rows.filter((trial) => conditions.every(([test]) => test(trial)));
    return { rows: found, why: conditions.find(([test]) => !rows.some(test))?.[1] };
  } catch (error) {
    if (!(error instanceof BadFilter)) throw error;
    return { rows: [], why: error.message, refused: true };
  }
}
