// A pile of boxes: {kind, name, ids, photos, concepts}, with its most typical box first.
"use strict";
const FIRST_CROPS = 24, MORE_CROPS = 120;
const TITLES = {own: "Your group", rest: "In no group", junk: "Not an object", dropped: "Dropped"};
const isOpen = ({kind}) => ["own", "group", "rest"].includes(kind);
const guesses = inTurn();

// From the most typical to the least, so that a mixed group looks mixed.
const spread = (ids, most) => ids.length <= most ? ids : Array.from({length: most}, (_, i) => ids[Math.round(i * (ids.length - 1) / (most - 1))]);

function pileCard(first) {
  const tiles = new Map(), whole = first.kind !== "rest", open = isOpen(first);
  const all = make("input", {type: "checkbox", ariaLabel: "Select the group", onchange: () => select(card.pile.ids, all.checked)});
  const title = make("span"), about = make("span", {className: "about"}), grid = make("div", {className: "crops"});
  const form = nameForm(label => decide("name", label));
  const guess = button("", () => decide("name", guess.value), {className: "guess", hidden: true});
  const junk = button("Not an object", () => decide("name", NOT_AN_OBJECT));
  const split = button("Split", () => decide("split"), {title: "Split it in two, by looks"});
  const back = button("Put back", () => decide("restore"), {title: "Back among the unknown objects"});
  const more = button("", () => showCrops(card.pile.ids.slice(0, tiles.size + MORE_CROPS)), {className: "link"});
  const tools = !whole ? [] : open ? [guess, form, junk, split] : [form, back];
  const element = make("article", {className: "pile card", tabIndex: -1},
    make("header", {}, make("h2", {}, make("label", {}, all, title)), about, ...tools), grid, more);
  const card = {element, update, mark, suggest, shown: () => [...tiles.keys()], tile: id => tiles.get(id)?.firstChild};
  let guessed, anchor;

  const decide = (action, label) => act("boxes", {action, label, ids: card.pile.ids});

  // Crops stay where they are while the group loses some; a group that is `recut` starts afresh.
  function update(pile, number, recut) {
    const had = new Set(card.pile?.ids), has = new Set(pile.ids);
    const same = !recut && pile.ids.every(id => had.has(id));
    card.pile = pile;
    title.textContent = element.ariaLabel = TITLES[pile.kind] ?? (pile.name || `Group ${number}`);
    about.textContent = `${total(pile.ids.length, "box", "boxes")} in ${total(pile.photos, "photo")}`
      + (pile.kind === "class" ? app.status.known.includes(pile.name) ? " · a known class" : " · a new class" : "")
      + (whole && pile.concepts.length ? ` · ${pile.concepts.join(", ")}` : "");
    const kept = card.shown().filter(id => has.has(id));
    showCrops(same && kept.length ? kept : whole ? spread(pile.ids, FIRST_CROPS) : pile.ids.slice(0, FIRST_CROPS));
    if (!same && guessed !== typical()) guess.hidden = true;
  }

  function showCrops(ids) {
    const focused = card.shown().indexOf(document.activeElement.closest(".crop")?.dataset.id), before = new Map(tiles);
    tiles.clear();
    for (const id of ids) {
      tiles.set(id, before.get(id) ?? tile(id));
      const image = tiles.get(id).querySelector("img"), source = url(`crop/${id}`, {at: board.moved[id] ?? ""});
      if (image.getAttribute("src") !== source) image.src = source;
    }
    arrange(grid, [...tiles.values()]);
    ids.forEach((id, index) => { card.tile(id).tabIndex = index ? -1 : 0; });
    if (focused >= 0) card.tile(ids[Math.min(focused, ids.length - 1)]).focus();
    const left = card.pile.ids.length - ids.length;
    Object.assign(more, {hidden: !left, textContent: left > MORE_CROPS ? `Show more of the other ${left.toLocaleString("en")}` : `Show the other ${left}`});
    mark();
  }

  function tile(id) {
    const pick = ({shiftKey}) => {
      const ends = [card.shown().indexOf(shiftKey && tiles.has(anchor) ? anchor : id), card.shown().indexOf(id)];
      select(card.shown().slice(Math.min(...ends), Math.max(...ends) + 1), !board.selected.has(anchor = id));
    };
    const onclick = event => event.shiftKey || event.ctrlKey || event.metaKey ? pick(event) : openCrop(id, card.shown());
    const made = make("div", {className: "crop"},
      button(make("img", {alt: "", loading: "lazy"}), onclick, {className: "open", ariaLabel: "Open the crop in its photo"}),
      make("input", {type: "checkbox", tabIndex: -1, ariaLabel: "Select the crop", onclick: pick}),
      button("×", () => act("boxes", {action: "drop", ids: [id]}), {className: "drop", tabIndex: -1, ariaLabel: "Drop the crop", title: "Drop it", hidden: first.kind === "dropped"}));
    made.dataset.id = id;
    return made;
  }

  function mark() {
    const count = board.selected.size && card.pile.ids.filter(id => board.selected.has(id)).length;
    Object.assign(all, {checked: count === card.pile.ids.length, indeterminate: count > 0 && count < card.pile.ids.length});
    for (const [id, each] of tiles) each.querySelector("input").checked = board.selected.has(id);
  }

  const typical = () => card.pile.ids.slice(0, 6).toSorted().join();

  // One at a time, and only for groups that are still in view when their turn comes.
  function suggest() {
    if (open && whole && app.status.suggest) guesses(async () => {
      if (!inView(card) || !guess.hidden) return;
      const ids = typical(), {name, known} = await get("suggestion", {ids});
      if (ids !== typical()) return;
      guessed = ids;
      Object.assign(guess, {hidden: false, value: name, textContent: known ? `More of the known class ${name}?` : `Perhaps ${name}?`});
    }).catch(error => say(`No name could be suggested: ${error.message}`, true));
  }

  element.onkeydown = event => {
    if (isTyping(event) || event.ctrlKey || event.metaKey || event.altKey) return;
    const id = event.target.closest(".crop")?.dataset.id, ids = card.shown();
    const columns = getComputedStyle(grid).gridTemplateColumns.split(" ").length;
    const go = step => () => card.tile(ids[id ? ids.indexOf(id) + step : 0])?.focus();
    const press = control => () => control.isConnected && !control.hidden && control.click();
    const run = {
      ArrowLeft: go(-1), ArrowRight: go(1), x: press(all),
      ...id && {ArrowUp: go(-columns), ArrowDown: go(columns), " ": () => select([id], !board.selected.has(id))},
      ...!board.selected.size && {
        a: press(guess), b: press(junk), s: press(split), n: () => form.firstChild.focus(),
        ...id && {Delete: press(tiles.get(id).lastChild), Backspace: press(tiles.get(id).lastChild)},
      },
    }[event.key];
    if (!run) return;
    event.preventDefault();
    run();
  };
  return card;
}

// Makes these the children, and moves as few as it can: an element that is moved loses the focus.
function arrange(parent, children) {
  const wanted = new Set(children);
  for (const child of [...parent.children]) if (!wanted.has(child)) child.remove();
  children.forEach((child, index) => { if (parent.children[index] !== child) parent.insertBefore(child, parent.children[index] ?? null); });
}
