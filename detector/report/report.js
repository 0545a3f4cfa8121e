// The report. Its state is the filters, the `page`, the enlarged `photo`, the chosen `box` and
// its `lit` concept.
// Only one page of photos is in the document at a time.
const PAGE = 24, FILTERS = ["label", "fault", "truth", "concept", "score", "file"];
const UNCHOSEN = {page: "", photo: "", box: "", lit: ""};
const {photos, classes} = JSON.parse($("data").textContent);
const everyBox = photos.flatMap(photo => photo.boxes);
const sees = everyBox.some(found => found.evidence?.parts);
const address = addressedState(Object.fromEntries(FILTERS.map(id => [id, $(id)])), render);
const panel = explanationPanel($("why"), {
  sees, onClose: closePanel, onLight: lit => address.change({lit}, false),
});
let views = new Map(), laidOut, enlarged, chosen;

function render(state) {
  const layout = JSON.stringify({...state, box: undefined, lit: undefined});
  if (layout !== laidOut) layOut(state);
  laidOut = layout;
  const [number, index] = (state.box ?? "").split(".").map(Number), before = chosen?.found;
  const view = views.get(photos[number]), found = photos[number]?.boxes[index];
  chosen = view?.button(found) && {view, found};
  for (const each of views.values()) {
    each.select(chosen?.found);
    each.light(state.concept ?? "");
  }
  if (chosen && state.lit) view.light(state.lit, [found]);
  if (!chosen || found !== before) panel.show(chosen?.found);
  panel.mark(state.lit);
}

function layOut(state) {
  const matching = photos.filter(photo => photoPasses(state, photo));
  const place = matching.indexOf(photos[state.photo]), pages = Math.max(1, Math.ceil(matching.length / PAGE));
  const page = Math.max(1, Math.min(parseInt(state.page) || 1, pages));
  enlarged = matching[place];
  const shown = enlarged ? [enlarged] : matching.slice((page - 1) * PAGE, page * PAGE);
  views = new Map();
  $("photos").classList.toggle("enlarged", Boolean(enlarged));
  $("photos").replaceChildren(...shown.map(photo => figure(photo, drawnBoxes(state, photo))));
  $("least").value = Number($("score").value).toFixed(2);
  $("count").textContent = enlarged
    ? `photo ${place + 1} of ${matching.length}` : `${counted(matching.length, "photo")}, page ${page} of ${pages}`;
  $("tally").textContent = state.fault ? tally(state, matching) : "";
  for (const [id, step] of [["back", -1], ["next", 1]]) {
    const target = enlarged
      ? matching[place + step] && {photo: photos.indexOf(matching[place + step]), page: 1 + Math.floor((place + step) / PAGE)}
      : page + step >= 1 && page + step <= pages && {page: page + step};
    $(id).ariaDisabled = !target;  // a disabled button would lose the keyboard's focus
    $(id).onclick = () => target && address.change({...target, box: ""});
  }
}

// An evaluation's report may hold only some of the test set's photos.
function tally(state, matching) {
  const here = matching.flatMap(photo => askedFor(state, photo)).length;
  const total = classes.filter(({name}) => !state.label || name === state.label)
    .reduce((sum, row) => sum + row[state.fault], 0);
  const names = state.fault === "wrong" ? ["wrong box", "wrong boxes"] : ["miss", "misses"];
  return `These photos hold ${here} of ${counted(total, ...names)}. True boxes are white and dotted.`;
}

function figure(photo, boxes) {
  const view = photoView(photo, boxes, found => {
    address.change({box: `${photos.indexOf(photo)}.${photo.boxes.indexOf(found)}`, lit: ""}, false);
    enterPanel();
  });
  const onclick = () => zoom(photo);
  view.zoom = make("button", {className: "link zoom", onclick}, enlarged ? "All photos" : "Enlarge");
  view.element.querySelector("img").onclick = onclick;
  views.set(photo, view);
  const crop = photo.crop ? [make("img", {className: "crop", src: photo.crop, alt: `Best crop of ${photo.name}`})] : [];
  return make("figure", {}, view.element, make("figcaption", {}, photo.name), view.zoom, legend(boxes), ...crop);
}

function zoom(photo) {
  address.change({photo: enlarged ? "" : photos.indexOf(photo), ...chosen?.view === views.get(photo) ? {} : {box: ""}});
  views.get(photo)?.zoom.focus({preventScroll: true});
  (enlarged ? $("filters") : views.get(photo)?.element)?.scrollIntoView({block: enlarged ? "start" : "center"});
}

// Its concepts are then one Tab away, and not behind every other box of the page.
function enterPanel() {
  const mayCover = getComputedStyle($("why")).position === "fixed";
  if (mayCover) chosen.view.button(chosen.found).scrollIntoView({block: "nearest"});
  $("why").focus({preventScroll: true});
}

function closePanel() {
  const button = chosen.view.button(chosen.found);
  address.change({box: "", lit: ""}, false);
  button.focus({preventScroll: true});
}

const options = texts => [...new Set(texts)].sort().map(text => new Option(text, text));
$("label").append(...options([...everyBox.map(found => found.label), ...classes.map(row => row.name)]));
$("concept").append(...options(everyBox.flatMap(found => Object.keys(found.glow ?? {}))));
$("showing").hidden = !sees;
for (const button of document.querySelectorAll("[data-view]")) {
  button.onclick = () => {
    address.change({...Object.fromEntries(FILTERS.map(id => [id, ""])), ...UNCHOSEN, ...JSON.parse(button.dataset.view)});
    $("filters").scrollIntoView();
    if (chosen) enterPanel();
    else $("next").focus({preventScroll: true});
  };
}
addEventListener("keydown", ({key, target, altKey, metaKey}) => {
  if (key === "Escape" && chosen) closePanel();
  else if (key === "Escape" && enlarged) zoom(enlarged);
  else if (enlarged && !altKey && !metaKey && !target.matches("input, select")) {
    $({ArrowLeft: "back", ArrowRight: "next"}[key])?.click();
  }
});
address.start(UNCHOSEN);
