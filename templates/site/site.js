// Search, the theme switch and colouring. A spec's text only ever becomes text nodes.
"use strict";

const search = document.getElementById("search");

function enableFilter(matrix) {
  const count = document.getElementById("count");
  const everything = count.textContent;
  const rows = Array.from(matrix.tBodies[0].rows, (row) => [row, row.dataset.words.toLowerCase()]);

  function filter() {
    const words = search.value.toLowerCase().split(/\s+/).filter(Boolean);
    const ops = new Set();
    for (const [row, text] of rows) {
      row.hidden = !words.every((word) => text.includes(word));
      if (!row.hidden) ops.add(row.dataset.op);
    }
    count.textContent = words.length ? `${ops.size} of ${everything}` : everything;
    return [...ops];
  }

  search.addEventListener("input", filter);
  search.form.addEventListener("submit", (event) => {
    event.preventDefault();
    const ops = filter();
    const wanted = ops.length === 1 ? ops[0] : ops.find((op) => op === search.value.trim());
    if (wanted) location.href = `ops/${wanted}.html`;
  });
  search.value = new URLSearchParams(location.search).get("q") ?? "";
  filter();
  // Going back restores the box after this script has run.
  addEventListener("pageshow", () => setTimeout(filter));
}

function enableTheme(button) {
  const root = document.documentElement;
  // `window.name` lasts from page to page, and works where pages from disk may not use storage.
  if (["light", "dark"].includes(window.name)) root.dataset.theme = window.name;
  button.hidden = false;
  button.addEventListener("click", () => {
    const preferred = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
    window.name = root.dataset.theme = (root.dataset.theme ?? preferred) === "dark" ? "light" : "dark";
  });
}

function colour(block) {
  const keywords = "and|const|def|elif|else|for|from|if|import|in|is|namespace|not|or|raise|return|using";
  const tokens = new RegExp(`(${block.dataset.comment}.*)|("(?:[^"\\\\\\n]|\\\\.)*")|\\b(${keywords})\\b|^(\\w+:)`, "gm");
  const text = block.textContent;
  const pieces = document.createDocumentFragment();
  let end = 0;
  for (const match of text.matchAll(tokens)) {
    const span = document.createElement("span");
    span.className = match[1] ? "comment" : match[2] ? "string" : "keyword";
    span.textContent = match[0];
    pieces.append(text.slice(end, match.index), span);
    end = match.index + match[0].length;
  }
  block.replaceChildren(pieces, text.slice(end));
}

const matrix = document.getElementById("matrix");
if (matrix) enableFilter(matrix);
enableTheme(document.getElementById("theme"));
document.querySelectorAll("pre[data-comment]").forEach(colour);
document.addEventListener("keydown", (event) => {
  if (event.key === "/" && document.activeElement !== search) {
    event.preventDefault();
    search.focus();
  }
});
