// The page. Its state is the `tab`, the controls, a list's `page`, and the open `photo` and `box`.
"use strict";
const POLL = 500;  // milliseconds, while the server is at work
const CONTROLS = ["distance", "least", "file", "only", "holder", "concept"];
const TABS = {
  groups: {section: "tab-groups", show: showPiles, keys: pileKeys},
  named: {section: "tab-groups", show: showPiles, keys: pileKeys},
  photos: {section: "tab-photos", show: () => showPhotos($("tab-photos"), {text: $("file").value, only: $("only").value})},
  vocabulary: {section: "tab-vocabulary", show: showCells, keys: cellKeys},
  teach: {section: "tab-teach", show: showTeach},
};
const tab = () => Object.hasOwn(TABS, app.state.tab) ? TABS[app.state.tab] : TABS.groups;
const address = addressedState(Object.fromEntries(CONTROLS.map(id => [id, $(id)])), render);
let opener;

function render(state) {
  const opens = state.photo && !app.state.photo, closes = !state.photo && app.state.photo, last = app.state.box;
  if (state.tab !== app.state.tab) $("main").scrollTop = 0;
  app.state = state;
  for (const {section} of Object.values(TABS)) $(section).hidden = section !== tab().section;
  for (const each of $("tabs").children) each.ariaCurrent = (TABS[each.dataset.tab] ?? TABS.groups) === tab() ? "page" : null;
  $("distance-shown").value = Number($("distance").value).toFixed(2);
  if (opens) opener = document.activeElement;
  $("editor").hidden = !($("main").inert = Boolean(state.photo));
  if (opens) $("editor").focus();
  if (closes) {
    (board.cards.map(card => card.tile(last)).find(tile => tile?.checkVisibility()) ?? opener)?.focus();
    editor.drawn = "";
    $("stage").replaceChildren();
  }
  select([], false);
  refresh();
}

const refresh = latestOnly(async () => {
  try {
    await readStatus();
    await (app.state.photo ? showEditor() : tab().show());
    showNotices();
  } catch (error) {
    showNotices(error.message);
    if (app.state.photo) say(error.message, true);
  }
});

function showNotices(fault) {
  const notice = className => text => make("p", {className}, text);
  $("notices").replaceChildren(...[fault, app.status?.looking.error].filter(Boolean).map(notice("notice fault")),
    ...(app.status?.remarks ?? []).map(notice("notice")));
}

async function readStatus() {
  const {looking, lesson, history: steps} = app.status = await get("status");
  for (const way of ["undo", "redo"]) {
    offer($(way), steps[way] && (() => act(way)));
    $(way).title = steps[way] ?? "";
  }
  $("looking").hidden = looking.stage === "done";
  $("looked").textContent = looking.stage === "grouping" ? "Grouping…" : `Looking at photo ${looking.seen.toLocaleString("en")} of ${looking.total.toLocaleString("en")}`;
  Object.assign($("progress"), {max: looking.total, value: looking.seen});
  $("so-far").hidden = looking.stage !== "looking" || looking.seen <= looking.grouped;
  showLesson(lesson);
  clearTimeout(readStatus.timer);
  if (looking.stage !== "done" || lesson.running) readStatus.timer = setTimeout(poll, POLL);
}

async function poll() {
  const work = ({looking, lesson}) => [looking.stage, lesson.running].join(), before = work(app.status);
  await readStatus().catch(error => showNotices(error.message));
  if (work(app.status) === before) return;
  if (before.endsWith("true") && !app.status.lesson.running) {
    const {failed, log} = app.status.lesson;
    say(failed ? `Teaching did not finish. ${log.at(-1) ?? ""}` : "Teaching has finished.", failed);
  }
  refresh();
}

addEventListener("keydown", event => {
  const {key, target, ctrlKey, metaKey, altKey, shiftKey} = event;
  if (event.defaultPrevented || $("keys").matches(":popover-open")) return;
  let run;
  if ((ctrlKey || metaKey) && key.toLowerCase() === "z" && !(isTyping(event) && target.value)) run = () => $(shiftKey ? "redo" : "undo").click();
  else if (isTyping(event)) run = key === "Escape" && (() => target.closest("[tabindex]")?.focus() ?? target.blur());
  else if (!ctrlKey && !metaKey && !altKey) run = {"?": () => $("help").click(), ...app.state.photo ? editorKeys() : tab().keys?.()}[key];
  if (!run) return;
  event.preventDefault();
  run();
});

for (const each of $("tabs").children) each.onclick = () => address.change({tab: each.dataset.tab, page: "", photo: "", box: ""});
$("so-far").onclick = () => act("group");
$("round").onchange = () => location.assign(`/${$("round").value}/`);

readStatus().then(() => {
  const {folder, saved, round, rounds, known, distance, least} = app.status;
  document.title = $("title").textContent = `Review of ${folder}`;
  $("saved").textContent = saved;
  $("round").append(...Array.from({length: rounds}, (_, i) => new Option(`Round ${i + 1}`, i + 1, false, i + 1 === round)));
  $("round").hidden = rounds < 2;
  $("holder").append(...known.map(name => new Option(name, name)));
  Object.assign($("distance"), {min: Math.min(0.05, distance), max: Math.max(1, distance), defaultValue: distance});
  $("least").defaultValue = least;
  address.start({page: ""});
  addEventListener("focus", () => refresh());  // files may have been edited meanwhile
}, error => showNotices(error.message));
