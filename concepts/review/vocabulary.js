// The class × concept map. Its state is the `search`, and the `first` and `second` class to compare.
const {classes, concepts} = JSON.parse($("data").textContent);
const folded = text => text.normalize("NFKC").toLowerCase().trim().replace(/\s+/g, " ");
const has = (concept, name) => concept.classes.includes(name);

// A class's whole name means that class alone: "dog" is not "hot dog", nor "car" "a cargo box".
function search(words) {
  const query = folded(words), named = classes.filter(name => folded(name) === query);
  const matches = text => named.length ? folded(text) === query : folded(text).includes(query);
  const found = query ? classes.filter(matches) : [];
  return [found, concepts.filter(concept => matches(concept.text) || found.some(name => has(concept, name)))];
}

function compared(rows, [first, second]) {
  if (!first) return [["", rows]];
  if (!second) return [[`On ${first}`, rows.filter(concept => has(concept, first))]];
  const only = (a, b) => [`On ${a}, not on ${b}`, rows.filter(concept => has(concept, a) && !has(concept, b))];
  return [only(first, second), only(second, first), ["On both", rows.filter(c => has(c, first) && has(c, second))]];
}

function conceptRow(concept, columns) {
  const cells = columns.map(index => {
    const percent = concept.confidence[index], author = concept.authors[index];
    const cell = make("td", {className: "cell", title: classes[index] + (author ? `; source: ${author}` : "")}, percent);
    cell.classList.toggle("has", has(concept, classes[index]));
    cell.classList.toggle("unsure", Math.abs(percent - 50) < 20);
    cell.classList.toggle("edited", Boolean(author));
    return cell;
  });
  const ruled = Map.groupBy(columns.filter(index => concept.authors[index]), index => concept.authors[index]);
  const edits = [...ruled].map(([author, own]) =>
    `${author}: ${own.length > 3 ? `${own.length} cells` : own.map(index => classes[index]).join(", ")}`);
  const notes = [concept.kinds.join(", "), [...concept.edits, ...edits].join("; ")];
  return make("tr", {}, make("th", {scope: "row"}, concept.text), ...cells,
    ...notes.map(text => make("td", {className: "note"}, text)));
}

function render({search: words = "", first, second}) {
  const [found, rows] = search(words), pair = [...new Set([first, second].filter(Boolean))];
  // The classes that were searched for come first, where a narrow window shows them.
  const names = pair.length ? pair : [...new Set([...found, ...classes])], groups = compared(rows, pair);
  const columns = names.map(name => classes.indexOf(name));
  const heading = (text, className = "") => make("th", {scope: "col", className}, text);
  const head = make("tr", {}, heading("concept"),
    ...names.map(name => heading(name, found.includes(name) ? "class found" : "class")), heading("kind"), heading("corrections"));
  const bodies = groups.map(([title, own]) => make("tbody", {},
    ...title ? [make("tr", {}, make("th", {scope: "rowgroup", colSpan: names.length + 3}, `${title} (${own.length})`))] : [],
    ...own.map(concept => conceptRow(concept, columns))));
  $("map").replaceChildren(make("table", {className: pair.length ? "comparing" : ""}, make("thead", {}, head), ...bodies));
  $("count").textContent = counted(groups.flatMap(([, own]) => own).length, "concept");
}

for (const id of ["first", "second"]) $(id).append(...classes.toSorted().map(name => new Option(name, name)));
addressedState({search: $("search"), first: $("first"), second: $("second")}, render).start();
