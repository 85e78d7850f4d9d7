// Each lane's phases over time. All bars of one colour are one path, so a large run stays light.

const AXIS_HEIGHT = 20;
const MOST_ZOOM = 512;
const TICKS = [0.01, 0.05, 0.1, 0.5, 1, 2, 5, 10, 30, 60, 120, 300, 600, 1800, 3600, 7200, 21600, 86400];

const laneName = (lane) => (lane >= run.first_checker ? `check ${lane - run.first_checker + 1}` : `lane ${lane}`);

function jobsByLane() {
  const lanes = new Map();
  for (const { lane, task_id: id, spans: phases, checked } of run.timeline) {
    if (!lanes.has(lane)) lanes.set(lane, []);
    lanes.get(lane).push({ id, lane, phases, checked, start: phases[0].start, end: phases.at(-1).end });
  }
  return [...lanes].sort(([a], [b]) => a - b);
}

function attemptOf(job) {
  const middle = Date.parse(run.status.started_at) + (job.start + job.end) * 500;
  return taskById.get(job.id)?.attempts.findLast((attempt) => Date.parse(attempt.start_time) <= middle);
}

const hasFailed = (job) => (job.checked ? !job.checked.passed : attemptOf(job)?.failure);

function labelOf({ id, checked }) {
  if (id !== null || !checked) return id;
  return checked.tasks > 1 ? `${number(checked.tasks)} tasks` : checked.task_ids[0] ?? "the target";
}

function drawJobs(lanes, width, rowHeight) {
  const scale = (width - 2) / Math.max(run.seconds, 0.001), height = AXIS_HEIGHT + lanes.length * rowHeight;
  const x = (seconds) => +(1 + seconds * scale).toFixed(1);
  const barHeight = rowHeight - (rowHeight > 12 ? 5 : 1);
  const box = ({ start, end }, top, tall) => `M${x(start)} ${top}H${Math.max(x(end), x(start) + 0.3)}v${tall}H${x(start)}z`;
  const paths = new Map([["grid", ""], ...Object.keys(run.phase_seconds).map((phase) => [`bars phase-${phase}`, ""])]);
  const add = (kind, shape) => paths.set(kind, (paths.get(kind) ?? "") + shape);
  const labels = [], overlays = [];
  const tick = TICKS.find((seconds) => seconds * scale >= 80) ?? TICKS.at(-1);
  for (let at = 0; at <= run.seconds; at += tick) {
    add("grid", `M${x(at)} 4V${height}`);
    if (x(at) + 48 < width) labels.push(svg("text", { x: x(at) + 4, y: 13 }, at ? duration(at) : "0"));
  }
  lanes.forEach(([, jobs], row) => {
    const top = AXIS_HEIGHT + row * rowHeight;
    for (const job of jobs) {
      const wide = (job.end - job.start) * scale;
      for (const part of job.phases) add(`bars phase-${part.phase}`, box(part, top, barHeight));
      if (wide > 4) overlays.push(["seams", `M${x(job.end)} ${top}v${barHeight}`]);
      if (hasFailed(job)) overlays.push(["failed", box(job, top + barHeight - 3, 3)]);
      if (critical.has(job.id)) overlays.push(["critical", box(job, top, barHeight)]);
      if (labelOf(job) && wide > 34 && rowHeight > 12) {
        const place = { class: "label", x: x(job.start) + 5, y: top + barHeight / 2 + 4 };
        labels.push(svg("text", place, shortened(labelOf(job), Math.floor((wide - 8) / 6.6))));
      }
    }
  });
  for (const [kind, shape] of overlays) add(kind, shape);
  const shapes = [...paths].map(([kind, d]) => svg("path", { class: kind, d }));
  return svg("svg", { width, height, role: "img", "aria-label": "Each lane's phases over time" }, shapes, labels);
}

function describeJob(job) {
  const { id, checked } = job, failure = attemptOf(job)?.failure;
  const title = id === null ? `Checking ${labelOf(job) ?? ""}` : `${id}: ${taskById.get(id)?.title ?? ""}`;
  const batch = checked?.tasks > 1 && checked.task_ids.join(", ") + (checked.tasks > checked.task_ids.length ? ", …" : "");
  const result = checked
    ? `${checked.command ?? "Set-up"} ${checked.passed ? "passed" : "failed"}`
    : failure?.tests[0] ?? failure?.summary;
  const phases = job.phases.map((part) => `${part.phase} ${duration(part.end - part.start)}`).join(" · ");
  return [shortened(title, 160), batch, `${laneName(job.lane)}, from ${duration(job.start)}`, phases, result]
    .filter(Boolean)
    .join("\n");
}

function timelineSection() {
  const lanes = jobsByLane();
  if (!lanes.length) return null;
  const rowHeight = lanes.length <= 24 ? 25 : lanes.length <= 48 ? 13 : 6;
  const names = lanes.map(([lane], row) => {
    const place = { x: 0, y: AXIS_HEIGHT + row * rowHeight + rowHeight / 2 + 2 };
    return (rowHeight > 12 || row % 4 === 0) && svg("text", place, laneName(lane));
  });
  const tip = html("div", { class: "tip", hidden: "" });
  const chart = html("div", { class: "scroll", mousemove: point, mouseleave: () => (tip.hidden = true), click: open });
  const [zoomOut, zoomIn] = [["−", "Zoom out", 0.5], ["+", "Zoom in", 2]].map(([sign, label, factor]) =>
    html("button", { "aria-label": label, click: () => draw(zoom * factor) }, sign));
  let zoom = 1, drawnWidth = 0;

  function draw(newZoom) {
    const middle = (chart.scrollLeft + chart.clientWidth / 2) / chart.scrollWidth;
    zoom = newZoom;
    drawnWidth = chart.clientWidth;
    chart.replaceChildren(drawJobs(lanes, drawnWidth * zoom, rowHeight));
    chart.scrollLeft = middle * chart.scrollWidth - drawnWidth / 2;
    zoomOut.disabled = zoom === 1;
    zoomIn.disabled = zoom === MOST_ZOOM;
  }
  function jobAt(event) {
    const area = chart.firstChild.getBoundingClientRect();
    const at = ((event.clientX - area.left) / area.width) * run.seconds;
    const jobs = lanes[Math.floor((event.clientY - area.top - AXIS_HEIGHT) / rowHeight)]?.[1];
    return jobs?.find((job) => job.start <= at && at <= job.end);
  }
  function point(event) {
    const job = jobAt(event);
    tip.hidden = !job;
    chart.style.cursor = taskById.has(job?.id) ? "pointer" : "";
    if (!job) return;
    tip.textContent = describeJob(job);
    tip.style.left = `${Math.max(0, Math.min(event.clientX + 12, innerWidth - 360))}px`;
    tip.style.top = `${event.clientY + 16}px`;
  }
  function open(event) {
    const id = jobAt(event)?.id;
    if (taskById.has(id)) location.hash = taskAddress(id);
  }

  const redraw = () => chart.clientWidth !== drawnWidth && draw(zoom);
  addEventListener("DOMContentLoaded", redraw);
  addEventListener("resize", redraw);
  const phases = new Set(run.timeline.flatMap((job) => job.spans.map((part) => part.phase)));
  const keys = [...phases].map((phase) => span(`key phase-${phase}`, phase));
  return section("timeline", "Timeline",
    html("p", { class: "faint" }, run.why_that_long),
    html("div", { class: "tools" },
      keys, span("key critical", "critical path"), span("key failed", "failed"), span("", zoomOut, zoomIn)),
    html("div", { class: "timeline" },
      svg("svg", { width: 58, height: AXIS_HEIGHT + lanes.length * rowHeight }, names), chart),
    tip);
}
