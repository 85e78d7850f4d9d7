// The adapter for jest and vitest. Every node process of a check loads it, and only those two are changed.
const fs = require("fs");
const path = require("path");

const folder = process.env.LANES_ADAPTER;
const top = process.env.LANES_WORKTREE;
const runner = /[\\/](jest|vitest)(\.m?js)?$/.exec(process.argv[1] || "")?.[1];
const has = (pattern) => process.argv.some((word) => pattern.test(word));
const escaped = (text) => text.replace(/[.*+?^${}()|[\]\\]/g, "\\$&");

function reportOptions(output) {
  if (runner === "jest") return ["--json", `--outputFile=${output}`];
  const usual = has(/^--reporter/) ? [] : ["--reporter=default"];
  return [...usual, "--reporter=json", `--outputFile.json=${output}`];
}

// The filters may let more tests through than were asked for, and lanes ignores those.
function filterOptions(tests) {
  process.argv = process.argv.filter(
    (word) => !/^--(coverage(\.enabled)?|collectCoverage|bail|passWithNoTests)(=|$)/.test(word),
  );
  const titles = tests.map(([, name]) => escaped(name.split(" > ").pop()).replaceAll(" ", "\\s"));
  const files = [...new Set(tests.map(([file]) => path.join(top, file)))];
  return [
    runner === "jest" ? "--coverage=false" : "--coverage.enabled=false",
    ...(has(/^(-t|--testNamePattern)/) ? [] : [`--testNamePattern=(${titles.join("|")})$`]),
    "--bail=0",
    "--passWithNoTests=true",
    ...(runner === "jest" && !has(/^--runTestsByPath/) ? files.map(escaped) : files),
  ];
}

function convert(results) {
  const tests = [];
  for (const file of results.testResults) {
    const cases = file.assertionResults;
    // Such a file did not load, or failed outside its tests.
    if (file.status === "failed" && !cases.some((each) => each.status === "failed")) return "";
    for (const { ancestorTitles, title, status, failureMessages } of cases) {
      const outcome = status === "passed" || status === "failed" ? status : "skipped";
      const message = (failureMessages?.[0] ?? "").replace(/\x1b\[[\d;]*m/g, "").split(/\n\s+at /)[0];
      const name = [...ancestorTitles.filter(Boolean), title].join(" > ");
      tests.push([path.relative(top, file.name), name, outcome, message.slice(0, 10000)]);
    }
  }
  return JSON.stringify({ tests, stopped_early: Boolean(results.wasInterrupted) || has(/^(-b|--bail(?!=0))/) });
}

const isOtherRunner =
  /[\\/](_?mocha|ava|tap|jasmine|uvu|playwright)(\.m?js)?$/.test(process.argv[1] || "") ||
  process.execArgv.includes("--test");
const hasOwnJson = has(/^--(json$|reporter=json$|outputFile(=|$|\.json))/);
const runsNoTest = has(/^--(version|listTests|showConfig|clearCache)/) || /^(bench|list)$/.test(process.argv[2]);

if (isOtherRunner) {
  delete process.env.LANES_ADAPTER; // A jest that its tests start is not the check's.
} else if (folder && runner && !hasOwnJson && !runsNoTest) {
  delete process.env.LANES_ADAPTER;
  const report = path.join(folder, `${process.pid}.json`);
  const output = path.join(folder, `${process.pid}.out`);
  const options = reportOptions(output);
  if (fs.existsSync(`${folder}/tests`)) {
    const lines = fs.readFileSync(`${folder}/tests`, "utf8").split("\n").filter(Boolean);
    options.push(...filterOptions(lines.map((line) => line.split(/\t(.*)/))));
  }
  const end = process.argv.indexOf("--");
  process.argv.splice(end < 0 ? process.argv.length : end, 0, ...options);
  fs.writeFileSync(report, "");
  process.on("exit", () => {
    try {
      fs.writeFileSync(report, convert(JSON.parse(fs.readFileSync(output, "utf8"))));
    } catch {
      // The report stays empty, so only the exit code counts.
    }
  });
}
