// A photo {name, size, image} with some boxes {box, label, colour, ...}, whose corners are in
// percent. Detections have a `score`, true boxes have none, and either may have a `fault`.
// Needs elements.js and labels.js.
const isTrue = found => found.score === undefined;
const caption = found => isTrue(found)
  ? `${found.fault ? "missed" : "true"}: ${found.label}`
  : `${found.fault ? "✗ " : ""}${found.label} ${found.score.toFixed(2)}`;
const shows = (found, concept) => Object.hasOwn(found.glow ?? {}, concept);

function photoView(photo, boxes, onChoose) {
  const buttons = new Map(boxes.map(found => [found, boxButton(found, onChoose)]));
  const image = make("img", {src: photo.image, alt: photo.name});
  // Small boxes come last and so lie on top, where each one can be clicked.
  const layered = boxes.toSorted((a, b) => area(b.box) - area(a.box)).map(found => buttons.get(found));
  const element = make("div", {className: "photo"}, image, ...layered);
  element.style.setProperty("--ratio", photo.size[0] / photo.size[1]);
  const watcher = new ResizeObserver(([{contentRect: {width, height}}]) => arrangeLabels(buttons, width, height));
  watcher.observe(element);
  return {
    element,
    button: found => buttons.get(found),
    select(chosen) {
      element.classList.toggle("chosen", buttons.has(chosen));
      for (const [found, button] of buttons) button.ariaPressed = found === chosen;
    },
    // Dims the photo, save where those boxes show the concept.
    light(concept, among = boxes) {
      element.querySelector(".glow")?.remove();
      const glows = among.filter(found => shows(found, concept)).map(found => found.glow[concept]);
      if (glows.length) image.after(glowCanvas(glows));
    },
  };
}

function boxButton(found, onChoose) {
  const [x0, y0, x1, y1] = found.box, text = caption(found);
  const kind = isTrue(found) ? " true" : found.label === "unknown" ? " unknown" : "";
  const button = make("button", {className: `box${kind}`, ariaLabel: text, onclick: () => onChoose(found)},
    make("span", {}, text));
  Object.assign(button.style, {left: `${x0}%`, top: `${y0}%`, width: `${x1 - x0}%`, height: `${y1 - y0}%`});
  button.style.setProperty("--colour", found.colour);
  return button;
}

function arrangeLabels(buttons, width, height) {
  const labels = [...buttons.values()].map(button => button.firstChild);
  const boxes = [...buttons.keys()].map(({box}) => box.map((value, i) => value * (i % 2 ? height : width) / 100));
  const sizes = labels.map(label => [label.offsetWidth, label.offsetHeight]);
  placeLabels(boxes, sizes, [width, height]).forEach(({place: [x, y], fits}, i) => {
    Object.assign(labels[i].style, {left: `${x - boxes[i][0]}px`, top: `${y - boxes[i][1]}px`});
    labels[i].classList.toggle("placed", fits);
  });
}

function glowCanvas(glows) {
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
  return canvas;
}

// Names the colours, for the boxes whose labels found no room.
function legend(boxes) {
  const groups = Map.groupBy(boxes.filter(found => !isTrue(found)), found => found.label);
  return make("div", {className: "legend"}, ...[...groups].map(([label, own]) => {
    const entry = make("span", {}, own.length > 1 ? `${label} × ${own.length}` : label);
    entry.style.setProperty("--colour", own[0].colour);
    return entry;
  }));
}
