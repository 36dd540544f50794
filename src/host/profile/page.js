// Draws page.html. Names come from the model, so they enter the page only as text.
"use strict";

const $ = (selector) => document.querySelector(selector);
const profile = JSON.parse($("#profile").textContent);
const tasks = profile.tasks.map(([track, nodes, steps, kernels, begin, end, tiles, bytes]) =>
  ({ track, nodes, steps, kernels, begin, end, tiles, bytes }));
const duration = tasks.reduce((end, task) => Math.max(end, task.end), profile.dsp_us) || 1;

// The steps that take longest get the colours that differ most.
const PALETTE = ["#5b93e0", "#f0973a", "#52b36b", "#e2626b", "#a784dc", "#e3cb4a",
                 "#4fc3c7", "#ea92c8", "#b08a6a", "#b4d168", "#a5c8f2", "#9aa3b2"];
const byTime = profile.steps.toSorted((a, b) => b.time_us - a.time_us);

const state = { from: 0, to: duration, grouping: "nodes", chosen: null, sortBy: null };

const fixed = (value, digits) =>
  value.toLocaleString("en", { minimumFractionDigits: digits, maximumFractionDigits: digits });
const percent = (share) => (share === null ? "–" : `${fixed(100 * share, 0)}%`);
const micros = (us) => `${fixed(us, us < 10 ? 2 : 1)} µs`;
const megabytes = (bytes) => `${fixed(bytes / 1e6, 2)} MB`;
const kibibytes = (bytes) => `${fixed(bytes / 1024, 0)} KiB`;
const colourOf = (step) => PALETTE[byTime.indexOf(profile.steps[step]) % PALETTE.length];
const theme = (name) => getComputedStyle(document.body).getPropertyValue(`--${name}`);

function element(tag, properties, ...children) {
  const created = Object.assign(document.createElement(tag), properties);
  created.append(...children);
  return created;
}

function showHeader() {
  document.title = `${profile.title} – Hexkiln profile`;
  $("h1").textContent = profile.title;
  $("#subtitle").textContent = `${profile.device}; all times are ${profile.timing}. ` +
    `Nodes: ${profile.nodes_npu} on the NPU, ${profile.nodes_cpu} on the CPU. ` +
    `Partitions: ${profile.partitions}.`;
  const figures = [
    [micros(profile.dsp_us), `on the DSP, ${profile.timing}`],
    [micros(profile.total_us), `with FastRPC, ${profile.timing}`],
    [percent(profile.roofline_share), "of the roofline"],
    [fixed(profile.hmx_tiles, 0), "HMX tiles"],
    [megabytes(profile.ddr_bytes), "of DDR traffic"],
  ];
  for (const [value, label] of figures) {
    $("#figures").append(element("div", {}, element("b", {}, value), label));
  }
  profile.steps.forEach((step, index) => {
    const swatch = element("i", { style: `background: ${colourOf(index)}` });
    $("#legend").append(element("span", {}, swatch, step.name));
  });
}

// The timeline

const canvas = $("canvas");
const pen = canvas.getContext("2d");
const LEFT = 104, TOP = 24, ROW = 30, BAR = 24, VTCM_HEIGHT = 64;
const VTCM_TOP = TOP + ROW * profile.units.length + 4;
const HEIGHT = VTCM_TOP + VTCM_HEIGHT + 6;
const TILE_MFLOP = 2 * 32 ** 3 / 1e6;

const plotWidth = () => canvas.clientWidth - LEFT;
const xOf = (us) => LEFT + (us - state.from) / (state.to - state.from) * plotWidth();
const timeAt = (x) => state.from + (x - LEFT) / plotWidth() * (state.to - state.from);

function write(text, x, y, colour, align = "left") {
  Object.assign(pen, { fillStyle: colour, textAlign: align });
  pen.fillText(text, x, y);
}

function drawAxis() {
  const rough = (state.to - state.from) * 110 / plotWidth();
  const power = Math.floor(Math.log10(rough));
  const tick = [1, 2, 5, 10].map((digit) => digit * 10 ** power).find((size) => size >= rough);
  for (let i = Math.ceil(state.from / tick); i * tick <= state.to; ++i) {
    const x = Math.round(xOf(i * tick));
    pen.fillStyle = theme("rule");
    pen.fillRect(x, 2, 1, HEIGHT);
    write(fixed(i * tick, Math.max(0, -power)), x + 4, 10, theme("faint"));
  }
}

// Tasks narrower than a pixel are drawn as thin as they are, so a shade shows how busy a unit is.
function drawTasks(visible, width) {
  const scale = (width - LEFT) / (state.to - state.from);
  for (const task of visible) {
    const left = Math.max(LEFT, LEFT + (task.begin - state.from) * scale);
    const length = Math.min(width, LEFT + (task.end - state.from) * scale) - left;
    const top = TOP + ROW * task.track;
    pen.globalAlpha = state.chosen === null || task[state.grouping] === state.chosen ? 1 : 0.18;
    pen.fillStyle = colourOf(task.steps);
    pen.fillRect(left, top, length > 4 ? length - 0.7 : length, BAR);
    if (length < 60) continue;
    const name = profile[state.grouping][task[state.grouping]].name;
    const fits = Math.floor((length - 8) / 7.2);
    write(name.length > fits ? `…${name.slice(1 - fits)}` : name, left + 4, top + BAR / 2, "#000");
  }
  pen.globalAlpha = 1;
}

// The index of the level in force at that time, or -1.
const levelAt = (us) => profile.vtcm.findLastIndex(([since]) => since <= us);
const vtcmBytes = (index) => profile.vtcm[index]?.[1] ?? 0;

// Each column shows the highest level within it.
function drawVtcm(width) {
  Object.assign(pen, { fillStyle: theme("faint"), globalAlpha: 0.55 });
  const span = state.to - state.from;
  let index = levelAt(state.from);
  for (let x = LEFT; x < width; ++x) {
    const end = state.from + (x + 1 - LEFT) / (width - LEFT) * span;
    let bytes = vtcmBytes(index);
    while (profile.vtcm[index + 1]?.[0] < end) bytes = Math.max(bytes, vtcmBytes(++index));
    pen.fillRect(x, VTCM_TOP + VTCM_HEIGHT, 1, -VTCM_HEIGHT * bytes / profile.vtcm_peak_bytes);
  }
  pen.globalAlpha = 1;
}

function drawLabels() {
  write(`µs, ${profile.timing}`, 0, 10, theme("faint"));
  profile.units.forEach((unit, index) => {
    const y = TOP + ROW * index + BAR / 2;
    write(unit.name, 0, y, theme("ink"));
    write(percent(unit.busy_us / duration), LEFT - 10, y, theme("faint"), "right");
  });
  write("VTCM in use", 0, VTCM_TOP + 12, theme("ink"));
  write("peak", 0, VTCM_TOP + 32, theme("faint"));
  write(kibibytes(profile.vtcm_peak_bytes), 0, VTCM_TOP + 48, theme("faint"));
}

function draw() {
  const width = canvas.clientWidth;
  canvas.style.height = `${HEIGHT}px`;
  Object.assign(canvas, { width: width * devicePixelRatio, height: HEIGHT * devicePixelRatio });
  pen.scale(devicePixelRatio, devicePixelRatio);
  Object.assign(pen, { font: "12px system-ui, sans-serif", textBaseline: "middle" });
  const visible = tasks.filter((task) => task.end > state.from && task.begin < state.to);
  drawAxis();
  drawTasks(visible, width);
  drawVtcm(width);
  drawLabels();
}

let frame = 0;
function view(from, length) {
  length = Math.min(duration, length);
  state.from = Math.min(Math.max(0, from), duration - length);
  state.to = state.from + length;
  cancelAnimationFrame(frame);
  frame = requestAnimationFrame(draw);
}

function taskAt(event) {
  if (event.offsetX < LEFT) return undefined;
  const track = Math.floor((event.offsetY - TOP) / ROW);
  const near = (pixels) => {
    const [from, to] = [timeAt(event.offsetX - pixels), timeAt(event.offsetX + pixels)];
    return tasks.find((task) => task.track === track && task.end >= from && task.begin <= to);
  };
  return near(0) ?? near(2);
}

function describe(task) {
  const node = profile.nodes[task.nodes];
  const us = task.end - task.begin;
  const rate = (amount, unit) => (us > 0 ? `, ${fixed(amount / us, 1)} ${unit}` : "");
  const lines = [
    [node.op, profile.steps[task.steps].name, profile.kernels[task.kernels].name]
      .filter(Boolean).join(" › "),
    `${micros(us)} on ${profile.units[task.track].name}, from ${micros(task.begin)}`,
    task.tiles && `${fixed(task.tiles, 0)} tiles${rate(task.tiles * TILE_MFLOP, "TFLOP/s")}`,
    task.bytes && `${fixed(task.bytes, 0)} bytes of DDR${rate(task.bytes / 1e3, "GB/s")}`,
  ];
  return [element("b", {}, node.name), `\n${lines.filter(Boolean).join("\n")}`];
}

function showTip(event) {
  const [tip, task, us] = [$("#tip"), taskAt(event), timeAt(event.offsetX)];
  tip.hidden = !task && (event.offsetY < VTCM_TOP || event.offsetX < LEFT);
  if (tip.hidden) return;
  const vtcm = () => [`${kibibytes(vtcmBytes(levelAt(us)))} of VTCM at ${micros(us)}`];
  tip.replaceChildren(...(task ? describe(task) : vtcm()));
  tip.style.left = "0";
  const room = document.documentElement.clientWidth - tip.offsetWidth - 8;
  tip.style.left = `${Math.min(event.clientX + 14, room)}px`;
  tip.style.top = `${event.clientY + 16}px`;
}

function listen() {
  const SHORTEST_VIEW_US = 0.1;
  let dragged = 0;
  canvas.addEventListener("wheel", (event) => {
    event.preventDefault();
    const before = state.to - state.from;
    const length = Math.max(SHORTEST_VIEW_US, before * Math.exp(event.deltaY / 400));
    const anchor = timeAt(event.offsetX);
    const shift = event.deltaX / plotWidth() * length;
    view(anchor - (anchor - state.from) * length / before + shift, length);
  }, { passive: false });
  canvas.onpointerdown = () => { dragged = 0; };
  canvas.onpointermove = (event) => {
    showTip(event);
    if (!event.buttons) return;
    dragged += Math.abs(event.movementX);
    view(timeAt(LEFT - event.movementX), state.to - state.from);
  };
  canvas.onpointerleave = () => { $("#tip").hidden = true; };
  canvas.onclick = (event) => dragged < 4 && choose(taskAt(event)?.[state.grouping] ?? null);
  canvas.ondblclick = () => { choose(null); view(0, duration); };
  addEventListener("resize", draw);
  matchMedia("(prefers-color-scheme: dark)").onchange = draw;
}

// The table

const COLUMNS = [
  ["name", "Name", String],
  ["op", "Operator", String],
  ["steps", "Runs as", String],
  ["time_us", "Time, µs", (us) => fixed(us, 1)],
  ["hmx_us", "HMX", (us) => fixed(us, 1)],
  ["hvx_us", "HVX", (us) => fixed(us, 1)],
  ["ddr_us", "DDR", (us) => fixed(us, 1)],
  ["roofline_share", "Roofline", percent],
  ["bound", "Bound by", String],
  ["tasks", "Tasks", (count) => fixed(count, 0)],
  ["hmx_tiles", "HMX tiles", (count) => fixed(count, 0)],
  ["ddr_bytes", "Traffic", megabytes],
];

function choose(index) {
  state.chosen = index;
  draw();
  showTable();
}

function reveal(index) {
  const own = tasks.filter((task) => task[state.grouping] === index);
  const length = own.reduce((end, task) => Math.max(end, task.end), 0) - own[0].begin;
  const again = index === state.chosen;
  view(own[0].begin - length / 4, again ? duration : Math.max(1, 1.5 * length));
  choose(again ? null : index);
}

function showTable() {
  const columns = COLUMNS.filter(([key]) => profile[state.grouping].some((row) => key in row));
  const button = (grouping) => element("button", {
    ariaPressed: String(grouping === state.grouping),
    onclick: () => { state.grouping = grouping; choose(null); },
  }, `By ${grouping.slice(0, -1)}`);
  $("#groupings").replaceChildren(button("nodes"), " ", button("steps"), " ", button("kernels"));
  $("thead tr").replaceChildren(...columns.map(([key, title]) => element("th", {
    ariaSort: key === state.sortBy ? "other" : null,
    onclick: () => { state.sortBy = key === state.sortBy ? null : key; showTable(); },
  }, title)));

  const rows = [...profile[state.grouping].entries()];
  const order = (a = "", b = "") =>
    typeof (a ?? 0) === "number" ? b - a : `${a}`.localeCompare(b);
  if (state.sortBy) rows.sort(([, a], [, b]) => order(a[state.sortBy], b[state.sortBy]));
  const longest = rows.reduce((us, [, row]) => Math.max(us, row.time_us), 0);
  const cell = (row, [key, , format]) => {
    const bar = `var(--bar) ${100 * row.time_us / longest}%`;
    const style = key === "time_us" ? `background: linear-gradient(to left, ${bar}, #0000 0)` : "";
    return element("td", { style }, key in row ? format(row[key]) : "");
  };
  $("tbody").replaceChildren(...rows.map(([index, row]) => element("tr", {
    className: index === state.chosen ? "chosen" : "",
    onclick: () => reveal(index),
  }, ...columns.map((column) => cell(row, column)))));
}

showHeader();
showTable();
listen();
draw();
