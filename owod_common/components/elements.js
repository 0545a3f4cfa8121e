// Text is only ever set as text, so users' names and an LLM's words cannot become markup.
const $ = id => document.getElementById(id);

function make(tag, properties, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

const counted = (count, one, many = `${one}s`) => `${count} ${count === 1 ? one : many}`;
