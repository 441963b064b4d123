// A config as the model needs it, beside the baseline's, with every difference marked.

/** Its parameters. One that differs shows what the baseline has, also where that is another variant. */
function configList(trial, baseline) {
  const own = new Map([["variant", trial.variant], ...Object.entries(trial.config)]);
  const before = baseline
    ? new Map([["variant", baseline.variant], ...Object.entries(baseline.config)])
    : own;
  return h(
    ".config",
    distinct([...own.keys(), ...before.keys()]).map((name) => {
      if (!own.has(name))
        return h("span.changed.gone", h("s", `${name}=${spell(before.get(name))}`), h("i", " baseline only"));
      const same = before.has(name) && spell(before.get(name)) === spell(own.get(name));
      return h(
        same ? "span" : "span.changed",
        `${name}=${spell(own.get(name))}`,
        !same && h("i", before.has(name) ? ` was ${spell(before.get(name))}` : " new"),
      );
    }),
  );
}

/** Code whose lines are marked where `other` does not have them in the same place. */
function markedCode(text, other) {
  const placed = (source) => {
    const parents = [];
    return source.split("\n").map((line) => {
      parents.length = Math.max(0, line.search(/\S/) >> 2);
      const place = `${parents.join("/")}/${line.trim()}`;
      parents.push(line.trim().split(/[=:]/)[0]);
      return [line, place];
    });
  };
  const theirs = new Set(placed(other ?? text).map(([, place]) => place));
  const same = (line, place) => theirs.has(place) || /^\s*[)}\]],?$/.test(line);
  return code(
    text,
    "",
    placed(text).map(([line, place], index) => [
      index > 0 && "\n",
      same(line, place) ? line : h("mark", line),
    ]),
  );
}

function recipeView(study, trial, text) {
  const baseline = trial.is_baseline ? null : study.baseline;
  const nothing = note(
    study.device === "replay"
      ? "A replayed config has no ttnn code."
      : "This variant declares no recipe: its parameters go to its own code.",
  );
  const own = text ? markedCode(text, baseline?.code) : nothing;
  return [
    configList(trial, baseline),
    baseline?.code
      ? h(
          ".pair.recipes",
          h("", h("h3", "This config"), own),
          h("", h("h3", "The baseline"), markedCode(baseline.code, text)),
        )
      : own,
  ];
}
