// The paged lists: photos with the model's boxes, and the vocabulary's cells.
"use strict";
const detections = inTurn();

function pager(parent, {page, pages, total: count}, noun) {
  const element = parent.querySelector(".pager");
  if (!element.firstChild) element.append(button("Previous"), " ", make("span", {role: "status"}), " ", button("Next"));
  const [back, text, next] = element.children;
  text.textContent = `${total(count, noun)}, page ${page} of ${pages}`;
  offer(back, page > 1 && (() => address.change({page: page - 1})));
  offer(next, page < pages && (() => address.change({page: page + 1})));
}

// With a `taught` run, each photo is shown twice: as the round's model sees it, and as that run does.
async function showPhotos(parent, filters, taught) {
  const listed = await get("photos", {...filters, page: parseInt(app.state.page) || 1});
  const gallery = parent.querySelector(".gallery"), key = JSON.stringify([listed.items, taught]);
  pager(parent, listed, "photo");
  if (gallery.dataset.key === key) return;
  gallery.dataset.key = key;
  gallery.replaceChildren(...listed.items.map(name => {
    const open = () => openPhoto(name, listed.items);
    const link = button(taught ? `${name}, before` : name, open, {className: "link"});
    return make("figure", {className: "card"}, link, ...detected(name, false, open),
      ...taught ? [make("span", {}, "after"), ...detected(name, true, open)] : []);
  }));
}

// A place for the photo and one for its legend, filled once the model has seen it.
function detected(name, taught, open) {
  const waiting = make("div", {className: "waiting"}, "Looking…"), names = make("div");
  detections(async () => {
    if (!waiting.isConnected) return;
    const {size, boxes} = await get("detections", {name, taught});
    const {element} = photoView({name, size, image: url("picture", {name})}, boxes, found => taught ? say(found.evidence.summary) : open());
    element.querySelector("img").onclick = open;
    waiting.replaceWith(element);
    names.replaceWith(legend(boxes));
  }).catch(error => { waiting.textContent = error.message; });
  return [waiting, names];
}

async function showCells() {
  const listed = await get("cells", {text: $("concept").value, only: $("holder").value, page: parseInt(app.state.page) || 1});
  const focused = [...$("cells").querySelectorAll("button")].indexOf(document.activeElement);
  pager($("tab-vocabulary"), listed, "cell");
  $("cells").replaceChildren(...listed.items.map(({concept, name, has, confidence, ruled}) => {
    const answer = (text, value) => button(text, () => act("cell", {concept, name, has: ruled === value ? null : value}), {ariaPressed: ruled === value, value});
    const verdict = ruled === null ? `${has ? "has" : "lacks"} it, ${has ? confidence : 100 - confidence}% sure` : ruled === has ? "confirmed" : "corrected";
    return make("li", {className: "card"}, make("span", {}, make("strong", {}, name), ` · ${concept}`),
      make("span", {className: "soft"}, verdict), answer("Has it", true), answer("Lacks it", false));
  }));
  $("cells").querySelectorAll("button")[focused]?.focus();
}

function cellKeys() {
  const rows = [...$("cells").children], here = rows.findIndex(row => row.contains(document.activeElement));
  const go = step => rows[here < 0 ? 0 : here + step]?.querySelector("button").focus();
  const answer = value => () => {
    rows[here]?.querySelector(`[value=${value}][aria-pressed=false]`)?.click();
    go(1);
  };
  return {j: () => go(1), k: () => go(-1), y: answer(true), n: answer(false)};
}
