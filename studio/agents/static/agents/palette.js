// The agent's page: moving connectors in and out, narrowing their tools, and the plan's counter.

const attached = document.getElementById("attached");
const available = document.getElementById("available");
const limits = JSON.parse(document.getElementById("limits").textContent);
const plan = document.getElementById("id_plan");

const box = (item) => item.querySelector("[name=connectors]");
const narrowing = (item) => item.querySelector("input[type=hidden]");
const ticks = (item) => [...item.querySelectorAll("details input")];

function count() {
  const total = [...attached.children].reduce((sum, item) => sum + Number(item.dataset.count), 0);
  const limit = limits[plan?.value];
  const counter = document.getElementById("counter");
  counter.textContent = limit === undefined ? `${total} tools` : `${total} of ${limit} tools`;
  counter.className = `badge ${total > limit ? "bad" : "plain"}`;
}

function place(item) {
  box(item).checked ? attached.append(item) : available.prepend(item);
}

function narrow(item, { only, total }) {
  narrowing(item).value = only ?? "";
  narrowing(item).disabled = only === null; // All, and later ones too.
  item.dataset.count = total;
  item.querySelector("summary span")?.replaceChildren(total);
}

// After Back, a browser would refill the ticks by their position, and the items have moved since.
// So its refilling is off, and the changes are kept by connector in the history entry.
function remember(item) {
  const only = narrowing(item).disabled ? null : narrowing(item).value;
  const change = { isAttached: box(item).checked, only, total: item.dataset.count };
  history.replaceState({ ...history.state, [box(item).value]: change }, "");
}

function restore() {
  for (const item of document.querySelectorAll(".item")) {
    const change = history.state?.[box(item).value];
    if (!change) continue;
    box(item).checked = change.isAttached;
    place(item);
    narrow(item, change);
  }
}

document.addEventListener("change", ({ target }) => {
  const item = target.closest(".item");
  if (target.name === "connectors") {
    place(item);
    target.focus();
  } else if (item) {
    const keys = ticks(item).filter((tick) => tick.checked).map((tick) => tick.value);
    narrow(item, { only: keys.length === ticks(item).length ? null : keys.join(" "), total: keys.length });
  }
  if (item) remember(item);
  count();
});

document.addEventListener("htmx:afterSwap", ({ target }) => {
  const item = target.closest(".item");
  if (!item || narrowing(item).disabled) return;
  for (const tick of ticks(item)) tick.checked = narrowing(item).value.includes(tick.value);
});

const finder = document.getElementById("find");
finder.addEventListener("input", () => {
  for (const item of available.querySelectorAll(".item")) {
    item.hidden = !item.querySelector("label").textContent.toLowerCase().includes(finder.value.toLowerCase());
  }
});
// Enter would submit the form with its first button, which deploys.
finder.addEventListener("keydown", (event) => event.key === "Enter" && event.preventDefault());

// Back also refills the other fields as they were, so the page must still count as that old.
const openedAs = document.getElementById("id_opened_as") ?? {};
if (performance.getEntriesByType("navigation")[0].type === "back_forward") {
  restore();
  openedAs.value = history.state?.openedAs ?? openedAs.value;
} else {
  history.replaceState({ openedAs: openedAs.value }, "");
}
count();
