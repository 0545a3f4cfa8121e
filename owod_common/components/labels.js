// Where boxes' labels go. A rectangle is [x0, y0, x1, y1].
const MOST_HIDDEN = 0.12;  // of any box, by all the labels together
const area = ([x0, y0, x1, y1]) => Math.max(0, x1 - x0) * Math.max(0, y1 - y0);
const overlap = (a, b) =>
  area([Math.max(a[0], b[0]), Math.max(a[1], b[1]), Math.min(a[2], b[2]), Math.min(a[3], b[3])]);

// For each box, {place, fits}. A label that would cover another, or hide an object, does not fit.
// Earlier boxes choose first. `sizes` are the labels' [width, height].
function placeLabels(boxes, sizes, [frameWidth, frameHeight]) {
  const taken = [], spare = boxes.map(box => MOST_HIDDEN * area(box));
  const clamp = (value, most) => Math.max(0, Math.min(value, most));
  return boxes.map(([x0, y0, x1, y1], index) => {
    const [width, height] = sizes[index];
    const corners = [y0 - height, y0, y1, y1 - height].flatMap(y => [[x0, y], [x1 - width, y]]);
    const places = corners.map(([left, top]) => {
      const x = clamp(left, frameWidth - width), y = clamp(top, frameHeight - height);
      return [x, y, x + width, y + height];
    });
    const place = places.find(option =>
      taken.every(other => !overlap(option, other)) && boxes.every((box, i) => overlap(option, box) <= spare[i]));
    if (!place) return {place: places[0], fits: false};
    taken.push(place);
    boxes.forEach((box, i) => { spare[i] -= overlap(place, box); });
    return {place, fits: true};
  });
}
