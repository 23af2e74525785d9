"use strict";
// The browser of disagreements. Users' text only ever goes in as text nodes.
const { rows, types, kinds, passages } = JSON.parse(document.getElementById("data").textContent);
const PAGE = 30;
const NEAR = 5;
const [type, tagger, kind, search, count, list, more] = [
  "type", "tagger", "kind", "search", "count", "passages", "more",
].map((id) => document.getElementById(id));
let matching = [];

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

function triples(flat) {
  return Array.from({ length: flat.length / 3 }, (_, n) => flat.slice(3 * n, 3 * n + 3));
}

// The tokens to show. The middle of a long stretch with no edge in it goes, so both ends are seen.
function columnsOf(passage) {
  const edges = passage.lines.flatMap(({ spans }) => triples(spans)).flatMap(([start, end]) => [start, end - 1]);
  const isFar = (n) => edges.every((edge) => Math.abs(edge - n) > NEAR);
  const columns = [];
  passage.tokens.forEach((text, first) => {
    if (isFar(first) && isFar(first - 1) && first > 0) {
      const last = columns.at(-1);
      Object.assign(last, { text: "…", title: `${last.title || last.text} ${text}` });
    } else {
      columns.push({ first, text, title: "" });
    }
  });
  return columns;
}

// Of several taggers on one line, the one that is filtered for is named.
function nameOf(by) {
  const named = tagger.value && by.includes(Number(tagger.value)) ? tagger.value : by[0];
  return by.length > 1 ? `${rows[named]} and ${by.length - 1} more` : rows[named];
}

// Spans that overlap go into separate lanes, the outer ones first.
function lanesOf(spans) {
  const lanes = [[]];
  for (const span of triples(spans)) {
    const free = lanes.find((lane) => !lane.length || lane.at(-1)[1] <= span[0]);
    if (free) free.push(span);
    else lanes.push([span]);
  }
  return lanes;
}

function heading(by, properties, ...notes) {
  return element("th", { scope: "row", title: by.map((row) => rows[row]).join(", "), ...properties }, nameOf(by), ...notes);
}

function spanRows(passage, { by, spans, faults }, columns) {
  const columnOf = (token) => columns.filter(({ first }) => first < token).length;
  const right = new Set(triples(passage.lines[0].spans).map(String));
  const drawn = lanesOf(spans).map((lane) => {
    const cells = [];
    let reached = 0;
    for (const span of lane) {
      const [start, end, typeId] = [columnOf(span[0]), columnOf(span[1]), span[2]];
      const className = right.has(String(span)) ? "span" : "span differs";
      if (start > reached) cells.push(element("td", { colSpan: start - reached }));
      cells.push(element("td", { colSpan: end - start, className }, types[typeId]));
      reached = end;
    }
    return element("tr", {}, ...cells);
  });
  const wrong = element("em", {}, [...new Set(faults.map(([id]) => kinds[id]))].join(", "));
  drawn[0].prepend(heading(by, { rowSpan: drawn.length }, wrong));
  return drawn;
}

// An empty row would say "no entity", so those who never saw the passage share one that says so.
function absentRows(passage, columns) {
  const present = new Set(passage.lines.flatMap(({ by }) => by));
  const absent = [...rows.keys()].filter((row) => !present.has(row));
  if (!absent.length) return [];
  const note = element("td", { colSpan: columns.length, className: "absent" }, "absent");
  return [element("tr", {}, heading(absent, { className: "absent" }), note)];
}

function article(passage) {
  const [start, end] = passage.disputed;
  const columns = columnsOf(passage);
  const words = columns.map(({ first, text, title }) =>
    element("td", { title, className: start <= first && first < end ? "disputed" : "context" }, text));
  const table = element("table", {},
    element("tr", {}, element("th", {}), ...words),
    ...passage.lines.flatMap((line) => spanRows(passage, line, columns)),
    ...absentRows(passage, columns));
  return element("article", {},
    element("p", {}, passage.place),
    element("div", { className: "scrolls", tabIndex: 0 }, table));
}

function showMore() {
  const shown = list.childElementCount;
  const added = matching.slice(shown, shown + PAGE).map(article);
  list.append(...added);
  more.hidden = list.childElementCount >= matching.length;
  // On a narrow screen the context would push the disputed words out of sight.
  for (const each of added) {
    const [box, word, name] = [".scrolls", ".disputed", "th"].map((part) => each.querySelector(part));
    if (word.offsetLeft > box.clientWidth / 2) box.scrollLeft = word.offsetLeft - name.offsetWidth - 40;
  }
}

function filter() {
  const allows = (select, id) => select.value === "" || Number(select.value) === id;
  const squeezed = (text) => text.toLowerCase().replace(/\s/g, "");
  const wanted = squeezed(search.value);
  matching = passages.filter((passage) =>
    passage.lines.some(({ by, faults }) => by.some((row) => allows(tagger, row))
      && faults.some(([kindId, typeIds]) => allows(kind, kindId) && typeIds.some((id) => allows(type, id))))
    && (!wanted || squeezed(passage.tokens.join("") + passage.place).includes(wanted)));
  count.value = `${matching.length.toLocaleString("en")} of ${passages.length.toLocaleString("en")}`;
  list.replaceChildren();
  showMore();
}

types.forEach((name, id) => type.add(new Option(name || "(unnamed)", id)));
rows.forEach((name, id) => id && tagger.add(new Option(name, id)));
kinds.forEach((name, id) => kind.add(new Option(name, id)));
document.getElementById("filters").addEventListener("input", filter);
more.addEventListener("click", showMore);
filter();
