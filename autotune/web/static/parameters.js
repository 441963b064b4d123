// What each parameter does to the time: importance, latency by value, and the core grid.

const valueOf = (trial, name) =>
  name === "variant" ? trial.variant : Object.hasOwn(trial.config, name) ? trial.config[name] : undefined;

function importanceList(shares, chosen) {
  return h(
    ".importance",
    shares.map(([name, share]) =>
      h(
        "button.row",
        {
          id: `parameter:${name}`,
          "aria-pressed": name === chosen,
          onclick: () => choose({ parameter: name }),
        },
        h("span", name),
        bar(share ?? 0, "accent"),
        h("span", share == null ? NONE : `${whole(100 * share)}%`),
      ),
    ),
  );
}

function byParameter(study, all, name, suffix) {
  const trials = all.filter((trial) => valueOf(trial, name) !== undefined);
  const values = distinct(trials.map((trial) => valueOf(trial, name))).sort(compare);
  const places = new Map(values.map((value, index) => [value, index]));
  const x = (trial) => places.get(valueOf(trial, name)) + 0.4 * (((trial.number * 0.618) % 1) - 0.5);
  const step = Math.ceil(values.length / (narrow() ? 10 : 24));
  const ticks = [...values.keys()].filter((index) => index % step === 0);
  const [yaxis, offChart] = timeAxis(study, trials, { suffix });
  return [
    chart("parameter", `Latency by ${name}`, variantDots(study, trials, x), {
      xaxis: {
        title: { text: literal(name) },
        tickvals: ticks,
        ticktext: ticks.map((index) => literal(spell(values[index]))),
        range: [-0.6, values.length - 0.4],
        showgrid: false,
      },
      yaxis,
      zoom: `${name} ${trials[0].number}`,
    }),
    offChart,
  ];
}

function heatMap(study, tried, suffix) {
  const cells = groupBy(
    tried.filter((t) => "grid_x" in t.config && "grid_y" in t.config),
    (t) => `${t.config.grid_x}x${t.config.grid_y}`,
  );
  if (!cells.size) return empty("These configs have no grid_x and grid_y.");
  const [xs, ys] = ["grid_x", "grid_y"].map((name) =>
    distinct([...cells.values()].map(([t]) => t.config[name])).sort(compare),
  );
  const fastest = new Map(
    [...cells].map(([key, rows]) => [
      key,
      rows.filter((t) => t.status === "ok" && timed(t)).sort((a, b) => a.score_us - b.score_us)[0],
    ]),
  );
  const times = [...fastest.values()].filter(Boolean).map((trial) => trial.score_us);
  const low = least(times),
    span = Math.log(Math.min(most(times) / low, 3)) || 1;
  const cell = (key) => {
    const trial = fastest.get(key);
    if (!trial)
      return cells.has(key)
        ? h("td.quiet", { title: `${key}: none of ${plural(cells.get(key).length, "trial")} passed` }, "✕")
        : h("td");
    const heat = Math.max(0, 1 - Math.log(trial.score_us / low) / span);
    return h(
      "td",
      {
        style: `--heat:${Math.round(6 + 50 * heat ** 2)}%`,
        class: trial.score_us === low ? "fastest" : null,
      },
      h(
        "a",
        {
          href: trialLink(study.id, trial.number),
          title: `${key}: trial ${trial.number}, the best of ${cells.get(key).length}`,
        },
        trial.score_us === low && "★",
        figure(
          fixed(trial.score_us, trial.score_us < 10 ? 2 : trial.score_us < 100 ? 1 : 0),
          study.latency_source,
        ),
      ),
    );
  };
  return [
    h(
      ".scroll",
      h(
        "table.heat",
        h(
          "tr",
          h("th", "y ╲ x"),
          xs.map((x) => h("th", { scope: "col" }, spell(x))),
        ),
        ys.map((y) =>
          h(
            "tr",
            h("th", { scope: "row" }, spell(y)),
            xs.map((x) => cell(`${x}x${y}`)),
          ),
        ),
      ),
    ),
    note(
      `The best ${study.latency_source} µs${suffix} on each grid. `,
      "★ is the fastest, ✕ had no trial that passed, and blank was not tried.",
    ),
  ];
}

function parametersCard(study, options) {
  const scopes = new Map(study.importance);
  const variant = scopes.has(options.get("variant")) ? options.get("variant") : null;
  const tried = study.rows.filter((trial) => (variant == null ? trial.ranked : trial.variant === variant));
  const unranked = tried.some((trial) => !trial.ranked);
  const trials = tried.filter(timed);
  const mark = (name) =>
    study.rows.some((trial) => trial.variant === name && !trial.ranked) ? `${name} †` : name;
  const picker =
    scopes.size > 2 &&
    choices(
      "variant",
      [...scopes.keys()].map((name) => (name == null ? ["", "All variants"] : [name, mark(name)])),
      variant ?? "",
    );
  const varied = distinct(["variant", ...trials.flatMap((trial) => Object.keys(trial.config))]).filter(
    (name) =>
      distinct(trials.map((trial) => valueOf(trial, name)).filter((value) => value !== undefined)).length > 1,
  );
  const known = new Map(scopes.get(variant));
  const shares = varied
    .map((name) => [name, known.get(name) ?? null])
    .sort((a, b) => (b[1] ?? -1) - (a[1] ?? -1));
  const chosen = varied.includes(options.get("parameter")) ? options.get("parameter") : shares[0]?.[0];
  const suffix = unranked ? " (uncalibrated †)" : "";
  return h(
    "section.card",
    h(".heading", h("h2", "Parameters"), picker),
    study.rows.some((trial) => !trial.ranked) &&
      note(UNRANKED, variant == null && " “All variants” leaves those out."),
    shares.length
      ? h(
          ".split",
          h(
            "",
            h("h3", "Importance"),
            importanceList(shares, chosen),
            note(
              known.size
                ? "How much of the trials' order by latency each explains alone. Choose one to plot it."
                : "Importance needs five timed trials whose times differ.",
            ),
          ),
          h("", h("h3", `Latency by ${chosen}`), byParameter(study, trials, chosen, suffix)),
        )
      : empty("No parameter has been timed at two values yet."),
    h("h3", "Core grid"),
    heatMap(study, tried, suffix),
  );
}
