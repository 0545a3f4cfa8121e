// The Teach tab: what has been decided, the lesson's progress, and its outcome.
"use strict";

async function showTeach() {
  const {classes, junk, points, cells} = await get("decided"), {known, fewestPoints, lesson} = app.status;
  const lines = [
    ...classes.map(([name, count]) => `${name}: ${total(count, "box", "boxes")} of a ${known.includes(name) ? "known" : "new"} class`),
    ...junk ? [`${total(junk, "box", "boxes")} marked as not an object`] : [],
    ...points.map(([text, count]) => `${text}: ${total(count, "point")}${count < fewestPoints ? `, but it needs at least ${fewestPoints}` : ""}`),
    ...cells ? [`${total(cells, "vocabulary cell")} confirmed or corrected`] : [],
  ];
  $("decided").replaceChildren(...(lines.length ? lines : ["Nothing yet. Name a group, or draw a box on a photo."]).map(line => make("li", {}, line)));
  offer($("teach"), lines.length > 0 && !lesson.running && (() => act("teach")));
  for (const tool of ["cvat", "label-studio"]) $(`for-${tool}`).href = url("bundle", {...cut(), tool});
  $("compared").hidden = !lesson.run;
  if (lesson.run) await showPhotos($("compared"), {only: "decided,others"}, lesson.run);
}

function showLesson({running, failed, log, run, summary}) {
  const atEnd = $("log").scrollTop + $("log").clientHeight >= $("log").scrollHeight - 8, text = log.join("\n") || "Starting…";
  $("stop").hidden = $("teaching").hidden = !running;
  Object.assign($("log"), {hidden: !running && !log.length, className: failed ? "fault" : ""});
  if ($("log").textContent !== text) $("log").textContent = text;
  if (atEnd) $("log").scrollTop = $("log").scrollHeight;
  $("outcome").hidden = !run || running || failed;
  $("summary").textContent = summary;
  $("run").textContent = run;
}

$("stop").onclick = () => act("stop");
$("next-round").onclick = async () => {
  const answer = await act("next");
  if (answer) location.assign(`/${answer.round}/`);
};
$("upload").onchange = async ({target}) => {
  const [file] = target.files;
  if (file) await act(url("import", {name: file.name}), file);
  target.value = "";
};
