// The dependency graph: blockers on the left. A large one has dots where a small one has names.

const MOST_NAMED_NODES = 150;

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
  const blockers = new Set(run.tasks.flatMap((task) => task.blocked_by));
  const tasks = run.tasks.filter((task) => task.blocked_by.length || blockers.has(task.id));
  if (!tasks.length) return null;
  const named = tasks.length <= MOST_NAMED_NODES;
  const letters = Math.min(20, tasks.reduce((most, task) => Math.max(most, task.id.length), 4));
  const size = named
    ? { width: letters * 7 + 16, height: 24, across: letters * 7 + 64, down: 32, rows: MOST_NAMED_NODES }
    : { width: 9, height: 9, across: 22, down: 13, rows: 40 };
  const places = placeNodes(tasks, size);
  const before = new Map(run.critical_path.map((id, index) => [id, run.critical_path[index - 1]]));
  const edges = { edges: "", critical: "" };
  const nodes = tasks.map((task) => {
    const { x, y } = places.get(task.id), middle = y + size.height / 2;
    for (const id of task.blocked_by) {
      const left = places.get(id).x + size.width, from = places.get(id).y + size.height / 2, bend = (left + x) / 2;
      edges[before.get(task.id) === id ? "critical" : "edges"] += `M${left} ${from}C${bend} ${from} ${bend} ${middle} ${x} ${middle}`;
    }
    const kind = `node ${task.status} ${critical.has(task.id) ? "critical" : ""}`;
    return svg("a", { href: taskAddress(task.id), tabindex: named ? 0 : -1 },
      svg("title", {}, `${task.id}: ${task.title} (${task.status})`),
      svg("rect", { class: kind, x, y, width: size.width, height: size.height, rx: 5 }),
      named && svg("text", { class: "label", x: x + 8, y: middle + 4 }, shortened(task.id, letters)));
  });
  const farthest = (axis) => [...places.values()].reduce((most, place) => Math.max(most, place[axis]), 0);
  const alone = run.tasks.length - tasks.length;
  return section("graph", "Dependencies",
    html("p", { class: "faint" }, "Blockers are on the left. Green is done, red is parked, and the critical path is outlined.",
      alone ? ` Not shown: ${number(alone)} with no dependency in this run.` : ""),
    html("div", { class: "scroll graph" },
      svg("svg", { width: farthest("x") + size.width + 2, height: farthest("y") + size.height + 2 },
        Object.entries(edges).map(([kind, d]) => svg("path", { class: kind, d })), nodes)));
}
