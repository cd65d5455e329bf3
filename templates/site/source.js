// An op's page: colours and numbers the source, and hides panes. A spec's text only ever becomes text nodes.
"use strict";

const KEYWORDS = "and|const|def|elif|else|for|from|if|import|in|is|namespace|not|or|raise|return|using";
const LONG_NAME = 25;
const LONG_RUN = /(\S{25,})/;
const DEEPEST_INDENT = 12; // a line's continuation hangs under its start, unless that would leave it no room

function element(tag, className, ...children) {
  const made = document.createElement(tag);
  if (className) made.className = className;
  made.append(...children);
  return made;
}

function withBreaks(pieces) {
  return pieces.flatMap((piece, index) => (index ? [element("wbr"), piece] : [piece]));
}

// A long name moves to the next line whole. Only one that no line can hold breaks, and then between its words.
function unbroken(text) {
  if (text.length < LONG_NAME) return text;
  return element("span", "name", ...withBreaks(text.split(/(?<=[^_]_)(?=[^_])|(?<=\w\.)(?=\w)|(?<=[a-z])(?=[A-Z])/)));
}

// A long run with no space in it may wrap between its names.
function breakable(text) {
  return text.split(LONG_RUN).flatMap((piece, index) => {
    return index % 2 ? withBreaks(piece.split(/(?<=[(\[<,=/]|::)/).map(unbroken)) : [piece];
  });
}

function coloured(text, tokens) {
  const pieces = [];
  let end = 0;
  for (const match of text.matchAll(tokens)) {
    const kind = match[1] ? "comment" : match[2] ? "string" : "keyword";
    pieces.push(...breakable(text.slice(end, match.index)));
    if (kind === "string" && text[match.index - 1] !== " ") pieces.push(element("wbr"));
    pieces.push(element("span", kind, ...breakable(match[0])));
    end = match.index + match[0].length;
  }
  return [...pieces, ...breakable(text.slice(end))];
}

function decorate(block) {
  const comment = `(?<!\\S)${block.dataset.comment}.*`;
  const tokens = new RegExp(`(${comment})|("(?:[^"\\\\\\n]|\\\\.)*")|\\b(${KEYWORDS})\\b|^(\\w+:(?!:))`, "g");
  Array.from(block.children).forEach((line, index) => {
    const text = line.textContent;
    const number = element("a", "number");
    number.href = `#${line.id}`;
    number.dataset.number = index + 1;
    number.ariaLabel = `Line ${index + 1}`;
    number.tabIndex = -1;
    line.style.setProperty("--indent", Math.min(text.search(/[^ ]/), DEEPEST_INDENT));
    line.replaceChildren(number, ...coloured(text, tokens));
  });
}

const switches = Array.from(document.querySelectorAll("#pane-switches input"));

function showPanes() {
  for (const box of switches) document.querySelector(`[data-pane="${box.value}"]`).hidden = !box.checked;
  preferences.set("hidden", switches.filter((box) => !box.checked).map((box) => box.value).join());
}

// An anchor may lie in a closed file or a hidden pane.
function revealAnchor() {
  const target = document.querySelector(":target") ?? document.getElementById(location.hash.slice(1));
  const pane = target?.closest("[data-pane]");
  if (!pane) return;
  const file = target.closest("details");
  const wasOutOfSight = pane.hidden || (file && !file.open);
  switches.find((box) => box.value === pane.dataset.pane).checked = true;
  showPanes();
  if (file) file.open = true;
  if (wasOutOfSight) target.scrollIntoView();
}

const hiddenPanes = (preferences.get("hidden") ?? "").split(",");
for (const box of switches) {
  box.checked = !hiddenPanes.includes(box.value);
  box.addEventListener("change", showPanes);
}
document.getElementById("pane-switches").hidden = false;
showPanes();
document.querySelectorAll("pre.source").forEach(decorate);
revealAnchor();
addEventListener("hashchange", revealAnchor);
