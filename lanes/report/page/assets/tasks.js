// The list of tasks. A row builds its attempts only when it is opened.

// A question is no failure, so its task does not read as parked.
function stateOf(task) {
  const need = task.status === "parked" && needById.get(task.id);
  return task.done_how ?? (need && !need.is_failure ? need.kind : task.status.replace("_", " "));
}

const toneOf = (task) => (task.status === "parked" && stateOf(task) !== "parked" ? "warn" : task.status);

function taskBody(task) {
  const hasOwnDiff = task.commit && !task.attempts.some((attempt) => attempt.diff === null);
  const own = [task.response && responsePart(task.response), hasOwnDiff && diffPart(task, task.commit, task.typed)];
  return html("div", {},
    task.reason && html("p", { class: toneOf(task) }, withLogs(task.reason)),
    task.blocked_by.length > 0 && html("p", { class: "faint" }, "After ", task.blocked_by.map((id) => [taskLink(id), " "])),
    task.without_agent && html("p", {}, "No agent made what landed: it is a person's own commit, or a revert."),
    verdictLines(task.gates, task, { landed_commit: task.commit }),
    html("div", { class: own.every(Boolean) ? "pair" : "" }, own),
    task.attempts.toReversed().map((attempt) => attemptBlock(task, attempt)));
}

function taskRow(task) {
  const tried = task.attempts.length > 0;
  const row = html("details", { class: "task", toggle: () => row.children[1] || row.append(taskBody(task)) },
    html("summary", {},
      span(toneOf(task), stateOf(task)), span("id", task.id), span("title", task.title),
      span("faint", task.without_agent ? "none" : task.attempts.at(-1)?.agent), span("faint", tried && task.attempts.length),
      span("faint", task.seconds !== null && duration(task.seconds)),
      span("faint", tried && dollars(task.cost_usd, task.estimated_cost_usd, task.unknown_cost_passes))));
  return row;
}

function searchText(task) {
  const ofAttempts = task.attempts.flatMap((attempt) => [attempt.response, attempt.failure?.summary]);
  return (task.searched ??= [task.id, task.title, task.reason, task.response, ...ofAttempts].join("\n").toLowerCase());
}

function tasksSection() {
  if (!run.tasks.length) return null;
  const orders = new Map([
    ["As they started", () => 0],
    ["Slowest first", (a, b) => b.seconds - a.seconds],
    ["Dearest first", (a, b) => b.cost_usd - a.cost_usd],
    ["Most passes first", (a, b) => b.attempts.length - a.attempts.length],
  ]);
  const choice = (label, options) =>
    html("select", { "aria-label": label, change: show }, options.map((option) => html("option", {}, option)));
  const search = html("input", { type: "search", placeholder: "Words in any order", "aria-label": "Search", input: show });
  const state = choice("State", ["Every state", ...new Set(run.tasks.map(stateOf))]);
  const order = choice("Order", [...orders.keys()]);
  const count = html("span", { class: "faint", role: "status" }), list = html("div");

  function show() {
    const typed = search.value.trim(), words = typed.toLowerCase().split(/\s+/);
    const matches = (task) => words.every((word) => !word || searchText(task).includes(word));
    const tasks = run.tasks.filter((task) => (!state.selectedIndex || stateOf(task) === state.value) && matches(task));
    const isMeant = (task) => task.id.trim().replace(/\s/g, " ") === typed;
    tasks.sort((a, b) => isMeant(b) - isMeant(a) || orders.get(order.value)(a, b));
    count.textContent = `${number(tasks.length)} of ${number(run.tasks.length)}`;
    list.replaceChildren(paged(tasks, 100, taskRow));
  }
  function reveal() {
    const id = new URLSearchParams(location.hash.slice(1)).get("task");
    if (!taskById.has(id) && !search.value) return;
    search.value = taskById.has(id) ? id.replace(/\s/g, " ") : "";
    state.selectedIndex = 0;
    show();
    if (!search.value) return;
    const row = list.querySelector(".task");
    row.append(taskBody(taskById.get(id)));
    row.open = true;
    document.getElementById("tasks").scrollIntoView();
    row.firstChild.focus({ preventScroll: true });
  }
  // The browser would do nothing for the address that it is at, and would move the focus to the top for another.
  function follow(event) {
    const address = event.target.closest("a")?.getAttribute("href");
    if (!address?.startsWith("#task=") || event.ctrlKey || event.metaKey || event.shiftKey) return;
    event.preventDefault();
    openTask(decodeURIComponent(address.slice("#task=".length)));
  }

  show();
  addEventListener("click", follow);
  addEventListener("hashchange", reveal);
  addEventListener("load", reveal);
  return section("tasks", "Tasks",
    html("div", { class: "tools" }, search, state, order, count),
    html("div", { class: "columns" }, ["State", "Task", "Title", "Agent", "Passes", "Time", "Cost"].map((name) => span("", name))),
    list);
}

function openTask(id) {
  if (location.hash !== taskAddress(id)) history.pushState(null, "", taskAddress(id));
  dispatchEvent(new HashChangeEvent("hashchange"));
}
