// The tabs of piles, and the selection that runs across them. Only the first piles are drawn.
"use strict";
const FIRST_PILES = 10;
const board = {piles: [], moved: {}, cards: [], selected: new Set(), most: FIRST_PILES, cut: ""};
const cut = () => ({distance: $("distance").value, least: Math.max(1, parseInt($("least").value) || 1)});
const viewWatcher = new IntersectionObserver(entries => {
  for (const {target, isIntersecting} of entries) if (isIntersecting) board.cards.find(card => card.element === target)?.suggest();
});

// Measured when asked: an observer's news comes a frame late, and a key may come first.
function inView({element}) {
  const {top, bottom} = element.getBoundingClientRect(), view = $("main").getBoundingClientRect();
  return bottom > view.top && top < view.bottom;
}

async function showPiles() {
  const named = app.state.tab === "named", asked = JSON.stringify([cut(), named, app.status.looking.grouped]);
  const {piles, moved} = await get("piles", cut()), recut = asked !== board.cut;
  const present = new Set(piles.filter(pile => isOpen(pile) !== named).flatMap(pile => pile.ids));
  Object.assign(board, {piles: piles.filter(pile => isOpen(pile) !== named), moved, cut: asked});
  board.selected = new Set([...board.selected].filter(id => present.has(id)));
  if (recut) board.most = FIRST_PILES;
  const groups = piles.filter(pile => isOpen(pile) && pile.kind !== "rest");
  $("cut").hidden = named;
  $("tally").textContent = `${total(groups.length, "group")} of ${total(groups.reduce((sum, {ids}) => sum + ids.length, 0), "box", "boxes")}`;
  $("no-piles").hidden = (named ? board.piles : groups).length > 0 || (!named && app.status.looking.stage !== "done");
  $("no-piles").textContent = named ? "Nothing has a name yet."
    : "There is no group to review. Try a looser setting, or draw boxes under Photos.";
  offerNames(piles.filter(pile => pile.kind === "class").map(pile => pile.name));
  drawPiles(recut);
}

// A pile keeps its card, and so what was typed there. Until the next cut it keeps its place too.
function drawPiles(recut) {
  const old = board.cards, focused = old.findIndex(card => card.element.contains(document.activeElement));
  const typing = document.activeElement.matches(".naming input");
  const owner = new Map(old.flatMap(card => card.pile.ids.map(id => [id, card]))), cardOf = new Map(), taken = new Set();
  for (const pile of board.piles) {
    const card = owner.get(pile.ids.find(id => owner.has(id)));
    const same = card?.pile.kind === pile.kind && card.pile.name === pile.name && (!recut || card.pile.ids.length === pile.ids.length);
    if (same && !taken.has(card)) taken.add(cardOf.set(pile, card).get(pile));
  }
  const staying = old.filter(card => taken.has(card)), pileOf = new Map([...cardOf].map(([pile, card]) => [card, pile]));
  const ordered = recut ? board.piles : board.piles.map(pile => cardOf.has(pile) ? pileOf.get(staying.shift()) : pile);
  const piles = ordered.filter(pile => pile.kind !== "rest"), rest = ordered.filter(pile => pile.kind === "rest");
  let number = 0;
  board.cards = [...piles, ...rest].slice(0, board.most).map(pile => {
    const card = cardOf.get(pile) ?? pileCard(pile);
    card.update(pile, number += pile.kind === "group", recut);
    return card;
  });
  arrange($("piles"), board.cards.map(card => card.element));
  viewWatcher.disconnect();
  for (const card of board.cards) viewWatcher.observe(card.element);
  $("more-piles").hidden = board.piles.length <= board.most;
  if (focused >= 0 && !board.cards.includes(old[focused])) {
    const heir = board.cards.find(card => card.pile.ids.includes(old[focused].pile.ids[0]));
    goToCard(heir ?? board.cards[Math.min(focused, board.cards.length - 1)], typing);
  }
  select([], false);
}

function goToCard(card, typing) {
  ((typing && card?.element.querySelector(".naming input")) || card?.element)?.focus({preventScroll: true});
  card?.element.scrollIntoView({block: "nearest"});
}

const selectionCount = make("strong"), gatherButton = button("", () => decideSelected("gather"));
const selectionForm = nameForm(label => decideSelected("name", label));
const restoreButton = button("Put back", () => decideSelected("restore"));

function select(ids, on) {
  for (const id of ids) board.selected[on ? "add" : "delete"](id);
  const count = board.selected.size, from = count && board.piles.filter(pile => pile.ids.some(id => board.selected.has(id)));
  $("selection").hidden = !count || $("tab-groups").hidden || !$("editor").hidden;
  $("piles").classList.toggle("selecting", count > 0);
  selectionCount.textContent = `${total(count, "box", "boxes")} selected`;
  gatherButton.textContent = from.length > 1 ? "Merge" : "Split off";
  restoreButton.hidden = app.state.tab !== "named";
  for (const card of board.cards) card.mark();
}

async function decideSelected(action, label) {
  const ids = [...board.selected], from = board.cards.findIndex(card => card.pile.ids.some(id => board.selected.has(id)));
  if (!await act("boxes", {action, label, ids})) return;
  select(ids, false);
  selectionForm.reset();
  const made = board.cards.find(card => card.pile.ids.includes(ids[0]));
  if (made || !$("piles").contains(document.activeElement)) goToCard(made ?? board.cards[Math.min(from, board.cards.length - 1)]);
}

function pileKeys() {
  const here = board.cards.findIndex(card => card.element.contains(document.activeElement));
  const go = step => () => goToCard(here < 0 ? board.cards.find(inView) : board.cards[here + step]);
  const drop = () => decideSelected("drop");
  return {j: go(1), k: go(-1), ...board.selected.size && {
    n: () => selectionForm.firstChild.focus(), b: () => decideSelected("name", NOT_AN_OBJECT), m: () => decideSelected("gather"),
    Delete: drop, Backspace: drop, Escape: () => select([...board.selected], false),
  }};
}

$("selection").append(selectionCount, selectionForm, button("Not an object", () => decideSelected("name", NOT_AN_OBJECT)), gatherButton,
  restoreButton, button("Drop", () => decideSelected("drop")), button("Clear", () => select([...board.selected], false)));
$("more-piles").onclick = () => {
  board.most += FIRST_PILES;
  drawPiles(false);
};
new IntersectionObserver(([{isIntersecting}]) => isIntersecting && $("more-piles").click(), {root: $("main"), rootMargin: "300px"})
  .observe($("more-piles"));
