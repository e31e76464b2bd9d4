// Shows the examples that page_data.py has packed into the page. Their text only ever goes into text nodes.
"use strict";

const PAGE_SIZE = 10;
const PRINTED_EXAMPLES = 2; // for each finding
const CONTEXT = 14; // the words that stay visible on each side of a folded stretch
const MOST_EDITS = 1500; // texts that differ by more have too little in common for marks to help
// Controls that could hide or reorder text. `printable` in errors.py escapes the same ones.
const CONTROLS = /[\0-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]/g;
const ROLE = /^(system|developer|user|assistant|tool)$/;
const segmenter = new Intl.Segmenter(undefined, { granularity: "word" });
const byId = (id) => document.getElementById(id);
const count = (number) => number.toLocaleString("en");

function visible(text) {
  return text.replace(CONTROLS, (control) => `\\u${control.charCodeAt(0).toString(16).padStart(4, "0")}`);
}

function element(tag, className, ...children) {
  const node = document.createElement(tag);
  if (className) node.className = className;
  node.append(...children.map((child) => (typeof child === "string" ? visible(child) : child)));
  return node;
}

function option(label, value) {
  return Object.assign(element("option", "", label), { value });
}

async function unpack(node) {
  const binary = atob(node.textContent);
  const bytes = new Uint8Array(binary.length);
  for (let i = 0; i < binary.length; i++) bytes[i] = binary.charCodeAt(i);
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"))).json();
}

// The words that differ

/** Splits a text into words and marks, each with the white space before it. */
function tokenize(text) {
  const tokens = [];
  let space = "";
  for (const { segment } of segmenter.segment(visible(text))) {
    if (/^\s+$/.test(segment)) {
      space += segment;
    } else {
      tokens.push({ space, word: segment, differs: false });
      space = "";
    }
  }
  return tokens;
}

/** Sets `differs` on the tokens outside a longest common subsequence, by Myers's (1986) algorithm. */
function markDifferences(left, right) {
  const trace = []; // trace[edits][k + edits]: how far into `left` so many edits reach on the diagonal k
  const reach = (edits, k) => trace[edits][k + edits];
  const inserts = (edits, k) => k === -edits || (k !== edits && reach(edits - 1, k - 1) < reach(edits - 1, k + 1));
  for (let edits = 0; edits <= MOST_EDITS; edits++) {
    trace.push(new Int32Array(2 * edits + 1));
    for (let k = -edits; k <= edits; k += 2) {
      let x = edits === 0 ? 0 : inserts(edits, k) ? reach(edits - 1, k + 1) : reach(edits - 1, k - 1) + 1;
      while (x < left.length && x - k < right.length && left[x].word === right[x - k].word) x++;
      trace[edits][k + edits] = x;
      if (x < left.length || x - k < right.length) continue;
      for (; edits > 0; edits--) {
        const isInsertion = inserts(edits, k);
        k += isInsertion ? 1 : -1;
        const start = reach(edits - 1, k);
        (isInsertion ? right[start - k] : left[start]).differs = true;
      }
      return;
    }
  }
  for (const token of [...left, ...right]) token.differs = true;
}

function isSpeaker(tokens, i) {
  return (i === 0 || tokens[i].space.includes("\n")) && ROLE.test(tokens[i].word) && tokens[i + 1]?.word === ":";
}

/** Returns the nodes of unmarked tokens, with each speaker of a conversation in bold. */
function plainNodes(tokens, from, to) {
  const nodes = [""];
  for (let i = from; i < to; i++) {
    const { space, word } = tokens[i];
    nodes[nodes.length - 1] += isSpeaker(tokens, i) ? space : space + word;
    if (isSpeaker(tokens, i)) nodes.push(element("b", "", word), "");
  }
  return nodes;
}

function folded(tokens, from, to) {
  const words = tokens.slice(from, to).filter((token) => /[\p{L}\p{N}]/u.test(token.word)).length;
  const button = element("button", "fold", `… ${count(words)} more words …`);
  const holder = Object.assign(element("span", "", button), { tabIndex: -1 });
  // What follows must not seem to be the earlier speaker's.
  const speaker = tokens.findLast((_, i) => i >= from && i < to && isSpeaker(tokens, i));
  if (speaker) holder.append("\n", element("b", "", speaker.word), tokens[to - 1] === speaker ? "" : ": … ");
  button.addEventListener("click", () => {
    holder.replaceChildren(...plainNodes(tokens, from, to));
    holder.focus({ preventScroll: true });
  });
  return holder;
}

/** Long unmarked stretches are folded, so that the few words that differ in a conversation can be seen together. */
function textNode(tokens, mayFold) {
  const node = Object.assign(element("div", "text"), { dir: "auto" });
  if (!tokens.length) node.append(element("i", "", "empty"));
  for (let from = 0, to = 0; from < tokens.length; from = to) {
    while (to < tokens.length && tokens[to].differs === tokens[from].differs) to++;
    if (tokens[from].differs) {
      const words = tokens.slice(from, to).map((token) => token.space + token.word).join("");
      node.append(tokens[from].space, element("mark", "", words.trimStart()));
    } else if (mayFold && to - from > 10 * CONTEXT) {
      const start = from + CONTEXT;
      let end = to - (to === tokens.length ? 3 : 1) * CONTEXT;
      if (!tokens[end].space) end--; // so that what follows the fold does not open with a full stop
      node.append(...plainNodes(tokens, from, start), folded(tokens, start, end), ...plainNodes(tokens, end, to));
    } else {
      node.append(...plainNodes(tokens, from, to));
    }
  }
  return node;
}

// An example

/** Returns a node for each of one or two texts. A text that a side lacks is undefined. */
function compared(texts, mayFold) {
  const tokens = texts.map((text) => tokenize(text ?? ""));
  if (tokens.length === 2) markDifferences(...tokens);
  const none = () => element("div", "text", element("i", "", "none"));
  return texts.map((text, place) => (text === undefined ? none() : textNode(tokens[place], mayFold)));
}

function sideName(example, pair, place, redraw) {
  if (example.sides.length <= 2) return element("div", "name", example.sides[pair[place]].name);
  const seen = new Map();
  const menu = element("select", "", ...example.sides.map(({ name }, number) => {
    seen.set(name, (seen.get(name) ?? 0) + 1);
    return option(seen.get(name) > 1 ? `${name} (${seen.get(name)})` : name, number);
  }));
  menu.value = pair[place];
  menu.setAttribute("aria-label", `${place ? "Second" : "First"} version to compare`);
  menu.addEventListener("change", () => redraw(pair.with(place, Number(menu.value)), place));
  return element("div", "name", menu, element("small", "", `of ${example.sides.length} versions`));
}

function exampleNode(example, tags, firstPair, mayFold) {
  const body = element("div");
  const draw = (pair, focused) => {
    const sides = pair.map((place) => example.sides[place]);
    const columns = pair.map((_, place) => element("div", "side", sideName(example, pair, place, draw)));
    const isShared = sides.length === 2 && sides[0].text === sides[1].text;
    const texts = compared(sides.slice(isShared ? 1 : 0).map((side) => side.text), mayFold);
    if (!isShared) texts.forEach((text, place) => columns[place].append(text));
    for (const label of new Set(sides.flatMap((side) => side.outputs.map(([name]) => name)))) {
      const outputs = sides.map((side) => side.outputs.find(([name]) => name === label)?.[1]);
      compared(outputs, mayFold).forEach((text, place) => {
        text.classList.toggle("call", label.startsWith("Tool call"));
        columns[place].append(element("div", "output", element("small", "", label), text));
      });
    }
    const grid = element("div", "sides", ...columns);
    grid.style.setProperty("--rows", columns[0].children.length);
    body.replaceChildren(...(isShared ? texts : []), grid);
    if (focused !== undefined) columns[focused].querySelector("select").focus();
  };
  draw(example.sides.length === 1 ? [0] : firstPair);
  const chips = example.outcomes.map((outcome) => element("span", "chip", outcome));
  const header = element("header", "", ...chips, ...tags.map((tag) => element("span", "tag", tag)));
  return element("article", "example", header, body);
}

function sharedGroups(example, index) {
  const lists = example.sides.map((side) => side.groups).filter((groups) => groups.length);
  const shared = (lists[0] ?? []).filter((group) => lists.every((groups) => groups.includes(group)));
  return shared.map((group) => index.groups[group].join(": "));
}

// The findings

function findingExamples(examples, index) {
  return examples.map((example) => exampleNode(example, sharedGroups(example, index), example.pair, true));
}

function setUpFindings(index) {
  document.querySelectorAll("details.finding").forEach((details, number) => {
    const finding = index.findings[number];
    const holder = details.querySelector(".examples");
    const fill = () => {
      if (!holder.children.length) holder.append(...findingExamples(finding.examples, index));
    };
    details.addEventListener("toggle", fill);
    if (details.open) fill();
    details.querySelector("a.all")?.addEventListener("click", () => showCases(finding));
  });
}

// All the cases

function fillFilters(index) {
  byId("task").append(...index.sources.map(option));
  byId("outcome").append(...index.outcomes.map((outcome) => option(outcome, outcome)));
  const columns = new Map();
  const sorted = [...index.groups.entries()].sort(([, a], [, b]) => a[1].localeCompare(b[1], "en", { numeric: true }));
  for (const [number, [column, name]] of sorted) {
    if (!columns.has(column)) columns.set(column, Object.assign(element("optgroup"), { label: visible(column) }));
    columns.get(column).append(option(name, number));
  }
  byId("group").append(...columns.values());
  byId("task").parentNode.hidden = index.sources.length < 2;
  byId("group").parentNode.hidden = !index.groups.length;
}

function chosenFilters() {
  const number = (id) => (byId(id).value === "" ? null : Number(byId(id).value));
  const words = byId("search").value.split(/\s+/).filter(Boolean);
  const patterns = words.map((word) => new RegExp(word.replace(/[\\^$.*+?()[\]{}|/]/g, "\\$&"), "iu"));
  return { source: number("task"), group: number("group"), outcome: byId("outcome").value, patterns };
}

/** Returns the place of the first side that has the group and all the words, or -1. */
function matchingSide(example, { source, group, outcome, patterns }) {
  if ((source !== null && example.source !== source) || (outcome && !example.outcomes.includes(outcome))) return -1;
  const has = (side, pattern) => pattern.test(side.text) || side.outputs.some(([, text]) => pattern.test(text));
  const fits = (side) => (group === null || side.groups.includes(group)) && patterns.every((one) => has(side, one));
  return example.pair.find((place) => example.sides[place] && fits(example.sides[place])) ?? example.sides.findIndex(fits);
}

async function setUpCases(index) {
  const examples = [];
  let matches = [];
  let page = 0;

  function show() {
    const filters = chosenFilters();
    const start = page * PAGE_SIZE;
    const shown = matches.slice(start, start + PAGE_SIZE);
    byId("results").replaceChildren(...shown.map((example) => {
      const place = matchingSide(example, filters);
      const pair = example.pair.includes(place) ? example.pair : [place, example.pair[1]];
      const tags = [...(index.sources.length > 1 ? [index.sources[example.source]] : []), ...sharedGroups(example, index)];
      return exampleNode(example, tags, pair, !filters.patterns.length);
    }));
    const range = `Showing ${count(start + 1)} to ${count(start + shown.length)} of ${count(matches.length)}`;
    byId("status").textContent = matches.length ? `${range}.` : "No case matches.";
    byId("previous").disabled = page === 0;
    byId("next").disabled = start + PAGE_SIZE >= matches.length;
  }

  function filter() {
    const filters = chosenFilters();
    matches = examples.filter((example) => matchingSide(example, filters) >= 0);
    page = 0;
    show();
  }

  function turn(step) {
    page += step;
    show();
    byId("status").focus();
  }

  // The chunks follow this script, so that the findings can be opened while a large page is still being read.
  if (document.readyState === "loading") await new Promise((resolve) => addEventListener("DOMContentLoaded", resolve));
  for (const chunk of document.querySelectorAll("script.chunk")) {
    for (const example of await unpack(chunk)) examples.push(example);
    chunk.remove();
  }
  examples.sort((a, b) => b.size - a.size);
  let timer;
  byId("filters").addEventListener("input", (event) => {
    clearTimeout(timer);
    timer = setTimeout(filter, event.target.id === "search" ? 150 : 0);
  });
  byId("previous").addEventListener("click", () => turn(-1));
  byId("next").addEventListener("click", () => turn(1));
  filter();
}

function showCases({ source, group }) {
  Object.entries({ task: source, group, outcome: "", search: "" }).forEach(([id, value]) => {
    byId(id).value = value ?? "";
  });
  byId("filters").dispatchEvent(new Event("input"));
}

/** Paper cannot be clicked, so what it needs is opened for printing, and closed again afterwards. */
function setUpPrinting(index) {
  let opened = [];
  addEventListener("beforeprint", () => {
    for (const holder of document.querySelectorAll("#printed .examples")) {
      const { examples } = index.findings[holder.dataset.finding];
      holder.replaceChildren(...findingExamples(examples.slice(0, PRINTED_EXAMPLES), index));
    }
    opened = [...document.querySelectorAll("details[data-printed]:not([open])")];
    for (const details of opened) details.open = true;
  });
  addEventListener("afterprint", () => {
    for (const details of opened) details.open = false;
  });
}

async function main() {
  const index = await unpack(byId("index"));
  for (const notice of document.querySelectorAll(".without-script")) notice.remove();
  setUpPrinting(index);
  setUpFindings(index);
  if (byId("cases")) {
    fillFilters(index);
    byId("browser").hidden = false;
    await setUpCases(index);
  }
  document.body.dataset.ready = "";
}

main();
