// The page, in the order of the morning's questions.

function header() {
  const status = run.status, done = Object.values(status.done).reduce((sum, count) => sum + count, 0);
  const figure = (value, name) => html("div", {}, html("b", {}, value), name);
  const started = new Date(status.started_at).toLocaleString([], { dateStyle: "medium", timeStyle: "short" });
  const moved = status.tip === status.base ? "" : ` ${status.base.slice(0, 8)}..${status.tip.slice(0, 8)}`;
  const unknown = status.unknown_cost_passes;
  return html("header", {},
    html("p", { class: "faint" }, `${run.project} · ${status.target}${moved} · ${started} · run ${status.run_id}`),
    html("h1", {}, run.headline),
    html("div", { class: "figures" },
      figure(number(done), "done"),
      figure(number(run.needs_person.length), run.needs_person.length === 1 ? "needs a person" : "need a person"),
      figure(number(status.counts.todo + status.counts.in_progress), "left to do"),
      figure(number(status.attempts), "passes"),
      figure(duration(run.seconds), `on ${status.parallelism} ${status.parallelism === 1 ? "lane" : "lanes"}`),
      figure(status.total_cost_usd === null && !unknown ? "none" : dollars(status.total_cost_usd, unknown),
        unknown && status.total_cost_usd !== null ? `cost; unknown for ${number(unknown)} of the passes` : "cost")));
}

function needRow([id, reasons]) {
  const task = taskById.get(id);
  const commands = task?.status === "parked" ? ["logs", "diff", "task retry"] : [];
  return html("div", { class: "need" },
    html("p", {}, taskLink(id), " ", task?.title !== id && html("b", {}, task?.title)),
    reasons.map((why) => html("p", { class: task?.status === "parked" ? "bad" : "faint" }, why)),
    html("p", {}, commands.map((command) => html("code", {}, `lanes ${command} ${task.typed}`))));
}

function rerunHint({ command, omits }) {
  return html("div", {},
    html("p", {}, "To carry on, from the top of the checkout:"),
    html("pre", {}, command),
    omits.length > 0 && html("p", { class: "warn" }, `That command lacks ${omits.join(" and ")}, which lanes did not store. Add that.`));
}

function needsSection() {
  const broken = run.status.state === "died" || run.status.exit_code === 1;
  const needed = broken || run.needs_person.length > 0;
  return filled(section("needs", needed ? "Needs a person" : "Nothing needs a person"), { class: needed ? "attention" : "" }, [
    run.status.detail && html("pre", {}, run.status.detail),
    paged(run.needs_person, 10, needRow),
    run.status.rerun && rerunHint(run.status.rerun),
    paged(run.cautions, 5, (caution) => html("p", { class: "warn" }, caution)),
    run.status.checks.length > 0 && !needed &&
      html("p", { class: "faint" }, "Checks: ", run.status.checks.map((check) => [html("code", {}, check), " "])),
  ]);
}

function lookSection() {
  const row = ([id, remarks]) => html("div", { class: "need" },
    html("p", {}, taskLink(id), " ", taskById.get(id)?.title !== id && html("b", {}, taskById.get(id)?.title)),
    remarks.map((remark) => html("p", { class: "warn" }, remark)));
  return run.worth_a_look.length > 0 && section("look", "Worth a look", paged(run.worth_a_look, 10, row));
}

function flakySection() {
  const row = ([name, times]) =>
    html("p", {}, html("code", {}, name), " ", span("faint", times === 1 ? "1 time" : `${number(times)} times`));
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
  const rows = run.agents.map(([name, agent]) => [
    name,
    number(agent.attempts),
    agent.passed + agent.failed ? percent(agent.passed / (agent.passed + agent.failed)) : "–",
    duration(agent.agent_seconds),
    agent.tokens ? compact(Object.values(agent.tokens).reduce((sum, count) => sum + count)) : "unknown",
    dollars(agent.total_cost_usd, agent.unknown_cost_passes),
  ]);
  return rows.length > 0 && section("agents", "Agents", table(["Agent", "Passes", "Pass rate", "Time", "Tokens", "Cost"], rows));
}

filled(document.querySelector("main"), {}, [
  header(),
  needsSection(),
  lookSection(),
  flakySection(),
  timelineSection(),
  html("div", { class: "pair" }, timeSection(), agentsSection()),
  graphSection(),
  tasksSection(),
]);
