// What every page has: the reader's preferences, the theme switch, and the key that goes to the search box.
"use strict";

// Pages from disk share no storage. `window.name` lasts over Back and reload, but Firefox clears it from one file to
// the next, so a link that is followed carries the preferences too, and the next page takes them off its address.
const preferences = {
  get(key) {
    return new URLSearchParams(window.name).get(key);
  },
  set(key, value) {
    const all = new URLSearchParams(window.name);
    if (value) all.set(key, value);
    else all.delete(key);
    window.name = all.toString();
  },
};

function carryPreferences() {
  const address = new URL(location);
  if (address.searchParams.has("prefer")) {
    window.name = address.searchParams.get("prefer");
    address.searchParams.delete("prefer");
    history.replaceState(null, "", address);
  }
  document.addEventListener("click", (event) => {
    const link = event.target.closest("a:not([href^='#'])");
    if (link) link.search = window.name && new URLSearchParams({ prefer: window.name });
  });
  search.form.addEventListener("formdata", (event) => window.name && event.formData.set("prefer", window.name));
}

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
carryPreferences();
enableTheme(document.getElementById("theme"));
// On a phone the legend would fill the first screen.
document.getElementById("legend").open = !matchMedia("(max-width: 700px)").matches;
document.addEventListener("keydown", (event) => {
  if (event.key === "/" && document.activeElement !== search) {
    event.preventDefault();
    search.focus();
  }
});
