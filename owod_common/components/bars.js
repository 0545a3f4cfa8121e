// A row for each [text, value], its bar full at `full`. `name` makes the element for a text.
function bars(entries, full = 1, name = text => make("span", {}, text)) {
  return entries.map(([text, value]) => {
    const bar = make("div", {className: value < 0 ? "bar against" : "bar"});
    bar.style.width = `${Math.min(100, 100 * Math.abs(value) / full)}%`;
    return make("div", {className: "row"}, name(text), bar, make("span", {}, value.toFixed(2)));
  });
}
