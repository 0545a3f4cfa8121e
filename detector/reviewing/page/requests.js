// Talking to the server, and what every view shares. Addresses are relative to the round's.
"use strict";
const NOT_AN_OBJECT = "not an object";
const app = {state: {}, status: undefined, lastName: ""};
const url = (path, values) => `${path}?${new URLSearchParams(values)}`;

async function request(path, options) {
  const response = await fetch(path, options).catch(() => {
    throw new Error(`The server does not answer${options ? ", so this was not saved" : ""}. Run detector.review again to carry on.`);
  });
  const answer = await response.json();
  if (!response.ok) throw new Error(answer.error);
  return answer;
}

const get = (path, values = {}) => request(url(path, values));

// Calls run one after another, in the order in which they were made.
function inTurn() {
  let last = Promise.resolve();
  return work => {
    const result = last.then(work);
    last = result.catch(() => {});
    return result;
  };
}

// Calls that come while `work` runs are served by one more run, so a slider never builds a queue.
function latestOnly(work) {
  const turn = inTurn();
  let waiting;
  return () => waiting ??= turn(() => {
    waiting = undefined;
    return work();
  });
}

// Saves a change and shows the result. Gives the server's answer, or nothing if it was refused.
const actions = inTurn();
const act = (path, body = {}) => actions(async () => {
  const file = body instanceof File, headers = {"Content-Type": file ? "application/octet-stream" : "application/json"};
  const answer = await request(path, {method: "POST", headers, body: file ? body : JSON.stringify(body)})
    .catch(error => say(error.message, true));
  if (answer) say(answer.done ?? "");
  await refresh();
  return answer;
});

function say(text, fault = false) {
  Object.assign($("message"), {textContent: text, className: fault ? "fault" : ""});
  clearTimeout(say.timer);
  say.timer = setTimeout(() => $("message").replaceChildren(), fault ? 12000 : 3000);
}

const button = (text, onclick, more = {}) => make("button", {type: "button", onclick, ...more}, text);
const total = (count, one, many) => counted(count, one, many).replace(count, count.toLocaleString("en"));
const isTyping = ({target}) => target.matches("select, input:not([type=checkbox], [type=range], [type=file])");

// A disabled button would lose the keyboard's focus.
function offer(element, onclick) {
  Object.assign(element, {ariaDisabled: !onclick, onclick: onclick || null});
}

function nameForm(onName) {
  const field = make("input", {type: "text", placeholder: "Class name", ariaLabel: "Class name", required: true, autocomplete: "off"});
  field.setAttribute("list", "names");
  const onsubmit = event => {
    event.preventDefault();
    onName(app.lastName = field.value);
  };
  return make("form", {className: "naming", onsubmit}, field, make("button", {className: "main"}, "Name"));
}

function offerNames(names) {
  const all = [...new Set([...names, ...app.status.known])];
  if (all.join() !== [...$("names").options].map(option => option.value).join()) $("names").replaceChildren(...all.map(name => new Option(name)));
}
