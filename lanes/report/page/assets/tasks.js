// The list of tasks. A row builds its response, diff and verdicts only when it is opened.

const stateOf = (task) => task.done_how ?? task.status.replace("_", " ");

function diffBlock(task) {
  let inHunk = false;
  const lines = task.diff.replace(/\n$/, "").split("\n").map((line) => {
    if (line.startsWith("diff ")) inHunk = false;
    if (line.startsWith("@@")) inHunk = true;
    if (!inHunk && /^(index|---|\+\+\+) /.test(line)) return null;
    const kind = inHunk ? { "+": "added", "-": "removed", "@": "faint" }[line[0]] : line.startsWith("diff ") ? "file" : "faint";
    return span(kind ?? "", line || " ");
  });
  return [
    html("pre", { class: "diff" }, lines),
    task.diff_cut && html("p", { class: "faint" }, "Cut short. For all of it: ", html("code", {}, `lanes diff ${task.typed}`)),
  ];
}

function verdictLine(verdict) {
  const notes = [verdict.remembered ? "passed before" : duration(verdict.seconds), verdict.flaky && "flaky", verdict.detail];
  return html("p", {},
    verdict.passed ? span("good", "✓ passed ") : span("bad", "✗ failed "),
    `${verdict.gate} `, verdict.command && html("code", {}, verdict.command), " ",
    span("faint", shortened(notes.filter(Boolean).join(" · "), 400)));
}

function attemptBlock(attempt) {
  const facts = [
    attempt.purpose, attempt.agent, attempt.model, `lane ${attempt.lane}`,
    attempt.wall_time_seconds !== null && duration(attempt.wall_time_seconds),
    attempt.total_cost_usd !== null && dollars(attempt.total_cost_usd),
    attempt.outcome && !attempt.charged && "not counted against the task",
    attempt.run_id !== run.status.run_id && "from an earlier run",
    attempt.session_id && `session ${attempt.session_id}`,
  ];
  return html("div", { class: "attempt" },
    html("p", {}, html("b", {}, `${attempt.number}. ${attempt.outcome ?? "unfinished"} `), span("faint", facts.filter(Boolean).join(" · "))),
    attempt.failure?.tests.map((test) => html("p", { class: "bad" }, test)),
    attempt.failure?.lost_race && html("p", { class: "warn" }, run.lost_race),
    attempt.gates.map(verdictLine),
    html("p", { class: "bad" }, attempt.failure?.summary ?? attempt.detail),
    attempt.failure?.output && html("pre", {}, attempt.failure.output));
}

function taskBody(task) {
  const part = (title, content, otherwise) =>
    html("div", {}, html("h3", {}, title), content || html("p", { class: "faint" }, otherwise));
  return html("div", {},
    task.title.length > 60 && html("p", {}, task.title),
    task.reason && html("p", { class: task.status }, task.reason),
    task.blocked_by.length > 0 && html("p", { class: "faint" }, "After ", task.blocked_by.map((id) => [taskLink(id), " "])),
    html("div", { class: "pair" },
      part("Response", task.response && html("pre", { class: "response" }, task.response), "None."),
      part(`Diff ${task.commit?.slice(0, 10) ?? ""}`, task.diff && diffBlock(task), task.commit ? "Not available." : "No change.")),
    task.attempts.length > 0 && part("Attempts and gates", task.attempts.map(attemptBlock)));
}

function taskRow(task) {
  const tried = task.attempts.length > 0;
  const row = html("details", { class: "task", toggle: () => row.children[1] || row.append(taskBody(task)) },
    html("summary", {},
      span(task.status, stateOf(task)), span("id", task.id), span("title", task.title),
      span("faint", task.attempts.at(-1)?.agent), span("faint", tried && task.attempts.length),
      span("faint", task.seconds !== null && duration(task.seconds)),
      span("faint", tried && dollars(task.cost_usd, task.unknown_cost_passes))));
  return row;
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
  const search = html("input", { type: "search", placeholder: "ID, title or response", "aria-label": "Search", input: show });
  const state = choice("State", ["Every state", ...new Set(run.tasks.map(stateOf))]);
  const order = choice("Order", [...orders.keys()]);
  const count = span("faint"), list = html("div");

  function show() {
    const words = search.value.toLowerCase();
    const matches = (task) => [task.id, task.title, task.response].some((text) => text.toLowerCase().includes(words));
    const tasks = run.tasks.filter((task) => (!state.selectedIndex || stateOf(task) === state.value) && matches(task));
    tasks.sort((a, b) => (b.id === search.value) - (a.id === search.value) || orders.get(order.value)(a, b));
    count.textContent = `${number(tasks.length)} of ${number(run.tasks.length)}`;
    list.replaceChildren(paged(tasks, 100, taskRow));
  }
  function reveal() {
    const id = new URLSearchParams(location.hash.slice(1)).get("task");
    if (!taskById.has(id) && !search.value) return;
    search.value = taskById.has(id) ? id : "";
    state.selectedIndex = 0;
    show();
    if (!search.value) return;
    const row = list.querySelector(".task");
    row.append(taskBody(taskById.get(id)));
    row.open = true;
    document.getElementById("tasks").scrollIntoView();
  }

  show();
  addEventListener("hashchange", reveal);
  addEventListener("DOMContentLoaded", reveal);
  return section("tasks", "Tasks",
    html("div", { class: "tools" }, search, state, order, count),
    html("div", { class: "columns" }, ["State", "Task", "Title", "Agent", "Passes", "Time", "Cost"].map((name) => span("", name))),
    list);
}
