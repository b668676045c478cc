// The address holds the whole view: #NAMESPACE/KIND/NAME for a workload, and #?q=…&sort=… for a list.
// So any view can be sent as a link, and the browser's back button works.
const form = document.getElementById("filters");
const table = document.getElementById("ranking");
const missing = document.getElementById("missing");
const headings = [...table.querySelectorAll("[data-sort]")];
const ranked = [...table.tBodies];
const searchable = new Map(
  ranked.map((row) => [row, `${row.rows[0].cells[0].textContent} ${row.querySelector("summary").textContent}`.toLowerCase()]),
);
let sort = "";

function showList(view) {
  const [text, namespace, kind] = ["q", "namespace", "change"].map((name) => view.get(name) ?? "");
  // A link from an earlier plan may name a namespace that is gone. It must not show the others instead.
  if (![...form.namespace.options].some((option) => option.value === namespace)) form.namespace.add(new Option(namespace));
  [form.q.value, form.namespace.value, form.change.value] = [text, namespace, kind];
  const wanted = text.toLowerCase().split(/\s+/);
  let count = 0;
  for (const row of ranked) {
    const matches =
      (!namespace || row.dataset.namespace === namespace) &&
      (!kind || row.dataset.kinds.split(" ").includes(kind)) &&
      wanted.every((word) => searchable.get(row).includes(word));
    row.hidden = !matches;
    count += matches;
  }
  form.count.value = `${count.toLocaleString("en")} of ${ranked.length.toLocaleString("en")} workloads`;
  sortBy(view.get("sort") ?? "");
}

// "cores" has the largest first and "name" starts with A. A leading "-" reverses that.
function sortBy(key) {
  if (key === sort) return;
  sort = key;
  const heading = headings.find((each) => each.dataset.sort === key.replace(/^-/, ""));
  const [sign, isByName] = [key.startsWith("-") ? -1 : 1, heading?.cellIndex === 0];
  const cell = (row) => row.rows[0].cells[heading.cellIndex];
  const compare = isByName
    ? (a, b) => cell(a).textContent.localeCompare(cell(b).textContent)
    : (a, b) => cell(b).dataset.value - cell(a).dataset.value;
  table.append(...(heading ? ranked.toSorted((a, b) => sign * compare(a, b)) : ranked));
  for (const each of headings) each.ariaSort = each !== heading ? null : isByName === sign > 0 ? "ascending" : "descending";
}

function showWorkload(name) {
  // The link may be from before Prometheus had a second cluster.
  const matches = ranked.filter((each) => each.id === name || each.id.endsWith(`/${name}`));
  const row = matches.length === 1 ? matches[0] : undefined;
  missing.hidden = Boolean(row);
  if (!row) {
    missing.textContent = matches.length
      ? `Several clusters have ${name}. Find it by its name.`
      : `${name} is not on this page. It may have been deleted, or the page may cover only other workloads.`;
    return missing.scrollIntoView({ block: "center" });
  }
  if (row.hidden) showList(new URLSearchParams({ sort }));
  open(row.querySelector("details"));
  row.scrollIntoView();
}

function open(details) {
  details.open = true;
  // This text is the page's own markup, in which every name is already escaped.
  for (const picture of details.querySelectorAll("noscript")) picture.outerHTML = picture.textContent;
  for (const caption of details.querySelectorAll(".snippet figcaption:not(:has(button))")) {
    const button = Object.assign(document.createElement("button"), { textContent: "Copy", ariaLive: "polite" });
    button.addEventListener("click", () => copy(caption.nextElementSibling, button));
    caption.append(button);
  }
}

async function copy(text, button) {
  try {
    await navigator.clipboard.writeText(`${text.textContent}\n`);
    button.textContent = "Copied";
  } catch {
    // A page that comes over plain HTTP has no clipboard.
    getSelection().selectAllChildren(text);
    button.textContent = "Selected: press Ctrl+C";
  }
  setTimeout(() => (button.textContent = "Copy"), 3000);
}

function follow() {
  const address = location.hash.slice(1);
  missing.hidden = true;
  if (address && !address.startsWith("?")) return showWorkload(address);
  showList(new URLSearchParams(address));
}

function go(changes, { replaces = false } = {}) {
  const view = Object.entries({ ...Object.fromEntries(new FormData(form)), sort, ...changes });
  history[replaces ? "replaceState" : "pushState"](null, "", `#?${new URLSearchParams(view.filter(([, value]) => value))}`);
  follow();
}

for (const heading of headings) {
  const key = heading.dataset.sort;
  const button = Object.assign(document.createElement("button"), { textContent: heading.textContent.trim() });
  button.addEventListener("click", () => go({ sort: sort === key ? `-${key}` : sort === `-${key}` ? "" : key }));
  heading.replaceChildren(button);
}
// One entry in the history for a search, and not one for each letter.
form.addEventListener("input", (event) => go({}, { replaces: event.target === form.q && /[?&]q=/.test(location.hash) }));
form.addEventListener("submit", (event) => event.preventDefault());
document.addEventListener("toggle", (event) => event.target.open && open(event.target), true);
document.addEventListener("click", (event) => {
  const address = event.target.closest("a[href^='#']")?.hash;
  if (address === location.hash) follow(); // the browser reports no change then
  if (address?.startsWith("#?")) document.getElementById("workloads").scrollIntoView();
});
addEventListener("hashchange", follow);
addEventListener("beforeprint", () => {
  const closed = [...document.querySelectorAll("details:not([open], [hidden] *)")];
  closed.forEach(open);
  addEventListener("afterprint", () => closed.forEach((each) => (each.open = false)), { once: true });
});

showList(new URLSearchParams());
follow();
if (/^#\?./.test(location.hash)) document.getElementById("workloads").scrollIntoView();
