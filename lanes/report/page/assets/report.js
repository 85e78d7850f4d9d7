// Puts the page together: first what needs a person, then where the time went, then each task.

const MOST_WAITING_SHOWN = 200;

function header() {
  const status = run.status, done = Object.values(status.done).reduce((sum, count) => sum + count, 0);
  const figure = (value, name) => html("div", {}, html("b", {}, value), name);
  const started = new Date(status.started_at).toLocaleString([], { dateStyle: "medium", timeStyle: "short" });
  const moved = status.tip === status.base ? "" : ` ${status.base.slice(0, 8)}..${status.tip.slice(0, 8)}`;
  const unknown = status.unknown_cost_passes, cost = status.estimated_cost_usd ? "estimated cost" : "cost";
  return html("header", {},
    html("p", { class: "faint" }, `${run.project} · ${status.target}${moved} · ${started}`, !run.since && ` · run ${status.run_id}`),
    html("h1", {}, run.headline),
    run.notice && html("p", { class: "warn" }, withLogs(run.notice)),
    html("div", { class: "figures" },
      figure(number(done), "done"),
      figure(number(run.needs.length), run.needs.length === 1 ? "needs you" : "need you"),
      figure(number(run.board.todo + run.board.in_progress), "left to do"),
      figure(number(status.attempts), status.attempts === 1 ? "pass" : "passes"),
      figure(duration(run.seconds), `on ${run.runs.length > 1 && status.parallelism > 1 ? "up to " : ""}${counted(status.parallelism, "lane")}`),
      figure(status.total_cost_usd === null && !unknown ? "none" : dollars(status.total_cost_usd, status.estimated_cost_usd, unknown),
        unknown && status.total_cost_usd !== null ? `${cost}; unknown for ${number(unknown)} of the passes` : cost)),
    html("p", { class: "faint", id: "board" }, run.whole_board,
      run.other_runs.length > 0 && [` With ${counted(run.other_runs.length, "other run")}: `, command(run.covering_command)]));
}

function needRow(need) {
  const waiting = (id) => html("p", {}, taskLink(id), " ", titleOf(id));
  return html("div", { class: "need" },
    html("p", {}, span(`kind ${need.is_failure ? "bad" : "warn"}`, need.kind), " ", taskLink(need.task_id), " ",
      html("b", {}, titleOf(need.task_id, need.title))),
    need.reasons.map((why) => html("p", { class: need.is_failure ? "bad" : "" }, withLogs(why))),
    need.said && html("pre", { class: "said" }, need.said),
    html("p", { class: "commands" }, command(need.command), need.looks.map((look) => span("faint", command(look)))),
    need.waiting.length > 0 && html("details", { class: "waiting" },
      html("summary", {}, `${counted(need.waiting.length, "task")} ${need.waiting.length === 1 ? "waits" : "wait"} for it`),
      paged(need.waiting, MOST_WAITING_SHOWN, waiting)));
}

function rerunHint({ lead, command, remark }) {
  return html("div", {},
    html("p", {}, lead),
    html("pre", {}, command),
    remark && html("p", { class: "warn" }, remark));
}

function needsSection() {
  const broken = run.status.state === "died" || run.status.exit_code === 1;
  const needed = broken || run.needs.length > 0;
  return filled(section("needs", needed ? "Needs you" : "Nothing needs a person"), { class: needed ? "attention" : "" }, [
    run.detail && html("pre", {}, withLogs(run.detail)),
    paged(run.needs, 10, needRow),
    run.commands.map(rerunHint),
    paged(run.cautions, 5, (caution) => html("p", { class: "warn" }, withLogs(caution))),
    run.checks.length > 0 && !needed &&
      html("p", { class: "faint" }, "Checks: ", run.checks.map((check) => [html("code", {}, check), " "])),
  ]);
}

function lookSection() {
  const row = ([id, remarks]) => html("div", { class: "need" },
    html("p", {}, taskLink(id), " ", html("b", {}, titleOf(id))),
    remarks.map((remark) => html("p", { class: "warn" }, remark)));
  return run.worth_a_look.length > 0 && section("look", "Worth a look", paged(run.worth_a_look, 10, row));
}

function flakySection() {
  const row = ([name, times]) =>
    html("p", {}, html("code", {}, name), " ", span("faint", counted(times, "time")));
  return run.flaky_tests.length > 0 && section("flaky", "Flaky tests", paged(run.flaky_tests, 10, row));
}

function table(headings, rows) {
  const cell = (content) => (content instanceof HTMLTableCellElement ? content : html("td", {}, content));
  return html("div", { class: "scroll" }, html("table", {},
    html("tr", {}, headings.map((heading) => html("th", {}, heading))),
    rows.map((row) => html("tr", {}, row.map(cell)))));
}

function timeSection() {
  const phases = Object.entries(run.phase_seconds).filter(([, seconds]) => seconds);
  const busy = phases.reduce((sum, [, seconds]) => sum + seconds, 0);
  if (!busy) return null;
  const whole = Math.max(run.lane_seconds, busy);
  const rows = [...phases, ["idle", whole - busy]].map(([phase, seconds]) => {
    const bar = html("div", { class: `phase-${phase}` });
    bar.style.width = `${(100 * seconds) / whole}%`;
    return [phase, html("td", { class: "meter" }, bar), duration(seconds), percent(seconds / whole)];
  });
  return section("time", "Where the time went", table(["Phase", "", "Lane time", "Share"], rows));
}

function agentsSection() {
  const compact = new Intl.NumberFormat("en-US", { notation: "compact" }).format;
  const perLanded = new Map(run.per_landed_task);
  const landedCells = (each) => (each?.landed
    ? [number(each.landed), duration(each.seconds), dollars(each.cost_usd, each.estimated_cost_usd, each.unknown_cost_passes)]
    : ["0", "–", "–"]);
  const rows = run.agents.map(([name, agent]) => [
    name,
    number(agent.attempts),
    agent.passed + agent.failed ? percent(agent.passed / (agent.passed + agent.failed)) : "–",
    duration(agent.agent_seconds),
    agent.tokens ? compact(Object.values(agent.tokens).reduce((sum, count) => sum + count)) : "unknown",
    dollars(agent.total_cost_usd, agent.estimated_cost_usd, agent.unknown_cost_passes),
    ...landedCells(perLanded.get(name)),
  ]);
  return rows.length > 0 && section("agents", "Agents",
    table(["Agent", "Passes", "Pass rate", "Time", "Tokens", "Cost", "Landed", "Time each", "Cost each"], rows),
    html("p", { class: "faint" }, "The figures for each landed task include the agent's passes that landed nothing.",
      run.status.estimated_cost_usd > 0 && " A cost with ~ is an estimate from tokens, wholly or in part."));
}

function runsSection() {
  const runs = run.since ? run.runs : run.other_runs.slice(-20);
  const rows = runs.map((each, index) => [
    [run.since && `${index + 1}. `, clock(each.started_at)],
    each.ending,
    html("td", { class: "id" }, each.run_id),
    duration(each.seconds), number(each.done), number(each.parked), number(each.attempts),
    each.total_cost_usd === null && !each.unknown_cost_passes ? "none" : dollars(each.total_cost_usd, each.estimated_cost_usd, each.unknown_cost_passes),
  ]);
  return rows.length > 0 && section("runs", run.since ? "Runs" : "Other runs",
    table(["Started", "End", "Run", "Took", "Done", "Parked", "Passes", "Cost"], rows),
    !run.since && html("p", {}, "For one report on them all: ", command(run.covering_command)));
}

function footer() {
  const linked = run.logs.some(([, address]) => address);
  return run.logs.length > 0 && html("footer", { class: "faint" }, "Logs are not part of this file. ",
    linked ? "Their links work while it stays where it was written. " : "They are on the machine that made it, unless they were deleted. ",
    "Paths start at the top of the checkout.",
    run.logs.some(([path]) => path.startsWith("…")) && " One that starts with … is in that run's folder.");
}

filled(document.querySelector("main"), {}, [
  header(),
  needsSection(),
  lookSection(),
  flakySection(),
  run.since && runsSection(),
  timelineSection(),
  html("div", { class: "pair" }, timeSection(), agentsSection()),
  graphSection(),
  tasksSection(),
  !run.since && runsSection(),
  footer(),
]);
