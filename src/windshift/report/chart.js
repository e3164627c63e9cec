// Turns what timeline.py prepared into a Plotly figure. No text here comes from the user's data.
"use strict";

const MARGIN = { l: 56, r: 16, t: 0, b: 30 };
const GAP = 30; // pixels above each panel, for its title
const STEP_SIZE = 400; // labels or rows: fewer in a step make a rate too noisy to read
const FEWEST_STEPS = 30;
const DATE_LENGTHS = [4, 7, 10, 13, 16, 19]; // of an ISO date, to the year, month, ... second
const TICK_ROOM = 95;

const colour = (name) => getComputedStyle(document.body).getPropertyValue(`--${name}`).trim();
const thousands = (number) => number.toLocaleString("en-US");
const sum = (values) => values.reduce((total, value) => total + value, 0);
const figure = (value, share) =>
  value.toLocaleString("en-US", { style: share ? "percent" : "decimal", maximumSignificantDigits: 3 });

function span(clock, from, to) {
  const rows = `rows ${thousands(from)} to ${thousands(to - 1)}`;
  const date = clock.findLast(([row]) => row <= from)?.[1];
  return date ? `${rows}<br>from about ${date.slice(0, 16).replace("T", " ")}` : rows;
}

// Rows are evenly spaced, so that bursts, gaps and times out of order hide none of them.
// A tick stands where the date turns, in the coarsest unit that turns often enough.
function dateTicks(clock, [first, last], width) {
  const inView = clock.filter(([row]) => row >= first && row <= last);
  const turning = (length) =>
    inView.filter(([, date], at) => at && date.slice(0, length) !== inView[at - 1][1].slice(0, length));
  const length = DATE_LENGTHS.find((each) => turning(each).length >= 3);
  const nearest = clock.findLast(([row]) => row <= (first + last) / 2) ?? clock[0];
  const dates = length ? turning(length) : [[(first + last) / 2, nearest[1]]];
  const shown = length === 13 || !length ? 16 : length;
  const room = ((shown > 10 ? 1.4 : 1) * TICK_ROOM * (last - first)) / width;
  const ticks = { tickvals: [], ticktext: [] };
  const stride = Math.ceil((dates.length * room) / (last - first));
  for (const [row, date] of dates.filter((_, at) => at % stride === 0)) {
    if (row - (ticks.tickvals.at(-1) ?? -Infinity) < 0.8 * room || last - row < room / 4) continue;
    ticks.tickvals.push(row);
    ticks.ticktext.push(date.slice(0, shown).replace("T", " "));
  }
  return ticks;
}

function stairs(edges, values, line) {
  return {
    x: values.flatMap((_, at) => [edges[at], edges[at + 1]]),
    y: values.flatMap((value) => [value, value]),
    mode: "lines", hoverinfo: "skip", line,
  };
}

function bars(edges, y, more) {
  const x = y.map((_, at) => (edges[at] + edges[at + 1]) / 2);
  return { type: "bar", x, y, width: y.map((_, at) => edges[at + 1] - edges[at]), ...more };
}

function hovers(edges, y, clock, describe) {
  const hovertext = y.map((value, at) =>
    value === null ? "" : `${describe(at)}<br>${span(clock, edges[at], edges[at + 1])}`);
  return bars(edges, y, { hovertext, hoverinfo: "text", marker: { opacity: 0 } });
}

function metricPanel(metric, { clock, rows }, [first, last]) {
  const { name, share, pooled, edges, realized, estimate, low, high, reference } = metric;
  const color = colour("link");
  const shown = (value) => figure(value, share);
  const main = realized.map((value, at) => estimate?.[at] ?? value);
  const describe = (at) => [
    estimate?.[at] != null && `estimate <b>${shown(estimate[at])}</b>` +
      (low[at] === null || high[at] === null ? "" : ` (${shown(low[at])} to ${shown(high[at])})`),
    realized[at] !== null && `on labelled rows <b>${shown(realized[at])}</b>`,
  ].filter(Boolean).join("<br>");
  const traces = [hovers(edges, main, clock, describe), stairs(edges, main, { color, width: 2 })];
  if (estimate) {
    const heights = high.map((value, at) => (value === null ? null : value - low[at]));
    const marker = { color, opacity: 0.2, line: { width: 0 } };
    traces.push(bars(edges, heights, { base: low, marker, hoverinfo: "skip" }), {
      x: traces[0].x, y: realized, mode: "markers", hoverinfo: "skip",
      marker: { color: colour("ink"), size: realized.length > 150 ? 3 : 5 },
    });
  }
  if (reference !== null) {
    traces.push(stairs([0, rows], [reference], { color: colour("soft"), width: 1.5, dash: "6px,4px" }));
  }
  const inView = (_, at) => edges[at + 1] > first && edges[at] < last;
  const values = [realized, low ?? [], high ?? []].flatMap((each) => each.filter(inView));
  const known = [...values, reference].filter((value) => value !== null);
  const [least, most] = known.length ? [Math.min(...known), Math.max(...known)] : [0, 1];
  const pad = 0.08 * (most - least || Math.abs(most) || 1);
  const title = `${name}, ${pooled > 1 ? `as the mean of ${pooled} windows` : "by window"}`;
  return { title, share, height: 190, traces, range: [least - pad, most + pad] };
}

// Bins are pooled to suit the view, so zooming adds detail. None is pooled across an onset.
function pooledBins({ bin, events }, trials, [first, last], width) {
  const [start, stop] = [Math.floor(first / bin), Math.min(Math.ceil(last / bin), trials.length)];
  const steady = sum(trials.slice(start, stop)) / STEP_SIZE;
  const steps = Math.min(Math.max(steady, FEWEST_STEPS), width / 4);
  const onsets = events.filter(([, tone]) => tone !== "input").map(([, , onset]) => Math.round(onset / bin));
  const inside = [...new Set(onsets)].filter((at) => at > start && at < stop).sort((a, b) => a - b);
  const breaks = [start, ...(inside.length < FEWEST_STEPS ? inside : []), stop];
  const size = Math.max((stop - start) / steps, 1);
  return breaks.slice(1).flatMap((end, at) => {
    const count = Math.floor((end - breaks[at]) / size) || 1;
    return Array.from({ length: count }, (_, n) => breaks[at] + Math.floor((n * (end - breaks[at])) / count));
  }).concat(stop);
}

function ratePanel({ title, hits, trials, of, share = true, height, tone }, timeline, range, width) {
  const firsts = pooledBins(timeline, trials, range, width);
  const pooled = (values) => firsts.slice(1).map((end, at) => sum(values.slice(firsts[at], end)));
  const edges = firsts.map((at) => Math.min(at * timeline.bin, timeline.rows));
  const [sums, sizes] = [pooled(hits), pooled(trials)];
  const rates = sums.map((total, at) => (sizes[at] ? total / sizes[at] : null));
  const describe = (at) => `<b>${figure(rates[at], share)}</b> on ${thousands(sizes[at])} ${of}`;
  const line = stairs(edges, rates, { color: colour(tone), width: 1.5 });
  const traces = [hovers(edges, rates, timeline.clock, describe), line];
  return { title, share, height, traces, range: [0, 1.1 * Math.max(...rates) || 0.01] };
}

function panelsOf(timeline, metric, range, width) {
  const { rows, bin, regression, counts } = timeline;
  const sizes = counts.labels.map((_, at) => Math.min(bin, rows - at * bin));
  const rates = [
    sum(counts.scored) && {
      title: `${regression ? "mean absolute error" : "error rate"} on labelled rows`, share: !regression,
      hits: counts.losses, trials: counts.scored, of: "labels", height: 90, tone: "ink",
    },
    counts.compared && {
      title: "disagreement of two models",
      hits: counts.disagreed, trials: counts.compared, of: "rows", height: 50, tone: "soft",
    },
    sum(counts.labels) && sum(counts.labels) < rows && {
      title: "share of rows labelled", hits: counts.labels, trials: sizes, of: "rows", height: 45, tone: "soft",
    },
  ];
  const panels = rates.filter(Boolean).map((each) => ratePanel(each, timeline, range, width));
  return metric ? [metricPanel(metric, timeline, range), ...panels] : panels;
}

function band([, tone, onset, row]) {
  const color = colour(tone);
  const tall = { yref: "paper", y0: 0, y1: 1, layer: "below" };
  return [
    { ...tall, type: "rect", x0: onset, x1: row, fillcolor: color, opacity: 0.15, line: { width: 0 } },
    { ...tall, type: "line", x0: row, x1: row, line: { color, width: 1 } },
  ];
}

function chartOf(timeline, metric, range, width, banded) {
  const panels = panelsOf(timeline, metric, range, width);
  const height = sum(panels.map((panel) => GAP + panel.height)) || GAP;
  const inner = width - MARGIN.l - MARGIN.r;
  const ticks = timeline.clock.length
    ? dateTicks(timeline.clock, range, inner)
    : { tickformat: ",d", tickprefix: "row ", showtickprefix: "first", nticks: Math.min(Math.floor(inner / TICK_ROOM) + 1, range[1] - range[0] + 1) };
  const layout = {
    width, height: height + MARGIN.b, margin: MARGIN, showlegend: false, barmode: "overlay",
    paper_bgcolor: "rgba(0,0,0,0)", plot_bgcolor: "rgba(0,0,0,0)",
    font: { family: getComputedStyle(document.body).fontFamily, size: 12, color: colour("soft") },
    dragmode: matchMedia("(any-pointer: coarse)").matches ? false : "zoom", // a finger scrolls the page
    hovermode: "x",
    hoverlabel: { align: "left", bgcolor: colour("sheet"), bordercolor: colour("soft"), font: { color: colour("ink") } },
    shapes: banded.flatMap(band),
    annotations: [],
    xaxis: {
      ...ticks, range: [...range], minallowed: 0, maxallowed: timeline.rows, anchor: "free", position: 0,
      tickangle: 0, showgrid: false, zeroline: false, ticks: "outside", tickcolor: colour("before"),
      showline: true, linecolor: colour("before"),
    },
    yaxis: { visible: false, fixedrange: true },
  };
  let top = height;
  const traces = panels.flatMap((panel, at) => {
    top -= GAP;
    layout[`yaxis${at ? at + 1 : ""}`] = {
      domain: [(top - panel.height) / height, top / height], fixedrange: true, range: panel.range,
      nticks: panel.height > 100 ? 6 : 3, tickformat: panel.share ? ".2~%" : "",
      ticklabelstandoff: 6, gridcolor: colour("rule"), zerolinecolor: colour("rule"),
    };
    layout.annotations.push({
      text: `<b>${panel.title}</b>`, x: 0, y: top / height, xref: "paper", yref: "paper", xanchor: "left",
      yanchor: "bottom", yshift: 3, showarrow: false, font: { color: colour("ink") }, bgcolor: colour("sheet"),
    });
    top -= panel.height;
    return panel.traces.map((trace) => ({ ...trace, yaxis: `y${at ? at + 1 : ""}` }));
  });
  return { traces, layout };
}
