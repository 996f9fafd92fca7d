"use strict";
// Names reach the page only as text: nothing here parses HTML.

const byId = (id) => document.getElementById(id);
const drawing = byId("drawing");
const panel = byId("explanation");
const columnChoice = byId("column");
const missChoice = byId("show-misses");
const edges = [...drawing.querySelectorAll(".edge")];
const invitation = [...panel.children];

const explanationOf = (edge) => byId(`pair-${edge.dataset.pair}`);
const isShown = (edge) => missChoice.checked || !edge.classList.contains("miss");
const inReach = () => edges.filter((edge) => isShown(edge) && !edge.classList.contains("faint"));

function element(tag, text) {
  return Object.assign(document.createElement(tag), { textContent: text });
}

// The whole graph is one stop for the Tab key, at the chosen edge or else the first.
function choose(chosen) {
  const stop = chosen ?? inReach()[0];
  for (const edge of edges) {
    edge.setAttribute("tabindex", edge === stop ? "0" : "-1");
    edge.classList.toggle("chosen", edge === chosen);
    explanationOf(edge).closest("tr").classList.toggle("chosen", edge === chosen);
  }
  panel.replaceChildren(...(chosen ? described(chosen) : invitation));
}

function described(edge) {
  const explanation = explanationOf(edge);
  const headings = explanation.closest("table").tHead.rows[0].cells;
  const facts = [...explanation.closest("tr").cells]
    .filter((cell) => cell.matches(".number, .sign") && cell.textContent)
    .map((cell) => `${headings[cell.cellIndex].textContent} ${cell.textContent}`);
  const title = element("h3", edge.querySelector("title").textContent);
  return [title, element("p", facts.join(" · ")), explanation.querySelector("div").cloneNode(true)];
}

function showColumn(column) {
  columnChoice.value = column;
  for (const edge of edges) {
    edge.classList.toggle("faint", column !== "" && !edge.dataset.ends.split(" ").includes(column));
  }
  for (const box of drawing.querySelectorAll(".box")) box.classList.toggle("chosen", box.dataset.column === column);
  choose(null);
}

function step(event) {
  const reach = inReach();
  const here = reach.indexOf(event.target);
  const places = { ArrowRight: here + 1, ArrowDown: here + 1, ArrowLeft: here - 1, ArrowUp: here - 1, Home: 0, End: -1 };
  if (event.key in places) reach.at(places[event.key] % reach.length)?.focus();
  else if (event.key === "Enter" || event.key === " ") choose(event.target.closest(".edge"));
  else if (event.key === "Escape") showColumn("");
  else return;
  event.preventDefault();
}

function zoomIn() {
  const viewport = byId("viewport");
  const { width, height } = drawing.getBoundingClientRect();
  const shape = drawing.viewBox.baseVal;
  const across = (viewport.scrollLeft + viewport.clientWidth / 2) / viewport.scrollWidth;
  const down = (viewport.scrollTop + viewport.clientHeight / 2) / viewport.scrollHeight;
  drawing.style.setProperty("--zoomed", `${1.5 * Math.min(width, (height * shape.width) / shape.height)}px`);
  drawing.classList.add("zoomed");
  viewport.scrollLeft = across * viewport.scrollWidth - viewport.clientWidth / 2;
  viewport.scrollTop = down * viewport.scrollHeight - viewport.clientHeight / 2;
}

// Empty cells go last in both directions.
function sortBy(heading) {
  const direction = heading.getAttribute("aria-sort") === "ascending" ? -1 : 1;
  for (const other of heading.parentElement.cells) other.removeAttribute("aria-sort");
  heading.setAttribute("aria-sort", direction > 0 ? "ascending" : "descending");
  const words = new Intl.Collator(undefined, { numeric: true });
  const compare = (a, b) => {
    if (!a.textContent || !b.textContent) return !a.textContent - !b.textContent;
    if (heading.matches(".number")) return direction * (a.dataset.value - b.dataset.value);
    return direction * words.compare(a.textContent, b.textContent);
  };
  const body = heading.closest("table").tBodies[0];
  body.append(...[...body.rows].sort((a, b) => compare(a.cells[heading.cellIndex], b.cells[heading.cellIndex])));
}

for (const edge of edges) {
  edge.addEventListener("focus", () => choose(edge));
  edge.addEventListener("click", () => choose(edge));
  edge.addEventListener("keydown", step);
  explanationOf(edge).addEventListener("toggle", ({ target }) => target.open && isShown(edge) && choose(edge));
}
drawing.addEventListener("click", ({ target }) => {
  const column = target.closest(".box")?.dataset.column;
  if (!target.closest(".edge")) showColumn(column === columnChoice.value ? "" : (column ?? ""));
});
for (const heading of document.querySelectorAll(".sortable th:not(.why)")) {
  heading.replaceChildren(element("button", heading.textContent));
  heading.addEventListener("click", () => sortBy(heading));
}

function applyChoices() {
  byId("graph").classList.toggle("with-misses", missChoice.checked);
  showColumn(columnChoice.value);
}
columnChoice.addEventListener("change", applyChoices);
missChoice.addEventListener("change", applyChoices);
byId("zoom-in").addEventListener("click", zoomIn);
byId("zoom-fit").addEventListener("click", () => drawing.classList.remove("zoomed"));
panel.hidden = document.querySelector(".controls").hidden = false;
applyChoices();
