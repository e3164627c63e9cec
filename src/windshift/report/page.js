// The page's controls: the key, the metric, the zoom and the events' markers.
"use strict";

const SLOT = 36; // pixels for a column of markers
const STACKED = 3; // markers in a column; more become one button that zooms in on them

const byId = (id) => document.getElementById(id);
const all = (selector) => [...document.querySelectorAll(selector)];
const timelines = JSON.parse(byId("timelines").textContent);
const chart = byId("chart");
const view = { key: 0, range: null, width: 0 };

const cardOf = (number) => byId(`event-${view.key}-${number}`);
const narrowest = () => Math.min(4 * timelines[view.key].bin, timelines[view.key].rows);

function zoom(first, last) {
  const { rows } = timelines[view.key];
  const size = Math.min(Math.max(Math.round(last - first), narrowest()), rows);
  const start = Math.min(Math.max(Math.round((first + last - size) / 2), 0), rows - size);
  view.range = [start, start + size];
  draw();
}

function highlight(number) {
  for (const each of all(".chosen")) each.classList.remove("chosen");
  const marker = document.querySelector(`[data-marker="${number}"]`);
  for (const each of [cardOf(number), marker]) each?.classList.add("chosen");
  return marker;
}

function openCard(number) {
  highlight(number);
  Plotly.Fx.unhover(chart);
  cardOf(number).focus({ preventScroll: true });
  cardOf(number).scrollIntoView();
}

function zoomOn(events) {
  const [first, last] = [events[0][3], events.at(-1)[3]];
  const reach = (last - first) / 10;
  zoom(first - reach, last + reach);
  byId("markers").querySelector("button")?.focus();
}

function button(text, className, label, onclick) {
  const made = Object.assign(document.createElement("button"), { className, onclick, title: label });
  made.setAttribute("aria-label", label);
  made.textContent = text;
  return made;
}

function marker(event) {
  const [number, tone, , row] = event;
  const summary = cardOf(number)?.querySelector("h4").textContent;
  const label = `Event ${number}: ${summary ?? `at row ${thousands(row)}; its card is left out`}`;
  const made = button(number, `marker ${tone}`, label, () => (summary ? openCard(number) : zoomOn([event])));
  made.dataset.marker = number;
  return made;
}

function drawMarkers(events) {
  const [first, last] = view.range;
  const inner = view.width - MARGIN.l - MARGIN.r;
  const columns = [];
  for (const event of events) {
    const x = MARGIN.l + ((event[3] - first) / (last - first)) * inner;
    if (!columns.length || x - columns.at(-1).x >= SLOT) columns.push({ x, members: [] });
    columns.at(-1).members.push(event);
  }
  const canZoom = last - first > narrowest();
  byId("markers").replaceChildren(...columns.map(({ x, members }) => {
    const column = document.createElement("div");
    column.style.left = `${x}px`;
    const label = `Zoom in on events ${members[0][0]} to ${members.at(-1)[0]}`;
    const crowd = button(`×${members.length}`, "marker crowd", label, () => zoomOn(members));
    column.append(...(members.length > STACKED && canZoom ? [crowd] : members.map(marker)));
    return column;
  }));
  return columns;
}

function draw() {
  const timeline = timelines[view.key];
  const [first, last] = view.range;
  view.width = chart.clientWidth;
  if (!view.width) return; // in a frame that is not shown yet
  const events = timeline.events.filter(([, , , row]) => row >= first && row <= last);
  const columns = drawMarkers(events);
  const roomy = events.length <= STACKED * columns.length && events.length * SLOT <= view.width;
  const metric = timeline.metrics[byId("metric").selectedIndex];
  const { traces, layout } = chartOf(timeline, metric, view.range, view.width, roomy ? events : []);
  byId("blank").hidden = Boolean(traces.length || timeline.events.length);
  const drawn = new Set(events.flatMap(([, tone]) => ["event", `${tone}-event`]));
  for (const each of all("[data-if]")) each.hidden = !drawn.has(each.dataset.if) && metric?.[each.dataset.if] == null;
  const isOff = {
    earlier: first === 0, later: last === timeline.rows, closer: last - first <= narrowest(),
    wider: last - first === timeline.rows, whole: last - first === timeline.rows,
  };
  for (const [id, off] of Object.entries(isOff)) byId(id).setAttribute("aria-disabled", off);
  const isNew = !chart.on;
  Plotly.react(chart, traces, layout, { displayModeBar: false, doubleClick: false, showTips: false });
  if (isNew) {
    chart.on("plotly_relayout", (change) => "xaxis.range[0]" in change && zoom(...chart.layout.xaxis.range));
    chart.on("plotly_doubleclick", byId("whole").onclick);
  }
}

function choose(key) {
  const { rows, metrics } = timelines[key];
  Object.assign(view, { key, range: [0, rows] });
  all(".view").forEach((each, at) => (each.hidden = at !== key));
  all("[data-key]").forEach((each, at) => each.setAttribute("aria-current", at === key));
  all(".view")[key].querySelector(".lead").after(byId("timeline"));
  if (byId("key")) byId("key").selectedIndex = key;
  byId("metric").replaceChildren(...metrics.map(({ name }) => new Option(name)));
  byId("metric").hidden = metrics.length < 2;
  draw();
}

// Each moves the view's two ends by these shares of its width.
const MOVES = { earlier: [-0.5, -0.5], later: [0.5, 0.5], closer: [0.25, -0.25], wider: [-0.5, 0.5] };
for (const [id, moves] of Object.entries(MOVES)) {
  byId(id).onclick = () => zoom(...view.range.map((end, at) => end + moves[at] * (view.range[1] - view.range[0])));
}
byId("whole").onclick = () => zoom(0, timelines[view.key].rows);
byId("metric").onchange = draw;
byId("key")?.addEventListener("change", ({ target }) => choose(target.selectedIndex));
byId("to-notes")?.addEventListener("click", () => byId("run").scrollIntoView());
for (const each of all("[data-key]")) {
  each.onclick = () => {
    choose(Number(each.dataset.key));
    byId("chooser").scrollIntoView();
  };
}
for (const each of all("[data-event]")) {
  each.onclick = () => {
    const { rows, events } = timelines[view.key];
    const [number, , onset, row] = events.find(([at]) => at === Number(each.dataset.event));
    const reach = Math.max(3 * (row - onset), rows / Math.max(events.length, 20));
    zoom(onset - reach, row + reach);
    highlight(number)?.focus({ preventScroll: true });
    byId("timeline").scrollIntoView();
  };
}

// The chart is drawn in pixels and fixed colours, so paper and the theme each need a new drawing.
for (const [name, printing] of [["beforeprint", true], ["afterprint", false]]) {
  addEventListener(name, () => {
    document.documentElement.classList.toggle("printing", printing);
    draw();
  });
}
matchMedia("(prefers-color-scheme: dark)").onchange = draw;
addEventListener("scroll", () => chart.on && Plotly.Fx.unhover(chart), { passive: true });
choose(0);
new ResizeObserver(() => chart.clientWidth !== view.width && requestAnimationFrame(draw)).observe(chart);
