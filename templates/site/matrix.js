// The front page: searches, filters and sorts the matrix, and keeps all of that in the address.
"use strict";

const matrix = document.getElementById("matrix");
const filters = document.getElementById("filters");
const vocabulary = JSON.parse(matrix.dataset.vocabulary);
const FAMILIES = vocabulary.families;
const SOCS = new Map(Object.entries(vocabulary.socs));
const DTYPE_SPELLINGS = new Map(Object.entries(vocabulary.dtypeSpellings));
const ROUTE_SPELLINGS = new Map([
  ...Array.from(filters.elements.route.options, (option) => [option.value, option.value]),
  ["jit", "jit-only"], ["op_api", "aclnn"], ["acl_op", "aclop"], ["?", "unknown"],
]);
// The legend lists the words from the best to the worst.
const WORDS = Array.from(document.querySelectorAll("#legend .tag"), (tag) => tag.textContent);
const QUALIFIERS = `torch\\.ops\\.\\w+|torch_npu|torch|nn|functional|f|tensor|ops|npu|aten|at|op_api|acl_op|op_plugin`;
const NAMESPACES = new RegExp(`^((${QUALIFIERS}|${matrix.dataset.package})(\\.|::))+(?=.)`);

// How well a row meets the filters, from the worst to the best.
const NO = 0, ONLY_WITH_JIT = 1, NOT_KNOWN = 2, YES = 3;

const rows = Array.from(matrix.tBodies[0].rows, (element, position) => {
  const cells = Array.from(element.querySelectorAll(".route"));
  const dtypes = element.dataset.dtypes.split(" ").map((pair) => pair.split(",").map((bits) => BigInt(`0x${bits}`)));
  const name = element.cells[0].textContent.toLowerCase();
  return {
    element, position, name,
    op: element.dataset.op,
    text: `${element.dataset.op} ${name} ${element.dataset.words}`.toLowerCase(),
    families: cells.map((cell, index) => ({
      cell,
      words: Array.from(cell.children, (tag) => tag.textContent),
      taken: dtypes[index][0],
      unknown: dtypes[index][1],
    })),
  };
});
const opCount = document.getElementById("count").textContent;

function dtypeBits(names) {
  return names.reduce((bits, name) => bits | (1n << BigInt(vocabulary.dtypes.indexOf(name))), 0n);
}

// A name as code or a log has it: torch_npu.npu_rms_norm(x), aten::add.Tensor, aclnnAddGetWorkspaceSize.
function bareName(word) {
  const name = word.replace(NAMESPACES, "").replace(/(?<=\w)\(.*/, "").replace(/(?<=\w)\.default$/, "");
  const start = name.lastIndexOf("get");
  return name.startsWith("aclnn") && start > 0 && "getworkspacesize".startsWith(name.slice(start)) ? name.slice(0, start) : name;
}

// What the menus choose, and then what the words of the search add to it.
function readQuery(typed) {
  const chosen = (name) => [filters.elements[name].value].filter(Boolean);
  const query = { socs: chosen("soc"), routes: chosen("route"), dtypes: chosen("dtype"), words: [] };
  for (const word of typed) {
    const soc = SOCS.get(word.replace(/^ascend/, "").replaceAll("-", "_"));
    const dtype = DTYPE_SPELLINGS.get(word.replace(/^torch\./, ""));
    if (soc) query.socs.push(soc);
    else if (dtype) query.dtypes.push(dtype);
    else if (ROUTE_SPELLINGS.has(word)) query.routes.push(ROUTE_SPELLINGS.get(word));
    else query.words.push(bareName(word));
  }
  query.positions = query.socs.map((family) => FAMILIES.indexOf(family));
  query.bits = dtypeBits(query.dtypes);
  query.asksWhereItRuns = query.socs.length + query.routes.length + query.dtypes.length > 0;
  return query;
}

function wordVerdict(word, routes) {
  const isUnknown = word.endsWith("?");
  if (!routes.every((route) => (route === "unknown" ? isUnknown : word.startsWith(route)))) return NO;
  if (routes.length === 0 && ["gated", "never"].includes(word)) return NO;
  if (routes.length === 0 && word.startsWith("jit-only")) return ONLY_WITH_JIT;
  return isUnknown ? NOT_KNOWN : YES;
}

function dtypeVerdict(family, bits) {
  if ((family.taken & bits) === bits) return YES;
  return ((family.taken | family.unknown) & bits) === bits ? NOT_KNOWN : NO;
}

// Each SoC that is named must pass. If none is named, any one will do.
function verdict(row, query) {
  if (!query.words.every((word) => row.text.includes(word))) return NO;
  if (!query.asksWhereItRuns && !filters.elements.known.checked) return YES;
  const verdicts = row.families.map((family) => {
    const byRoute = Math.max(...family.words.map((word) => wordVerdict(word, query.routes)));
    return Math.min(byRoute, dtypeVerdict(family, query.bits));
  });
  return query.positions.length ? Math.min(...query.positions.map((each) => verdicts[each])) : Math.max(...verdicts);
}

function chosenFamilies(row, query) {
  return query.positions.length ? query.positions.map((position) => row.families[position]) : row.families;
}

function takenDtypes(row, query) {
  const taken = chosenFamilies(row, query).reduce((bits, family) => bits | family.taken, 0n);
  return taken ? vocabulary.dtypes.filter((name, index) => (taken >> BigInt(index)) & 1n) : [];
}

function routeRank(families) {
  return families.reduce((sum, { words }) => sum + WORDS.indexOf(words[0]) + (words.length - 1) / 2, 0);
}

function sortKey(row, query) {
  const sort = filters.elements.sort.value;
  if (sort === "dtypes") return -takenDtypes(row, query).length;
  if (sort === "route") return routeRank(chosenFamilies(row, query));
  if (sort) return routeRank([row.families[FAMILIES.indexOf(sort)]]);
  // The op that is searched for by its whole name comes before those that only mention it.
  return query.words.includes(row.name) ? -2 : query.words.includes(row.op.toLowerCase()) ? -1 : 0;
}

// Rows are moved only if the order changes, as that is the slow part.
function showInOrder(shown, query) {
  const keys = new Map(shown.map((row) => [row, sortKey(row, query)]));
  shown.sort((one, other) => keys.get(one) - keys.get(other) || one.position - other.position);
  if (filters.elements.reversed.checked) shown.reverse();
  for (const row of rows) if (row.element.hidden === keys.has(row)) row.element.hidden = !keys.has(row);
  const present = Array.from(matrix.tBodies[0].rows).filter((element) => !element.hidden);
  if (shown.some((row, index) => row.element !== present[index])) {
    matrix.tBodies[0].append(...shown.map((row) => row.element));
  }
  for (const header of matrix.tHead.querySelectorAll("[data-sort]")) {
    const direction = filters.elements.reversed.checked ? "descending" : "ascending";
    header.setAttribute("aria-sort", header.dataset.sort === filters.elements.sort.value ? direction : "none");
    header.classList.toggle("chosen", query.socs.includes(header.dataset.sort));
  }
}

function shortName(dtype) {
  return dtype.replace(/^(b?f)loat/, "$1").replace(/^int/, "i").replace(/^uint/, "u").replace(/^complex/, "c");
}

// The dtypes are those of the chosen SoCs, and a cell says so if its SoC refuses the chosen dtype.
function showDtypes(shown, query) {
  const key = `${query.socs} ${query.dtypes}`;
  for (const row of shown.filter((each) => each.dtypesShownFor !== key)) {
    row.dtypesShownFor = key;
    const hasUnknown = chosenFamilies(row, query).some((family) => family.unknown);
    const text = takenDtypes(row, query).map(shortName).join(" ") || (hasUnknown ? "not known" : "");
    const column = row.element.querySelector(".dtypes");
    if (column.textContent !== text) column.textContent = text;
    for (const family of row.families) {
      const mayRun = family.words.some((word) => wordVerdict(word, []) !== NO);
      const found = mayRun ? dtypeVerdict(family, query.bits) : YES;
      const names = query.dtypes.map(shortName).join(" ");
      if (found === YES) delete family.cell.dataset.dtype;
      else family.cell.dataset.dtype = found === NO ? `no ${names}` : `${names}?`;
    }
  }
}

function showCount(verdicts, query, isFiltered) {
  const best = new Map();
  for (const [row, found] of verdicts) best.set(row.op, Math.max(found, best.get(row.op) ?? NO));
  document.getElementById("count").textContent = isFiltered ? `${best.size} of ${opCount}` : opCount;
  const labels = [[YES, "known"], [NOT_KNOWN, "not known"], [ONLY_WITH_JIT, "only with JIT on"]];
  const counts = labels.map(([level, label]) => [[...best.values()].filter((each) => each === level).length, label]);
  const parts = counts.filter(([count]) => count).map(([count, label]) => `${count} ${label}`);
  const subject = [...query.routes, ...query.dtypes, ...query.socs.map((soc) => `on ${soc}`)].join(" ");
  const breakdown = `, ${subject}${parts.length ? ": " : ""}${parts.join(", ")}`;
  document.getElementById("breakdown").textContent = query.asksWhereItRuns ? breakdown : "";
}

// Gives the rows that are shown, in their order.
function update() {
  const typed = search.value.toLowerCase().split(/\s+/).filter(Boolean);
  const query = readQuery(typed);
  const menusAlone = readQuery([]);
  const onlyKnown = filters.elements.known.checked;
  const verdicts = new Map();
  for (const row of rows) {
    // "float" and "int8" are dtypes, but they are also parts of names.
    const isNamed = typed.length > 0 && typed.every((word) => row.name.includes(word));
    const found = verdict(row, query) || (isNamed ? verdict(row, menusAlone) : NO);
    if (onlyKnown ? found === YES : found !== NO) verdicts.set(row, found);
  }
  const shown = [...verdicts.keys()];
  showInOrder(shown, query);
  showDtypes(shown, query);
  showCount(verdicts, query, typed.length > 0 || query.asksWhereItRuns || onlyKnown);
  return shown;
}

function readAddress() {
  const stored = new URLSearchParams(location.search);
  search.value = stored.get("q") ?? "";
  for (const control of filters.querySelectorAll("[name]")) {
    if (control.type === "checkbox") control.checked = stored.has(control.name);
    else control.value = stored.get(control.name) ?? "";
    if (control.selectedIndex === -1) control.value = "";
  }
  update();
}

function changed() {
  update();
  const stored = new URLSearchParams([["q", search.value], ...new FormData(filters)].filter(([, value]) => value));
  history.replaceState(null, "", `${location.pathname}${stored.toString() && "?"}${stored}`);
}

search.addEventListener("input", changed);
filters.addEventListener("change", changed);
filters.addEventListener("reset", () => {
  search.value = "";
  setTimeout(changed); // The menus are reset after this event.
});
matrix.tHead.addEventListener("click", (event) => {
  const sort = event.target.closest("[data-sort]")?.dataset.sort;
  if (sort === undefined) return;
  filters.elements.reversed.checked = sort === filters.elements.sort.value && !filters.elements.reversed.checked;
  filters.elements.sort.value = sort;
  changed();
});
// Enter opens the op that is meant, if that is clear.
search.form.addEventListener("submit", (event) => {
  event.preventDefault();
  const shown = update();
  const name = bareName(search.value.trim().toLowerCase());
  const named = shown.find((row) => row.name === name) ?? shown.find((row) => row.op.toLowerCase() === name);
  const meant = named ?? (shown.every((row) => row.op === shown[0].op) ? shown[0] : undefined);
  meant?.element.querySelector("a").click();
});
matrix.style.setProperty("--longest-name", Math.max(0, ...rows.map((row) => row.name.length)));
filters.hidden = false;
readAddress();
