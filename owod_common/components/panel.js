// The panel that says why a box has its label. Needs elements.js, bars.js and photo.js.
const LEADING_SHARES = 8;

// `sees` is whether the model sees concepts on objects. `onLight` gets the concept that is chosen.
function explanationPanel(element, {sees, onLight, onClose}) {
  function conceptName(found, text) {
    if (!shows(found, text)) return make("span", {}, text);
    return make("button", {className: "link", title: "Light it up on the photo", onclick: () => onLight(text)}, text);
  }

  return {
    mark(concept) {
      for (const button of element.querySelectorAll(".row button")) button.ariaPressed = button.textContent === concept;
    },
    // With no box, it says how to choose one.
    show(found) {
      const close = make("button", {ariaLabel: "Close", onclick: onClose}, "×");
      element.classList.toggle("empty", !found);
      element.replaceChildren(...found ? [
        make("header", {}, make("h2", {}, caption(found)), close),
        ...found.fault ? [make("p", {className: "fault"}, found.fault)] : [],
        ...found.evidence ? reasons(found, sees, text => conceptName(found, text))
          : [make("p", {className: "soft"}, found.ignored ? "Labelled as difficult or a crowd, and not scored." : "From the test set's labels.")],
      ] : [make("h2", {}, "Why this box"), make("p", {}, "Click a box, or reach it with Tab and press Enter.")]);
      element.scrollTop = 0;
    },
  };
}

function reasons({label, evidence}, sees, name) {
  const section = (title, values = {}, naming) =>
    Object.keys(values).length ? [make("h3", {}, title), ...bars(Object.entries(values), 1, naming)] : [];
  const visible = Object.fromEntries(Object.entries(evidence.parts ?? {}).map(([text, {p}]) => [text, p]));
  const unchecked = "These are learned from whole classes. They were not checked on this object.";
  return [
    make("p", {}, evidence.summary),
    ...sees ? [] : [make("p", {className: "soft"}, unchecked)],
    ...shares(evidence, name),
    ...section("How likely each is visible on it", visible, name),
    ...section(`Typical of ${label}`, evidence.shared),
    ...section("Typical of the classes that it resembles", sees ? {} : evidence.fired),
    ...section(`Usual on ${evidence.nearest}, and not visible here`, evidence.lacks),
    ...section("Factors of the score", evidence.factors),
  ];
}

function shares(evidence, name) {
  const leading = Object.entries(evidence.shares ?? {})
    .sort((a, b) => Math.abs(b[1]) - Math.abs(a[1])).slice(0, LEADING_SHARES);
  if (!leading.length) return [];
  const rest = leading.reduce((left, [, share]) => left - share, evidence.margin);
  const title = `Shares of the margin of ${evidence.margin.toFixed(2)} over ${evidence.runner_up}`;
  return [make("h3", {}, title), ...bars([...leading, ["all other concepts", rest]], Math.abs(leading[0][1]), name)];
}
