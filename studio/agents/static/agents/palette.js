// The agent's page: moving connectors in and out, narrowing their tools, and the plan's counter.

const attached = document.getElementById("attached");
const available = document.getElementById("available");
const limits = JSON.parse(document.getElementById("limits").textContent);
const plan = document.getElementById("id_plan");

const narrowing = (item) => item.querySelector("input[type=hidden]");
const ticks = (item) => [...item.querySelectorAll("details input")];

function count() {
  const total = [...attached.children].reduce((sum, item) => sum + Number(item.dataset.count), 0);
  const limit = limits[plan?.value];
  const counter = document.getElementById("counter");
  counter.textContent = limit === undefined ? `${total} tools` : `${total} of ${limit} tools`;
  counter.className = `badge ${total > limit ? "bad" : "plain"}`;
}

document.addEventListener("change", ({ target }) => {
  const item = target.closest(".item");
  if (target.name === "connectors") {
    target.checked ? attached.append(item) : available.prepend(item);
    target.focus();
  } else if (item) {
    const ticked = ticks(item).filter((tick) => tick.checked);
    narrowing(item).value = ticked.map((tick) => tick.value).join(" ");
    narrowing(item).disabled = ticked.length === ticks(item).length; // All, and later ones too.
    item.dataset.count = item.querySelector("summary span").textContent = ticked.length;
  }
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

count();
