// Routes, data and following. The address holds all of a view's state, so every view can be linked to.

const POLL_MS = 2000;
const ROUTES = [
  [/^\/?$/, overviewPage],
  [/^\/history$/, historyPage],
  [/^\/model$/, modelPage],
  [/^\/study\/(\d+)$/, studyPage],
  [/^\/study\/(\d+)\/trials$/, trialsPage],
  [/^\/study\/(\d+)\/trial\/(\d+)$/, trialPage],
];
const byId = (id) => document.getElementById(id);
const main = document.querySelector("main");
const served = !byId("data/overview");
const loaded = new Map();
const places = new Map(); // where the reader was, by entry in the browser's history
let shownPath,
  shownEntry,
  turn = 0,
  stamps;

class Missing extends Error {}

async function ask(name) {
  const response = await fetch(`data/${name}`).catch(() => {
    throw new Error("The dashboard's server does not answer.");
  });
  if (!response.ok) throw new (response.status === 404 ? Missing : Error)(await response.text());
  return response.json();
}

async function unpack(name) {
  const [, all, number] = name.match(/^(.*\/trial)\/(\d+)$/) ?? [];
  const found = all ? (await load(all))[number] : byId(`data/${name}`);
  if (!found) throw new Missing("This file has no such study or trial.");
  if (all) return found;
  const bytes = Uint8Array.from(atob(found.textContent), (char) => char.charCodeAt(0));
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"))).json();
}

function load(name) {
  if (!loaded.has(name)) {
    if (loaded.size > 20) loaded.clear();
    loaded.set(
      name,
      (served ? ask : unpack)(name).catch((error) => {
        loaded.delete(name);
        throw error;
      }),
    );
  }
  return loaded.get(name);
}

function address() {
  const [, path, query] = location.hash.match(/^#?([^?]*)\??(.*)$/);
  return [path, new URLSearchParams(query)];
}

function choose(changes) {
  const [path, options] = address();
  for (const [name, value] of Object.entries(changes))
    value === "" ? options.delete(name) : options.set(name, value);
  history.replaceState(history.state, "", `#${path}${options.size ? "?" : ""}${options}`);
  show();
}

function trouble(error) {
  byId("trouble").hidden = !error;
  byId("trouble").textContent = error
    ? `${error.message} This page may be out of date${served ? ", and keeps trying" : ""}.`
    : "";
  if (served) tellFreshness();
}

const scrollers = () => [...main.querySelectorAll(".scroll, pre, .importance")];
const readersPlace = () => ({
  top: scrollY,
  inner: scrollers().map((node) => [node.scrollLeft, node.scrollTop]),
});

/** A way to give the focus back after a redraw: to the node of the same id, or else to the link of the same
 *  target or the control of the same kind, and of several to the one of the same rank. */
function focusKeeper() {
  const focused = document.activeElement;
  const kind = (node) => node.id || node.getAttribute("href") || node.className;
  const alike = () =>
    [...main.querySelectorAll(focused.localName)].filter((node) => kind(node) === kind(focused));
  const rank = alike().indexOf(focused);
  return () => {
    if (rank < 0 || focused.isConnected) return;
    const twin = alike()[rank] ?? alike().at(-1);
    (twin?.disabled ? twin.parentNode.querySelector(":enabled") : twin)?.focus({ preventScroll: true });
  };
}

/** Put a view on the page. A redraw keeps the focus and leaves kept nodes where they are.
 *  It and Back keep every scroll position. */
function place(path, nodes) {
  const same = path === shownPath,
    refocus = focusKeeper();
  if (!history.state) history.replaceState({ entry: Math.random() }, "");
  places.set(shownEntry, readersPlace());
  const known = places.get(history.state.entry) ?? history.state.place ?? (same ? readersPlace() : null);
  shownEntry = history.state.entry;
  const wanted = nodes.flat(Infinity).filter(Boolean);
  for (const old of [...main.childNodes]) if (!wanted.includes(old)) old.remove();
  wanted.forEach(
    (node, index) => node.parentNode === main || main.insertBefore(node, main.childNodes[index] ?? null),
  );
  const fastest = main.querySelector(".fastest");
  if (known) scrollers().forEach((node, index) => node.scrollTo(...(known.inner[index] ?? [0, 0])));
  else if (fastest) fastest.closest(".scroll").scrollLeft = fastest.offsetLeft - innerWidth / 2;
  if (same) refocus();
  scrollTo(0, known?.top ?? 0);
  shownPath = path;
  document.title = `${main.querySelector("h1").firstChild.textContent} · ttnn-autotune`;
  for (const view of document.querySelectorAll("header nav a"))
    view.ariaCurrent = view.hash === `#${path || "/"}` ? "page" : null;
}

async function show() {
  const mine = ++turn,
    [path, options] = address();
  main.ariaBusy = "true";
  if (path !== shownPath) {
    for (const node of kept.values()) if (node.data) Plotly.purge(node);
    kept.clear();
  }
  try {
    const [pattern, page] = ROUTES.find(([pattern]) => pattern.test(path)) ?? [];
    if (!page) throw new Missing("There is no such page.");
    if (page === studyPage) loadPlotly().catch(() => {}); // beside the data; the charts report a failure
    const nodes = await page(options, ...path.match(pattern).slice(1));
    if (mine !== turn) return;
    place(path, nodes);
    await drawCharts(() => mine === turn);
  } catch (error) {
    if (mine !== turn) return;
    if (error instanceof Missing)
      place(path, [
        h("h1", "Not found"),
        card(null, empty(`${error.message} `, link("#/", "Back to the overview"))),
      ]);
    else {
      trouble(error);
      stamps = null; // so that the next pulse tries again
    }
  }
  if (mine === turn) main.ariaBusy = "false";
}

function tellFreshness() {
  const paused = !getSelection().isCollapsed;
  byId("paused").hidden = !paused;
  byId("freshness").textContent = paused ? "paused" : byId("trouble").hidden ? "live" : "not answering";
}

/** Redraw when what is shown has changed, but not while the reader is selecting or pressing something. */
async function follow() {
  let pause = POLL_MS;
  try {
    if (!document.hidden && getSelection().isCollapsed && !main.matches(":active")) {
      const started = performance.now(),
        now = await ask("pulse"),
        before = stamps;
      const [, id] = address()[0].match(/^\/study\/(\d+)/) ?? [];
      stamps = now;
      trouble(null);
      if (JSON.stringify(now) !== JSON.stringify(before)) {
        loaded.clear();
        if (!id || !before || now[id] !== before[id]) await show();
      }
      pause = Math.max(POLL_MS, 5 * (performance.now() - started)); // a large study is redrawn less often
    }
  } catch (error) {
    trouble(error);
  }
  setTimeout(follow, pause);
}

function setTheme(name) {
  document.documentElement.dataset.theme = name;
  if (shownPath != null) show();
}

async function start() {
  const system = matchMedia("(prefers-color-scheme: dark)");
  const remembered = (...choice) => {
    try {
      return choice.length ? localStorage.setItem("theme", ...choice) : localStorage.getItem("theme");
    } catch {
      // storage may be switched off
      return null;
    }
  };
  const systemTheme = () => (system.matches ? "dark" : "light");
  (system.onchange = () => setTheme(remembered() || systemTheme()))();
  byId("theme").onclick = () => {
    const other = document.documentElement.dataset.theme === "dark" ? "light" : "dark";
    remembered(other === systemTheme() ? "" : other);
    setTheme(other);
  };
  let width = innerWidth,
    resizing;
  onresize = () => {
    if (innerWidth === width) return;
    width = innerWidth;
    clearTimeout(resizing);
    resizing = setTimeout(show, 150);
  };
  history.scrollRestoration = "manual";
  onhashchange = show;
  onpagehide = () => history.replaceState({ ...history.state, place: readersPlace() }, "");
  if (served) {
    document.onselectionchange = tellFreshness;
    stamps = await ask("pulse").catch(trouble);
  } else {
    byId("snapshot").textContent =
      `A snapshot as of ${when((await load("overview")).read_at)}. It does not refresh.`;
  }
  await show();
  if (served) setTimeout(follow, POLL_MS);
  setTimeout(() => loadPlotly().catch(trouble), 300); // while the overview is being read
}

start();
