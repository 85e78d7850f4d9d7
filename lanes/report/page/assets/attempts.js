// One attempt: why it failed, its verdicts, its response and its diff.

const checkedCommits = new Map(run.checked_commits);
const OUTCOME_WORDS = { question: "asked a question", already_done: "found it already done", split: "split the task", gave_up: "gave up" };
const PURPOSE_WORDS = { answer: "after your answer", note: "after your note", escalate: "escalated" };

function part(title, content, otherwise) {
  return html("div", {}, html("h3", {}, title), content || html("p", { class: "faint" }, otherwise));
}

const responsePart = (text) => part("Response", text && html("pre", { class: "response" }, text), "It said nothing.");

function diffPart({ diff, diff_cut: cut, diff_withheld: withheld }, commit, typed) {
  const title = `Diff ${commit?.slice(0, 10) ?? ""}`;
  if (withheld) return part(title, html("p", { class: "warn" }, diff.split("`").map((text, index) => (index % 2 ? command(text) : text))));
  if (!diff) return part(title, null, commit ? "No longer in the repository, or empty." : "No change.");
  let inHunk = false;
  const lines = diff.replace(/\n$/, "").split("\n").map((line) => {
    if (line.startsWith("diff ")) inHunk = false;
    if (line.startsWith("@@")) inHunk = true;
    if (!inHunk && /^(index|---|\+\+\+) /.test(line)) return null;
    const kind = inHunk ? { "+": "added", "-": "removed", "@": "faint" }[line[0]] : line.startsWith("diff ") ? "file" : "faint";
    return span(kind ?? "", line || " ");
  });
  return part(title, [
    html("pre", { class: "diff" }, lines),
    cut && html("p", { class: "faint" }, "Cut short. For all of it: ", command(`lanes diff ${typed}`)),
  ]);
}

function treeOf(sha, task, attempt) {
  const others = (checkedCommits.get(sha) ?? []).filter((id) => id !== task.id);
  const named = others.slice(0, 4).join(", ") + (others.length > 4 ? ` and ${number(others.length - 4)} more` : "");
  const words = others.length ? `merged with ${named}`
    : sha === attempt.landed_commit ? "as it landed"
    : sha === attempt.commit ? "its own commit"
    : "its work on another base";
  return ["on ", html("code", {}, sha.slice(0, 10)), `, ${words}`];
}

const isQuiet = (verdict) => verdict.passed && !verdict.command && !verdict.detail && !verdict.log && !verdict.remembered;

// Equal verdicts share a line, with each tree below it. So do the quick gates that passed on one tree.
function verdictLines(verdicts, task, attempt) {
  const groups = Map.groupBy(verdicts, (verdict) =>
    JSON.stringify(isQuiet(verdict) ? [verdict.sha] : [verdict.gate, verdict.command, verdict.passed]));
  return [...groups.values()].map((group) => {
    const [{ passed, command }] = group, trees = Map.groupBy(group, (verdict) => verdict.sha);
    const lines = [...trees].map(([sha, same]) => {
      const ran = same.findLast((verdict) => !verdict.remembered), last = ran ?? same[0];
      const detail = last.detail !== attempt.failure?.summary && last.detail;
      const notes = isQuiet(last) ? [] : [
        same.length > 1 && `${same.length} times`, ran ? ran.seconds > 0 && duration(ran.seconds) : "known from an earlier check",
        last.flaky && "flaky", detail && shortened(detail, 400), last.log && logLink(last.log, "log"),
      ];
      return span("faint", treeOf(sha, task, attempt), notes.filter(Boolean).map((note) => [" · ", note]));
    });
    const what = [
      passed ? span("good", "✓ passed ") : span("bad", "✗ failed "),
      `${[...new Set(group.map((verdict) => verdict.gate))].join(", ")} `, command && [html("code", {}, command), " "],
    ];
    return html("div", { class: "verdict" }, lines.length === 1
      ? html("p", {}, what, lines)
      : [html("p", {}, what, span("faint", `on ${lines.length} trees`)), lines.map((line) => html("p", {}, line))]);
  });
}

function outputBlock({ before, failure }) {
  const coloured = (pieces) => pieces.map(([text, classes]) => (classes ? span(classes, text) : text));
  const earlier = before.filter(([text]) => text.endsWith("\n")).length;
  return html("div", { class: "output" },
    earlier > 0 && html("details", {}, html("summary", {}, counted(earlier, "earlier line")), html("pre", {}, coloured(before))),
    html("pre", { class: "failure" }, coloured(failure)));
}

function attemptBlock(task, attempt) {
  const { failure, outcome } = attempt, from = run.runs.findIndex((each) => each.run_id === attempt.run_id);
  const isLive = run.runs[from]?.state === "running";
  const facts = [
    PURPOSE_WORDS[attempt.purpose] ?? attempt.purpose, attempt.agent, attempt.model, `lane ${attempt.lane}`,
    attempt.wall_time_seconds !== null && from >= 0 && duration(attempt.wall_time_seconds),
    attempt.total_cost_usd !== null ? dollars(attempt.total_cost_usd, attempt.estimated_cost_usd) : !attempt.ending && !isLive && "cost unknown",
    outcome && !attempt.charged && "not counted against the task",
    from < 0 ? "from an earlier run" : run.runs.length > 1 && `run ${from + 1}`,
    attempt.session_id && `session ${attempt.session_id}`,
    logs.get(attempt.log) && logLink(attempt.log, "the agent's log"),
  ];
  const why = failure?.summary ?? attempt.detail, commit = attempt.landed_commit ?? attempt.commit;
  return html("div", { class: "attempt" },
    html("p", {}, html("b", {}, `Attempt ${attempt.number}: ${OUTCOME_WORDS[outcome] ?? outcome ?? "unfinished"}`),
      span("faint", facts.filter(Boolean).map((fact) => [" · ", fact]))),
    failure?.tests.map((test) => html("p", { class: "bad" }, test)),
    why && html("p", { class: failure?.is_fault ? "bad" : "warn" }, withLogs(why)),
    failure?.lost_race && html("p", { class: "warn" }, run.lost_race),
    failure?.output && outputBlock(failure.output),
    verdictLines(attempt.gates, task, attempt),
    html("div", { class: "pair" },
      responsePart(attempt.response), diffPart(attempt.diff === null ? task : attempt, commit, attempt.id)));
}
