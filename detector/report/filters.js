// Which of a photo's boxes the report's filters ask for, and which are drawn.
const NEAR_IOU = 0.1;

function asksFor({label, fault, concept, score = 0}, found) {
  if (label && found.label !== label) return false;
  if (fault && !(found.fault && isTrue(found) === (fault === "missed"))) return false;
  return (!concept || shows(found, concept)) && (isTrue(found) || found.score >= Number(score));
}

function photoPasses(state, photo) {
  const unfiltered = !state.label && !state.fault && !state.concept && !Number(state.score ?? 0);
  return photo.name.toLowerCase().includes((state.file ?? "").toLowerCase())
    && (unfiltered || askedFor(state, photo).length > 0);
}

// True boxes count when the misses or a class are asked for, unless a least score is too.
function askedFor(state, photo) {
  const withTrue = state.fault === "missed" || (state.label && !Number(state.score ?? 0));
  return photo.boxes.filter(found => (withTrue || !isTrue(found)) && asksFor(state, found));
}

// A wrong box comes with the true boxes beside it, and a miss with the detections beside it.
function drawnBoxes(state, photo) {
  const asked = askedFor(state, photo);
  const near = (a, b) => overlap(a, b) > NEAR_IOU * (area(a) + area(b) - overlap(a, b));
  const beside = found => state.fault && asked.some(own => isTrue(own) !== isTrue(found) && near(own.box, found.box));
  const others = photo.boxes.filter(found => !asked.includes(found) && ((state.truth && isTrue(found)) || beside(found)));
  return [...asked, ...others];
}
