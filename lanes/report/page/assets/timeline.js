// Each lane's phases over time. All bars of one colour are one path, so a large run stays light.
// Several runs follow each other with no gap, each with its own clock.

const AXIS_HEIGHT = run.runs.length > 1 ? 36 : 20;
const HOLDUP_HEIGHT = 25;
const MOST_ZOOM = 512;
const TICKS = [0.01, 0.05, 0.1, 0.5, 1, 2, 5, 10, 30, 60, 120, 300, 600, 1800, 3600, 7200, 21600, 86400];

const laneName = (lane) => (lane >= run.first_checker ? `check ${lane - run.first_checker + 1}` : `lane ${lane}`);
const runAt = (seconds) => run.runs.findLast((each) => each.offset <= seconds + 0.001) ?? run.runs[0];
const isStall = (wait) => wait.limit !== "agents";

function timeInRun(seconds) {
  const within = runAt(seconds);
  return duration(Math.max(0, seconds - within.offset)) + (run.runs.length > 1 ? ` of run ${run.runs.indexOf(within) + 1}` : "");
}

// The lanes and the checkers, and below them what limited the run and each agent that was paused.
function timelineRows() {
  const jobs = run.timeline.map(({ lane, task_id: id, spans: phases, checked }) =>
    ({ id, lane, phases, checked, start: phases[0].start, end: phases.at(-1).end }));
  const pauses = run.pauses.map(({ agent, start, end, reason }) =>
    ({ agent, start, end, kind: "stalled", name: `${agent} paused`, detail: reason }));
  const lanes = Map.groupBy(jobs, (job) => job.lane), agents = Map.groupBy(pauses, (pause) => pause.agent);
  const limits = run.waits.map((wait) => ({
    ...wait, kind: isStall(wait) ? "stalled" : "limit", name: run.limit_names[wait.limit],
    detail: wait.waits_for && `Waiting for ${wait.waits_for}`,
  }));
  const height = lanes.size <= 24 ? 25 : lanes.size <= 48 ? 13 : 6;
  const rows = [
    ...[...lanes].sort(([a], [b]) => a - b).map(([lane, jobs]) => ({ name: laneName(lane), jobs, height })),
    ...[["limited by", limits], ...agents].filter(([, holdups]) => holdups.length)
      .map(([name, holdups]) => ({ name: shortened(name, 10), holdups, height: HOLDUP_HEIGHT })),
  ];
  let top = AXIS_HEIGHT;
  for (const row of rows) {
    row.top = top;
    top += row.height;
  }
  return rows;
}

function attemptOf(job) {
  const middle = (job.start + job.end) / 2, within = runAt(middle);
  const time = Date.parse(within.started_at) + (middle - within.offset) * 1000;
  return taskById.get(job.id)?.attempts.findLast((attempt) => Date.parse(attempt.start_time) <= time);
}

// A job that only gates saved work is not to blame for the attempt that made that work.
function failureOf(job) {
  const attempt = attemptOf(job);
  return attempt?.run_id === runAt((job.start + job.end) / 2).run_id ? attempt.failure : null;
}

const hasFailed = (job) => (job.checked ? !job.checked.passed : failureOf(job)?.is_fault);

const isCritical = (job) =>
  critical.has(job.id) && run.critical_steps.some((step) => step.task_id === job.id && runAt(step.start) === runAt(job.start));

function labelOf({ id, checked }) {
  if (id !== null || !checked) return id;
  return checked.tasks > 1 ? `${number(checked.tasks)} tasks` : checked.task_ids[0] ?? "the target";
}

function drawRows(rows, width) {
  const scale = (width - 2) / Math.max(run.seconds, 0.001), height = rows.at(-1).top + rows.at(-1).height;
  const x = (seconds) => +(1 + seconds * scale).toFixed(1);
  const box = ({ start, end }, top, tall) => `M${x(start)} ${top}H${Math.max(x(end), x(start) + 0.3)}v${tall}H${x(start)}z`;
  const paths = new Map([["shade", ""], ["grid", ""], ...Object.keys(run.phase_seconds).map((phase) => [`bars phase-${phase}`, ""])]);
  const add = (kind, shape) => paths.set(kind, (paths.get(kind) ?? "") + shape);
  const labels = [], overlays = [];
  let seams = "";
  // A stub such as "ap…" names nothing, so a bar gets the first name that fits, or ten letters or more of the last.
  function label({ start, end }, y, ...names) {
    const room = Math.floor(((end - start) * scale - 7) / 6.4);
    const text = names.find((name) => name.length <= room) ?? (room >= 10 && shortened(names.at(-1), room));
    if (text) labels.push(svg("text", { class: "label", x: x(start) + 5, y }, text));
  }

  const tick = TICKS.find((seconds) => seconds * scale >= 80) ?? TICKS.at(-1);
  run.runs.forEach(({ offset, seconds, started_at: started }, index) => {
    for (let at = 0; at <= seconds; at += tick) {
      add("grid", `M${x(offset + at)} ${AXIS_HEIGHT - 16}V${height}`);
      if ((seconds - at) * scale > 48) labels.push(svg("text", { x: x(offset + at) + 4, y: AXIS_HEIGHT - 7 }, at ? duration(at) : "0"));
    }
    if (run.runs.length === 1) return;
    overlays.push(["run-starts", `M${x(offset)} 0V${height}`]);
    label({ start: offset, end: offset + seconds }, 12, `Run ${index + 1}, ${clock(started)}`, `Run ${index + 1}`, `${index + 1}`);
  });
  const lanesEnd = rows.find((row) => row.holdups)?.top ?? height;
  for (const wait of run.waits.filter(isStall)) add("shade", box(wait, AXIS_HEIGHT, lanesEnd - AXIS_HEIGHT));
  for (const { top, height: rowHeight, jobs = [], holdups = [] } of rows) {
    const tall = rowHeight - (rowHeight > 12 ? 5 : 1), baseline = top + tall / 2 + 4;
    for (const holdup of holdups) {
      add(holdup.kind, box(holdup, top, tall));
      const timed = `${holdup.name}, ${duration(holdup.end - holdup.start)}`;
      label(holdup, baseline, ...(holdup.detail ? [`${timed}: ${holdup.detail}`] : []), timed, holdup.name, holdup.limit?.replace("_", " ") ?? "paused");
    }
    for (const job of jobs) {
      for (const part of job.phases) add(`bars phase-${part.phase}`, box(part, top, tall));
      if (hasFailed(job)) overlays.push(["failed", box(job, top + tall - 3, 3)]);
      if (isCritical(job)) overlays.push(["critical", box(job, top, tall)]);
      if (labelOf(job) && rowHeight > 12) label(job, baseline, labelOf(job));
    }
    for (const { start, end } of [...holdups, ...jobs]) {
      if ((end - start) * scale > 4) seams += `M${x(end)} ${top}v${tall}`;
    }
  }
  add("seams", seams);
  for (const [kind, shape] of overlays) add(kind, shape);
  const shapes = [...paths].filter(([, d]) => d).map(([kind, d]) => svg("path", { class: kind, d }));
  return svg("svg", { width, height, role: "img", "aria-label": "Each lane's phases over time" }, shapes, labels);
}

function describeHoldup({ limit, name, start, end, detail }) {
  return [limit ? `Limited by ${name}` : name, `${duration(end - start)}, from ${timeInRun(start)}`, detail].filter(Boolean).join("\n");
}

function describeJob(job) {
  const { id, checked } = job, failure = failureOf(job);
  const title = id === null ? `Checking ${labelOf(job) ?? ""}` : `${id}: ${taskById.get(id)?.title ?? ""}`;
  const batch = checked?.tasks > 1 && checked.task_ids.join(", ") + (checked.tasks > checked.task_ids.length ? ", …" : "");
  const result = checked
    ? `${checked.command ?? "Set-up"} ${checked.passed ? "passed" : "failed"}`
    : failure?.tests[0] ?? failure?.summary;
  const phases = job.phases.map((part) => `${part.phase} ${duration(part.end - part.start)}`).join(" · ");
  return [shortened(title, 160), batch, `${laneName(job.lane)}, from ${timeInRun(job.start)}`, phases, result]
    .filter(Boolean)
    .join("\n");
}

function criticalPath() {
  const steps = run.critical_steps, isChain = steps.length > run.runs.length;
  const row = ({ task_id: id, start, end }) => html("div", { class: "step", role: "listitem" },
    span("", taskLink(id), " ", titleOf(id)), span("faint", `from ${timeInRun(start)}`), span("", duration(end - start)));
  const title = (isChain ? "Critical path" : "Longest task") + (run.runs.length > 1 ? " of each run" : "");
  return steps.length > 0 && [html("h3", {}, title), filled(paged(steps, 15, row), { class: "path", role: "list" }, [])];
}

function timelineSection() {
  const rows = timelineRows();
  if (!rows.length) return null;
  const names = rows.map(({ name, top, height }, index) =>
    (height > 12 || index % 4 === 0) && svg("text", { x: 0, y: top + height / 2 + 2 }, name));
  const tip = html("div", { class: "tip", hidden: "" });
  const chart = html("div", { class: "scroll", mousemove: point, mouseleave: () => (tip.hidden = true), click: open });
  const [zoomOut, zoomIn] = zoomButtons("the timeline", (factor) => draw(zoom * factor));
  let zoom = 1, drawnWidth = 0;

  function draw(newZoom) {
    const middle = (chart.scrollLeft + chart.clientWidth / 2) / chart.scrollWidth;
    zoom = newZoom;
    drawnWidth = chart.clientWidth;
    chart.replaceChildren(drawRows(rows, drawnWidth * zoom));
    chart.scrollLeft = middle * chart.scrollWidth - drawnWidth / 2;
    zoomOut.disabled = zoom === 1;
    zoomIn.disabled = zoom === MOST_ZOOM;
  }
  // A gap in a lane is explained by the limit of that moment.
  function barAt(event) {
    const area = chart.firstChild.getBoundingClientRect(), y = event.clientY - area.top;
    const at = ((event.clientX - area.left) / area.width) * run.seconds;
    const row = rows.find(({ top, height }) => top <= y && y < top + height);
    const stalls = rows.find((each) => each.holdups?.[0].limit)?.holdups.filter(isStall) ?? [];
    return row && (row.holdups ?? [...row.jobs, ...stalls]).find(({ start, end }) => start <= at && at <= end);
  }
  function point(event) {
    const bar = barAt(event);
    tip.hidden = !bar;
    chart.style.cursor = taskById.has(bar?.id) ? "pointer" : "";
    if (!bar) return;
    tip.textContent = bar.phases ? describeJob(bar) : describeHoldup(bar);
    tip.style.left = `${Math.max(0, Math.min(event.clientX + 12, innerWidth - 360))}px`;
    tip.style.top = `${event.clientY + 16}px`;
  }
  function open(event) {
    const id = barAt(event)?.id;
    if (!taskById.has(id)) return;
    tip.hidden = true;
    openTask(id);
  }

  const redraw = () => chart.clientWidth !== drawnWidth && draw(zoom);
  addEventListener("DOMContentLoaded", redraw);
  addEventListener("resize", redraw);
  const phases = new Set(run.timeline.flatMap((job) => job.spans.map((part) => part.phase)));
  const keys = [...phases].map((phase) => span(`key phase-${phase}`, phase));
  return section("timeline", "Timeline",
    html("p", { class: "faint" }, run.why_that_long),
    html("div", { class: "tools" },
      keys, (run.waits.some(isStall) || run.pauses.length > 0) && span("key stalled", "held up"),
      span("key critical", "critical path"), span("key failed", "failed"), span("", zoomOut, zoomIn)),
    html("div", { class: "timeline" }, svg("svg", { width: 66, height: rows.at(-1).top + rows.at(-1).height }, names), chart),
    criticalPath(),
    tip);
}
