// One photo, with its boxes to name, fix and draw, and its parts to point at. The state holds the
// `photo`, and the chosen `box`: a mark's id, or @ and the number of one of the model's boxes.
"use strict";
const editor = {photo: undefined, model: undefined, steps: [], view: undefined, chosen: undefined, drawn: ""};
const whyPanel = () => explanationPanel($("why"), {
  sees: editor.model?.seen.length > 0,
  onClose: () => address.change({box: ""}, false),
  onLight(concept) {
    editor.view.light(concept, [editor.chosen.told]);
    whyPanel().mark(concept);
  },
});
const chosenForm = nameForm(label => decideChosen(label));

// `steps` are what Previous and Next go through: crops' ids, or photos' names.
async function openCrop(id, steps, isStep) {
  const photo = await get(`box/${id}`).catch(error => say(error.message, true));
  Object.assign(editor, {steps: steps.map(each => () => openCrop(each, steps, true)), step: steps.indexOf(id)});
  if (photo) address.change({photo, box: id}, !isStep);
}

function openPhoto(photo, steps, isStep) {
  Object.assign(editor, {steps: steps.map(each => () => openPhoto(each, steps, true)), step: steps.indexOf(photo)});
  address.change({photo, box: ""}, !isStep);
}

async function showEditor() {
  const name = app.state.photo, photo = await get("photo", {name});
  if (name !== editor.photo?.name) {
    editor.model = undefined;
    get("detections", {name}).then(model => {
      if (editor.photo.name !== name) return;
      editor.model = model;
      if (!$("part").length) $("part").append(new Option("nothing", ""), ...model.seen.toSorted().map(text => new Option(text, text)));
      $("pointing").hidden = !model.seen.length;
      if (!editor.view.element.onpointermove) drawEditor();
    }, error => say(error.message, true));
  }
  editor.photo = photo;
  $("photo-name").textContent = name;
  $("steps").hidden = editor.steps.length < 2;
  $("place").textContent = `${editor.step + 1} of ${editor.steps.length}`;
  offer($("before"), editor.steps[editor.step - 1]);
  offer($("after"), editor.steps[editor.step + 1]);
  offerNames(photo.marks.map(mark => mark.label).concat([...$("names").options].map(option => option.value)).filter(Boolean));
  drawEditor();
}

// The marks, each with the model's reasons if it has the same box, and the model's other boxes.
// Its unknown ones are marks already, or were dropped, unless they came too late for the groups.
function editorBoxes() {
  const {size, marks, onBoard} = editor.photo, detected = editor.model?.boxes ?? [];
  const own = marks.map(mark => {
    const box = inPercent(mark.box, size);
    return {...mark, mark, box, label: mark.label || "unknown", score: 1, told: detected.find(found => iou(found.box, box) > 0.9)};
  });
  const others = detected.map((found, index) => ({...found, id: `@${index}`, told: found}));
  const isMarked = found => own.some(({told}) => told === found.told)
    || (found.label === "unknown" && [...onBoard, ...marks.map(mark => mark.box)].some(box => iou(found.box, inPercent(box, size)) > 0.5));
  return [...own, ...others.filter(found => !isMarked(found))];
}

function drawEditor() {
  const {name, size, points} = editor.photo, boxes = editorBoxes(), concept = $("part").value;
  const chosen = boxes.find(found => found.id === app.state.box), changed = `${name}${chosen?.id}` !== editor.drawn;
  const hadFocus = $("stage").contains(document.activeElement), image = editor.view?.element.querySelector("img");
  const view = photoView({name, size, image: url("picture", {name, side: 2400})}, boxes, ({id}) => address.change({box: id}, false));
  const photo = view.element, {scrollLeft, scrollTop} = $("stage");
  if (image?.alt === name) photo.querySelector("img").replaceWith(image);  // or it would blink
  for (const found of boxes.filter(each => each.mark)) {
    const text = found.mark.label ? `✓ ${found.label}` : found.label;
    view.button(found).ariaLabel = view.button(found).firstChild.textContent = text;
  }
  Object.assign(editor, {view, chosen, drawn: `${name}${chosen?.id}`});
  view.select(chosen);
  photo.classList.toggle("pointing", Boolean(concept));
  photo.append(...points.filter(point => point.concept === concept).map(point => dot(point)));
  if (concept) letPoint(photo, concept);
  else letDraw(photo, chosen);
  $("stage").replaceChildren(photo);
  $("stage").scrollTo(scrollLeft, scrollTop);
  zoom(changed);
  showChosen(chosen, changed);
  $("point-hint").textContent = concept
    ? "Click on it, about five times over several photos. Click a point to remove it."
    : `Choose a part, then click where it is.${points.length ? ` This photo has ${total(points.length, "point")}.` : ""}`;
  if (hadFocus || document.activeElement === document.body || (changed && document.activeElement === $("editor"))) {
    (photo.querySelector(".aim") ?? view.button(chosen) ?? $("editor")).focus({preventScroll: true});
  }
}

function letDraw(photo, chosen) {
  const {name, size} = editor.photo;
  photo.onpointerdown = event => {
    const from = pointOn(photo, size, event);
    drag(event, photo, size, make("div", {className: "frame"}), at => [...from, ...at], box => drawBox(box, "", true));
  };
  if (!chosen) return;
  const fix = box => chosen.mark ? act("box", {photo: name, box, id: chosen.id}) : drawBox(box, chosen.label);
  let box = chosen.mark?.box ?? inPixels(chosen.box, size), moved = false;
  const frame = photo.appendChild(handles(photo, size, box, fix)), element = editor.view.button(chosen);
  element.onkeydown = event => {
    const next = nudged(box, size, event);
    if (!next) return;
    event.preventDefault();
    place(frame, box = next, size);
    moved = true;
  };
  element.onkeyup = () => moved && fix(box, moved = false);
}

function letPoint(photo, concept) {
  const {name, size} = editor.photo, point = at => act("point", {concept, photo: name, at});
  const aim = button("", null, {className: "dot aim", ariaLabel: "Move with the arrow keys, and point with Enter"});
  if (editor.aim?.name !== name) editor.aim = {name, at: size.map(side => side / 2)};
  aim.onkeydown = event => {
    const next = nudged(editor.aim.at, size, event);
    if (next) event.preventDefault();
    place(aim, editor.aim.at = next ?? editor.aim.at, size);
  };
  photo.append(place(aim, editor.aim.at, size));
  photo.onclick = event => event.target === aim ? point(editor.aim.at) : event.target.matches(".dot") || point(pointOn(photo, size, event));
}

function dot({concept, at}) {
  const remove = () => act("point", {concept, at, photo: editor.photo.name, there: false});
  return place(button("", remove, {className: "dot", ariaLabel: `Remove this point of ${concept}`}), at, editor.photo.size);
}

async function drawBox(box, label, thenName) {
  const answer = await act("box", {photo: editor.photo.name, box, label});
  if (!answer) return;
  address.change({box: answer.id}, false);
  await refresh();
  if (!thenName) return editor.view.button(editor.chosen)?.focus({preventScroll: true});
  chosenForm.firstChild.value = app.lastName;
  chosenForm.firstChild.select();
  chosenForm.firstChild.focus();
}

function showChosen(chosen, changed) {
  $("chosen").hidden = !chosen;
  whyPanel().show(chosen?.told);
  if (!chosen) return;
  $("chosen-title").textContent = chosen.mark ? chosen.mark.label || "An unknown object" : `The model says ${chosen.label}`;
  $("chosen-hint").textContent = `${chosen.mark ? "" : "Name it to confirm or correct that. "}Drag a handle to fix the box.`;
  $("drop-box").hidden = !chosen.mark;
  if (changed) chosenForm.firstChild.value = chosen.label === "unknown" ? "" : chosen.label;
}

async function decideChosen(label) {
  const {id, mark, box} = editor.chosen;
  if (!mark) return drawBox(inPixels(box, editor.photo.size), label);
  await act("boxes", {action: label ? "name" : "drop", label, ids: [id]});
  (editor.view.button(editor.chosen) ?? $("editor")).focus({preventScroll: true});
}

// Close enough that the chosen box fills a good part of the view.
function zoom(recentre) {
  const [x0, y0, x1, y1] = editor.chosen?.box ?? [0, 0, 20, 20];
  if (recentre || !$("zoom").checked) $("stage").style.setProperty("--zoom", $("zoom").checked ? Math.max(1.5, Math.min(12, 50 / Math.max(x1 - x0, y1 - y0))) : 1);
  if (recentre && $("zoom").checked) editor.view.button(editor.chosen)?.scrollIntoView({block: "center", inline: "center"});
}

function editorKeys() {
  const drop = () => editor.chosen.mark && decideChosen();
  return {
    j: () => $("after").click(), k: () => $("before").click(), Escape: () => $("close").click(),
    ...editor.chosen && {n: () => chosenForm.firstChild.focus(), b: () => decideChosen(NOT_AN_OBJECT), Delete: drop, Backspace: drop},
  };
}

$("chosen-actions").append(chosenForm, button("Not an object", () => decideChosen(NOT_AN_OBJECT)), button("Drop", () => decideChosen(), {id: "drop-box"}));
$("close").onclick = () => address.change({photo: "", box: ""});
$("add-box").onclick = () => drawBox(inPixels([40, 40, 60, 60], editor.photo.size), "");
$("part").onchange = drawEditor;
$("zoom").onchange = () => zoom(true);
