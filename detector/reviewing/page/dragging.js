// Drawing and fixing boxes on a photo's element. Boxes and points are in the photo's pixels.
"use strict";
const LEAST_DRAG = 5;  // of the screen's pixels; less is a click
const inPercent = (values, size) => values.map((value, i) => 100 * value / size[i % 2]);
const inPixels = (values, size) => values.map((value, i) => value * size[i % 2] / 100);
const ordered = ([x0, y0, x1, y1]) => [Math.min(x0, x1), Math.min(y0, y1), Math.max(x0, x1), Math.max(y0, y1)];

function place(element, values, size) {
  const [x0, y0, x1, y1] = inPercent(values, size);
  Object.assign(element.style, {left: `${x0}%`, top: `${y0}%`}, values.length > 2 && {width: `${x1 - x0}%`, height: `${y1 - y0}%`});
  return element;
}

function pointOn(photo, size, {clientX, clientY}) {
  const {left, top, width, height} = photo.getBoundingClientRect();
  return [(clientX - left) / width, (clientY - top) / height].map((share, i) => Math.max(0, Math.min(1, share)) * size[i]);
}

// `boxAt` gives the box for where the pointer is. `onDone` gets the last one, unless it was a click.
function drag(start, photo, size, frame, boxAt, onDone) {
  if (start.button) return;
  let box;
  photo.onpointermove = event => {
    if (!event.buttons) return;
    if (!box && Math.hypot(event.clientX - start.clientX, event.clientY - start.clientY) < LEAST_DRAG) return;
    photo.setPointerCapture(event.pointerId);
    box = ordered(boxAt(pointOn(photo, size, event)));
    if (!frame.isConnected) photo.append(frame);
    place(frame, box, size);
  };
  photo.onpointerup = () => {
    photo.onpointermove = photo.onpointerup = null;
    if (box) onDone(box);
  };
}

// A frame around a box, with a handle on each side and corner.
function handles(photo, size, box, onDone) {
  const frame = place(make("div", {className: "frame"}), box, size);
  for (const [x, y] of [0, 1, 2].flatMap(x => [0, 1, 2].map(y => [x, y])).filter(([x, y]) => x !== 1 || y !== 1)) {
    const side = `${["n", "", "s"][y]}${["w", "", "e"][x]}`, handle = make("i", {className: side});
    Object.assign(handle.style, {left: `${50 * x}%`, top: `${50 * y}%`, cursor: `${side}-resize`});
    handle.style.setProperty("--out", `${5 * (y - 1)}px ${5 * (x - 1)}px`);  // so that it hides no small object
    handle.onpointerdown = event => {
      event.stopPropagation();
      const from = pointOn(photo, size, event), moves = [x === 0, y === 0, x === 2, y === 2];
      drag(event, photo, size, frame, at => box.map((edge, i) => edge + moves[i] * (at[i % 2] - from[i % 2])), onDone);
    };
    frame.append(handle);
  }
  return frame;
}

// A box or a point after an arrow key, or nothing for another key. With Shift the far corner moves.
function nudged(values, size, {key, shiftKey}) {
  const way = {ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1]}[key];
  const step = Math.max(1, Math.round(Math.max(...size) / 250)) * (shiftKey && values.length === 2 ? 10 : 1);
  return way && values.map((value, i) => shiftKey && i < values.length - 2 ? value : Math.max(0, Math.min(size[i % 2], value + step * way[i % 2])));
}

const iou = (a, b) => overlap(a, b) / (area(a) + area(b) - overlap(a, b));
