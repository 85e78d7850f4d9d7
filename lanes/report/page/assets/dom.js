// The run's data, and the few ways to put it on the page. Text only ever becomes a text node.
"use strict";

const run = JSON.parse(document.getElementById("data").textContent);
const taskById = new Map(run.tasks.map((task) => [task.id, task]));
const needById = new Map(run.needs.map((need) => [need.task_id, need]));
const critical = new Set(run.critical_path);
const logs = new Map(run.logs);

function filled(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") element.addEventListener(name, value);
    else element.setAttribute(name, value);
  }
  for (const child of children.flat(Infinity)) if (child || child === 0) element.append(child);
  return element;
}

const html = (tag, attributes = {}, ...children) => filled(document.createElement(tag), attributes, children);
const svg = (tag, attributes = {}, ...children) =>
  filled(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
const span = (className, ...children) => html("span", { class: className }, ...children);
const command = (text) => html("code", { class: "command" }, text);
const section = (id, title, ...children) => html("section", { id }, html("h2", {}, title), ...children);

const taskAddress = (id) => `#task=${encodeURIComponent(id)}`;
// A task that another run left is named, but has no row to lead to.
const taskLink = (id) => (taskById.has(id) ? html("a", { class: "id", href: taskAddress(id) }, id) : span("id", id));
const titleOf = (id, title = taskById.get(id)?.title) => title !== id && title;
const logLink = (path, label = path) => (logs.get(path) ? html("a", { href: logs.get(path), title: path }, label) : path);

// Text in which the paths of logs are links.
function withLogs(text) {
  const parts = (text ?? "").split(/((?<!\S)\S+\/logs\/[\w.-]*\w)/);
  return parts.map((part, index) => (index % 2 ? logLink(part) : part));
}

const number = (value) => value.toLocaleString("en-US");
const counted = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;
const clock = (time) => new Date(time).toLocaleString([], { month: "short", day: "numeric", hour: "numeric", minute: "2-digit" });
const percent = (share) => `${Math.round(share * 100)}%`;
const shortened = (text, most) => (text.length > most ? `${text.slice(0, most - 1)}…` : text);

function duration(seconds) {
  if (seconds < 9.95) return `${seconds.toFixed(seconds && seconds < 0.1 ? 2 : 1)}s`;
  const whole = Math.round(seconds), minutes = Math.floor(whole / 60);
  const two = (value) => String(value % 60).padStart(2, "0");
  if (minutes >= 60) return `${Math.floor(minutes / 60)}h${two(minutes)}m`;
  return minutes ? `${minutes}m${two(whole)}s` : `${whole}s`;
}

// `estimated` is the part of the amount that was worked out from tokens.
function dollars(amount, estimated, unknownPasses = 0) {
  if (amount === null) return "unknown";
  return `${unknownPasses ? "≥ " : ""}${estimated ? "~" : ""}$${amount.toFixed(amount && amount < 0.01 ? 4 : 2)}`;
}

function zoomButtons(subject, change) {
  return [["−", "out of", 0.5], ["+", "in on", 2]].map(([sign, words, factor]) =>
    html("button", { "aria-label": `Zoom ${words} ${subject}`, click: () => change(factor) }, sign));
}

// A list that grows a page at a time, so that thousands of items cost nothing until they are asked for.
function paged(items, pageSize, row) {
  const rows = html("div");
  const more = html("button", { class: "more", click: showMore });
  function showMore() {
    filled(rows, {}, items.slice(rows.children.length, rows.children.length + pageSize).map(row));
    const left = items.length - rows.children.length;
    more.textContent = `Show more (${number(left)} left)`;
    more.hidden = !left;
  }
  showMore();
  return html("div", {}, rows, more);
}
