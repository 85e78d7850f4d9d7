// The dependency graph, with blockers on the left. The task in view has its own edges drawn over the rest.

const GRAPH_HEIGHT = 560;
const MOST_GRAPH_ZOOM = 2;

// Tasks of one depth form a layer, which takes one column, or several if it has more tasks than `size.rows`.
function placeNodes(tasks, size) {
  const layers = [], places = new Map();
  for (const task of tasks) (layers[task.depth] ??= []).push(task);
  let column = 0;
  for (const layer of layers.filter(Boolean)) {
    // Level with its blockers, a task's edges cross fewer others.
    const level = (task) => task.blocked_by.reduce((sum, id) => sum + (places.get(id)?.y ?? 0) / task.blocked_by.length, 0);
    layer.map((task) => [level(task), task]).sort(([a], [b]) => a - b).forEach(([, task], index) => {
      const x = 2 + (column + Math.floor(index / size.rows)) * size.across;
      places.set(task.id, { x, y: 2 + (index % size.rows) * size.down });
    });
    column += Math.ceil(layer.length / size.rows);
  }
  return places;
}

function graphSection() {
  const dependents = new Map();
  for (const task of run.tasks) {
    for (const id of task.blocked_by) {
      if (!dependents.has(id)) dependents.set(id, []);
      dependents.get(id).push(task.id);
    }
  }
  const tasks = run.tasks.filter((task) => task.blocked_by.length || dependents.has(task.id));
  if (!tasks.length) return null;
  const letters = Math.min(24, tasks.reduce((most, task) => Math.max(most, task.id.length), 4));
  const size = { width: letters * 7 + 16, height: 24, across: letters * 7 + 72, down: 32, rows: 60 };
  const places = placeNodes(tasks, size);

  function edge(blocker, id) {
    const from = places.get(blocker), to = places.get(id);
    const left = from.x + size.width, bend = (left + to.x) / 2, [y1, y2] = [from.y, to.y].map((y) => y + size.height / 2);
    return `M${left} ${y1}C${bend} ${y1} ${bend} ${y2} ${to.x} ${y2}`;
  }
  const before = new Map(run.critical_path.map((id, index) => [id, run.critical_path[index - 1]]));
  const edges = { edges: "", critical: "" };
  for (const task of tasks) {
    for (const id of task.blocked_by) edges[before.get(task.id) === id ? "critical" : "edges"] += edge(id, task.id);
  }
  const nodes = new Map(tasks.map((task, index) => {
    const { x, y } = places.get(task.id);
    const kind = `node ${toneOf(task)} ${critical.has(task.id) ? "critical" : ""}`;
    const attributes = {
      href: taskAddress(task.id), tabindex: index ? -1 : 0, "aria-label": `${task.id}: ${task.title} (${stateOf(task)})`,
      mouseenter: () => highlight(task), mouseleave: () => highlight(focused),
      focus: () => highlight((focused = task)), blur: () => highlight((focused = null)), keydown: (event) => step(event, task),
    };
    return [task.id, svg("a", attributes,
      svg("rect", { class: kind, x, y, width: size.width, height: size.height, rx: 5 }),
      svg("text", { class: "label", x: x + 8, y: y + size.height / 2 + 4 }, shortened(task.id, letters)))];
  }));
  const farthest = (axis) => [...places.values()].reduce((most, place) => Math.max(most, place[axis]), 0);
  const width = farthest("x") + size.width + 2, height = farthest("y") + size.height + 2;
  const nearEdges = svg("path", { class: "near-edges" });
  const drawing = svg("svg", { width, height, viewBox: `0 0 ${width} ${height}` },
    Object.entries(edges).map(([kind, d]) => svg("path", { class: kind, d })), nearEdges, [...nodes.values()]);
  const frame = html("div", { class: "scroll graph", tabindex: -1 }, drawing);
  const help = "Point at a task to see its edges. The arrow keys move between tasks.";
  const caption = html("p", { class: "caption faint" }, help);
  const [zoomOut, zoomIn] = zoomButtons("the graph", rescale);
  let zoom = 1, focused = null, near = [];

  function highlight(task) {
    for (const id of near) nodes.get(id).classList.remove("near");
    const after = dependents.get(task?.id) ?? [];
    near = task ? [task.id, ...task.blocked_by, ...after] : [];
    for (const id of near) nodes.get(id).classList.add("near");
    drawing.classList.toggle("pointed", Boolean(task));
    const own = task ? [...task.blocked_by.map((id) => edge(id, task.id)), ...after.map((id) => edge(task.id, id))] : [];
    nearEdges.setAttribute("d", own.join(""));
    caption.textContent = task
      ? [titleOf(task.id) ? `${task.id}: ${task.title}` : task.id, stateOf(task),
        task.blocked_by.length && `after ${task.blocked_by.join(", ")}`, after.length && `before ${after.join(", ")}`].filter(Boolean).join(" · ")
      : help;
  }
  // The graph is one stop for the Tab key, however many tasks it has.
  function step(event, task) {
    const order = [...places.keys()], at = order.indexOf(task.id);
    const ways = { ArrowUp: order[at - 1], ArrowDown: order[at + 1], ArrowLeft: task.blocked_by[0], ArrowRight: dependents.get(task.id)?.[0] };
    const next = nodes.get(ways[event.key]);
    if (!next) return;
    event.preventDefault();
    drawing.querySelector('[tabindex="0"]').setAttribute("tabindex", -1);
    next.setAttribute("tabindex", 0);
    next.focus();
  }
  function rescale(factor) {
    const whole = Math.min(1, frame.clientWidth / width, GRAPH_HEIGHT / height);
    const [across, down] = [frame.scrollLeft + frame.clientWidth / 2, frame.scrollTop + frame.clientHeight / 2].map((at) => at / zoom);
    zoom = Math.max(whole, Math.min(MOST_GRAPH_ZOOM, zoom * factor));
    filled(drawing, { width: Math.floor(width * zoom), height: Math.floor(height * zoom) }, []);
    frame.scrollTo(across * zoom - frame.clientWidth / 2, down * zoom - frame.clientHeight / 2);
    zoomOut.disabled = zoom === whole;
    zoomIn.disabled = zoom === MOST_GRAPH_ZOOM;
  }

  const alone = run.tasks.length - tasks.length;
  return section("graph", "Dependencies",
    html("div", { class: "tools" },
      span("faint", "Blockers are on the left. Green is done, red is parked, and the critical path is outlined.",
        alone ? ` Not shown: ${number(alone)} with no dependency here.` : ""),
      span("", zoomOut, zoomIn)),
    frame, caption);
}
