"use strict";
// Only one page of photos is in the document at a time. Text is only ever set as text.
const PAGE = 24, LEADING_SHARES = 8;
const $ = id => document.getElementById(id);
const photos = JSON.parse($("data").textContent);
let page = 0;

function make(tag, properties, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

function bars(entries, full = 1) {
  return entries.map(([text, value]) => {
    const bar = make("div", {className: value < 0 ? "bar against" : "bar"});
    bar.style.width = `${Math.min(100, 100 * Math.abs(value) / full)}%`;
    return make("div", {className: "row"}, make("span", {}, text), bar, make("span", {}, value.toFixed(2)));
  });
}

function section(title, values = {}) {
  const entries = Object.entries(values);
  return entries.length ? [make("h3", {}, title), ...bars(entries)] : [];
}

function shares(evidence) {
  const seen = new Set(evidence.seen);
  const all = Object.entries(evidence.shares ?? {})
    .map(([text, share]) => [seen.has(text) ? text : `no ${text.replace(/^an? /, "")}`, share])
    .sort((a, b) => Math.abs(b[1]) - Math.abs(a[1]));
  if (!all.length) return [];
  const full = Math.abs(all[0][1]), rest = all.slice(LEADING_SHARES);
  const sum = rest.reduce((total, [, share]) => total + share, 0);
  const more = make("details", {}, make("summary", {}, `${rest.length} more concepts: ${sum.toFixed(2)}`), ...bars(rest, full));
  const title = `Shares of the margin of ${evidence.margin.toFixed(2)} over ${evidence.runner_up}`;
  return [make("h3", {}, title), ...bars(all.slice(0, LEADING_SHARES), full), ...(rest.length ? [more] : [])];
}

function explain(button, {label, score, evidence}) {
  document.querySelector(".box[aria-pressed=true]")?.setAttribute("aria-pressed", "false");
  button.setAttribute("aria-pressed", "true");
  const scores = [["unlike the background", evidence.background], ["objectness", evidence.objectness],
    [`like the training boxes of ${evidence.nearest ?? label}`, evidence.familiarity]];
  $("why").replaceChildren(
    make("h2", {}, `${label} ${score.toFixed(2)}`),
    make("p", {}, evidence.summary),
    ...shares(evidence),
    ...section(`Shared concepts of ${label}`, evidence.shared),
    ...section("Strongest concepts", evidence.fired),
    ...section(`Lacking for ${evidence.nearest}, the nearest known class`, evidence.lacks),
    ...section("Scores", Object.fromEntries(scores.filter(([, value]) => value !== undefined))),
  );
}

function boxButton(found) {
  const [x0, y0, x1, y1] = found.box;
  const button = make("button", {className: found.label === "unknown" ? "box unknown" : "box"},
    make("span", {}, `${found.label} ${found.score.toFixed(2)}`));
  // Small boxes lie on top, so that each one can be clicked.
  const zIndex = Math.round(101 - Math.sqrt((x1 - x0) * (y1 - y0)));
  Object.assign(button.style, {left: `${x0}%`, top: `${y0}%`, width: `${x1 - x0}%`, height: `${y1 - y0}%`, zIndex});
  button.onclick = () => explain(button, found);
  return button;
}

function render() {
  const label = $("label").value, least = Number($("score").value), file = $("file").value.toLowerCase();
  const passes = found => found.score >= least && (!label || found.label === label);
  const matching = photos.filter(photo =>
    photo.name.toLowerCase().includes(file) && ((!label && !least) || photo.boxes.some(passes)));
  const pages = Math.max(1, Math.ceil(matching.length / PAGE));
  page = Math.max(0, Math.min(page, pages - 1));
  $("least").value = least.toFixed(2);
  $("count").textContent = `${matching.length} photos, page ${page + 1} of ${pages}`;
  $("photos").replaceChildren(...matching.slice(page * PAGE, (page + 1) * PAGE).map(photo => {
    const image = make("img", {src: photo.image, alt: photo.name});
    image.style.aspectRatio = photo.size.join(" / ");
    const frame = make("div", {className: "photo"}, image, ...photo.boxes.filter(passes).map(boxButton));
    return make("figure", {}, frame, make("figcaption", {}, photo.name));
  }));
}

const labels = new Set(photos.flatMap(photo => photo.boxes.map(found => found.label)));
$("label").append(...[...labels].sort().map(label => new Option(label, label)));
$("filters").oninput = () => { page = 0; render(); };
$("back").onclick = () => { page -= 1; render(); };
$("next").onclick = () => { page += 1; render(); };
for (const button of document.querySelectorAll("[data-photo]")) {
  button.onclick = () => {
    [$("label").value, $("score").value, $("file").value] = ["", 0, photos[button.dataset.photo].name];
    render();
    $("file").focus();
  };
}
render();
