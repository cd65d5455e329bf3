// What every page has: the reader's preferences, the theme switch, and the key that goes to the search box.
"use strict";

// `window.name` lasts from page to page, and works where pages from disk may not share storage.
const preferences = {
  get(key) {
    return new URLSearchParams(window.name).get(key);
  },
  set(key, value) {
    const all = new URLSearchParams(window.name);
    all.set(key, value);
    window.name = all.toString();
  },
};

function enableTheme(button) {
  const root = document.documentElement;
  if (["light", "dark"].includes(preferences.get("theme"))) root.dataset.theme = preferences.get("theme");
  button.hidden = false;
  button.addEventListener("click", () => {
    const preferred = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
    root.dataset.theme = (root.dataset.theme ?? preferred) === "dark" ? "light" : "dark";
    preferences.set("theme", root.dataset.theme);
  });
}

const search = document.getElementById("search");
enableTheme(document.getElementById("theme"));
// On a phone the legend would fill the first screen.
document.getElementById("legend").open = !matchMedia("(max-width: 700px)").matches;
document.addEventListener("keydown", (event) => {
  if (event.key === "/" && document.activeElement !== search) {
    event.preventDefault();
    search.focus();
  }
});
