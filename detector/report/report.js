"use strict";
// Only one page of photos is in the document at a time. Text is only ever set as text.
const PAGE = 24, LEADING_SHARES = 8;
const $ = id => document.getElementById(id);
const photos = JSON.parse($("data").textContent);
const everyBox = photos.flatMap(photo => photo.boxes);
const sees = everyBox.some(found => found.evidence.parts);
let page = 0;

function make(tag, properties, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

function bars(entries, full = 1, name = text => make("span", {}, text)) {
  return entries.map(([text, value]) => {
    const bar = make("div", {className: value < 0 ? "bar against" : "bar"});
    bar.style.width = `${Math.min(100, 100 * Math.abs(value) / full)}%`;
    return make("div", {className: "row"}, name(text), bar, make("span", {}, value.toFixed(2)));
  });
}

function section(title, values = {}, name) {
  const entries = Object.entries(values);
  return entries.length ? [make("h3", {}, title), ...bars(entries, 1, name)] : [];
}

function shares(evidence, name) {
  const leading = Object.entries(evidence.shares ?? {})
    .sort((a, b) => Math.abs(b[1]) - Math.abs(a[1])).slice(0, LEADING_SHARES);
  if (!leading.length) return [];
  const rest = leading.reduce((left, [, share]) => left - share, evidence.margin);
  const title = `Shares of the margin of ${evidence.margin.toFixed(2)} over ${evidence.runner_up}`;
  return [make("h3", {}, title), ...bars([...leading, ["all other concepts", rest]], Math.abs(leading[0][1]), name)];
}

// Dims a photo, save where the boxes show the concept.
function light(frame, boxes, concept) {
  frame.querySelector(".glow")?.remove();
  const glows = boxes.filter(found => Object.hasOwn(found.glow, concept)).map(found => found.glow[concept]);
  if (!glows.length) return;
  const [width, height] = glows[0].grid, strength = new Uint8Array(width * height);
  for (const {window: [left, top, right], levels} of glows) {
    [...atob(levels)].forEach((level, index) => {
      const cell = (top + Math.floor(index / (right - left))) * width + left + index % (right - left);
      strength[cell] = Math.max(strength[cell], level.charCodeAt(0));
    });
  }
  const pixels = new ImageData(width, height);
  strength.forEach((level, cell) => pixels.data.set([level, level * 0.9, 0, 150 - level * 0.25], 4 * cell));
  const canvas = make("canvas", {className: "glow", width, height});
  canvas.getContext("2d").putImageData(pixels, 0, 0);
  frame.querySelector("img").after(canvas);
}

function press(selector, button) {
  document.querySelector(`${selector}[aria-pressed=true]`)?.setAttribute("aria-pressed", "false");
  button.setAttribute("aria-pressed", "true");
}

function explain(button, found) {
  const {label, score, evidence} = found, parts = Object.entries(evidence.parts ?? {});
  press(".box", button);
  if (!$("concept").value) document.querySelector(".glow")?.remove();
  const name = text => {
    if (!Object.hasOwn(found.glow, text)) return make("span", {}, text);
    const choice = make("button", {title: "Light it up on the photo"}, text);
    choice.onclick = () => { press(".row button", choice); light(button.parentElement, [found], text); };
    return choice;
  };
  const unchecked = "These are learned from whole classes. They were not checked on this object.";
  $("why").replaceChildren(
    make("h2", {}, `${label} ${score.toFixed(2)}`),
    make("p", {}, evidence.summary),
    ...(sees ? [] : [make("p", {className: "soft"}, unchecked)]),
    ...shares(evidence, name),
    ...section("How likely each is visible on it", Object.fromEntries(parts.map(([text, {p}]) => [text, p])), name),
    ...section(`Typical of ${label}`, evidence.shared),
    ...section("Typical of the classes that it resembles", sees ? {} : evidence.fired),
    ...section(`Usual on ${evidence.nearest}, and not visible here`, evidence.lacks),
    ...section("Factors of the score", evidence.factors),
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
  const concept = $("concept").value;
  const passes = found =>
    found.score >= least && (!label || found.label === label) && (!concept || Object.hasOwn(found.glow, concept));
  const matching = photos.filter(photo =>
    photo.name.toLowerCase().includes(file) && ((!label && !least && !concept) || photo.boxes.some(passes)));
  const pages = Math.max(1, Math.ceil(matching.length / PAGE));
  page = Math.max(0, Math.min(page, pages - 1));
  $("least").value = least.toFixed(2);
  $("count").textContent = `${matching.length} photos, page ${page + 1} of ${pages}`;
  $("photos").replaceChildren(...matching.slice(page * PAGE, (page + 1) * PAGE).map(photo => {
    const image = make("img", {src: photo.image, alt: photo.name});
    image.style.aspectRatio = photo.size.join(" / ");
    const frame = make("div", {className: "photo"}, image, ...photo.boxes.filter(passes).map(boxButton));
    light(frame, photo.boxes.filter(passes), concept);
    return make("figure", {}, frame, make("figcaption", {}, photo.name));
  }));
}

const options = texts => [...new Set(texts)].sort().map(text => new Option(text, text));
$("label").append(...options(everyBox.map(found => found.label)));
$("concept").append(...options(everyBox.flatMap(found => Object.keys(found.glow))));
$("showing").hidden = !sees;
$("filters").oninput = () => { page = 0; render(); };
$("back").onclick = () => { page -= 1; render(); };
$("next").onclick = () => { page += 1; render(); };
for (const button of document.querySelectorAll("[data-photo]")) {
  button.onclick = () => {
    [$("label").value, $("concept").value, $("score").value, $("file").value] = ["", "", 0, photos[button.dataset.photo].name];
    render();
    $("file").focus();
  };
}
render();
