// The inbox's keyboard, countdowns and count. Deciding works without any of it.

const pageTitle = document.title;
const allCards = () => [...document.querySelectorAll(".card")];
const isWaiting = (card) => card.querySelector(".verdict") === null;
const ticks = () => [...document.querySelectorAll("[name=chosen]:checked")];
const bar = document.getElementById("several"); // Only the inbox has it.
let movedOnAt = 0;
let cameToBarFrom = null;
let focusedBeforeSending = null;

function move(from, step) {
  const cards = step > 0 ? allCards() : allCards().reverse();
  const next = cards.slice(cards.indexOf(from) + 1).find(isWaiting);
  next?.focus({ preventScroll: true });
  next?.scrollIntoView({ block: "nearest" });
  return next;
}

function goToBar(from) {
  cameToBarFrom = from;
  bar?.focus({ preventScroll: true });
}

document.addEventListener("keydown", (event) => {
  const card = event.target.closest(".card");
  if (event.key === "Enter" && event.target.matches("[name=chosen]")) {
    event.preventDefault(); // The browser would press the bar's first button, which denies.
    event.target.click();
  }
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  if (event.key === "Escape") (bar?.contains(event.target) ? cameToBarFrom : card)?.focus();
  if (event.target.matches("input:not([type=checkbox]), textarea, select")) return;
  const action = {
    j: () => move(card, 1),
    k: () => move(card, -1),
    // A key held down or pressed twice must not allow the next request unread.
    a: () => event.repeat || Date.now() - movedOnAt < 600 || card?.querySelector("[value=allow]")?.click(),
    d: () => card?.querySelector("[name=note]")?.focus(),
    v: () => card?.querySelector(".exact")?.toggleAttribute("open"),
    x: () => card && isWaiting(card) && card.querySelector("[name=chosen]")?.click(),
    b: () => goToBar(card),
  }[event.key];
  if (!action) return;
  event.preventDefault();
  action();
});

document.addEventListener("click", (event) => {
  if (!event.target.matches(".to-several")) return;
  event.preventDefault(); // Following the link would scroll to the end of the page.
  goToBar(event.target.closest(".card"));
});

// Each chosen card's note and grant are in its own form.
bar?.addEventListener("htmx:configRequest", ({ detail }) => {
  for (const tick of ticks()) {
    for (const field of tick.closest(".card").querySelectorAll("[name=note], [name=grant]")) {
      detail.parameters[`${field.name}-${tick.value}`] = field.value;
    }
  }
});

bar?.addEventListener("htmx:afterRequest", ({ detail }) => {
  if (!detail.successful) return;
  const wasFocused = bar.contains(focusedBeforeSending) && cameToBarFrom;
  bar.reset();
  cameToBarFrom = null;
  if (wasFocused && move(null, 1)) movedOnAt = Date.now();
});

// A warning that goes away leaves its room, so that no button moves under the pointer.
document.addEventListener("htmx:oobBeforeSwap", ({ detail }) => {
  const body = detail.target.closest(".body");
  if (body) body.style.minHeight = getComputedStyle(body).height;
});

document.addEventListener("htmx:beforeRequest", ({ detail }) => {
  if (!detail.elt.matches("form")) return;
  focusedBeforeSending = document.activeElement;
  const card = detail.elt.closest(".card");
  card?.classList.add("yours");
  card?.focus({ preventScroll: true });
});

// The card is still undecided. Left on it, the next letters of the note would act as shortcuts.
document.addEventListener("htmx:afterRequest", ({ detail }) => {
  const card = detail.elt.matches("form") && detail.elt.closest(".card");
  if (!card || detail.successful) return;
  card.classList.remove("yours");
  if (document.activeElement === card) focusedBeforeSending.focus({ preventScroll: true });
});

document.addEventListener("htmx:afterSwap", ({ target, detail }) => {
  const card = target.closest(".card.yours");
  const isDecided = card && !isWaiting(card); // Not after an objection, or taking an Allow back.
  if (isDecided && document.activeElement === card && move(card, 1)) movedOnAt = Date.now();
  // While the call waits it stays readable, and someone else may end it at any moment.
  const isAnswer = detail.requestConfig?.verb === "post";
  if (isAnswer && card?.querySelector("footer > [name=shown]")) card.classList.remove("yours");
});

function refresh() {
  for (const tick of document.querySelectorAll(".card:has(.verdict) [name=chosen]")) tick.checked = false;
  for (const label of document.querySelectorAll("[data-seconds-left]")) {
    // Counted from when the card arrived, because this device's clock may be wrong.
    label.deadline ??= Date.now() + label.dataset.secondsLeft * 1000;
    const seconds = Math.max(0, Math.round((label.deadline - Date.now()) / 1000));
    label.textContent = seconds < 60 ? `${seconds} s left` : `${Math.round(seconds / 60)} min left`;
    label.classList.toggle("soon", seconds < 180);
  }
  if (!bar) return;
  document.getElementById("chosen-count").textContent = `${ticks().length} chosen`;
  if (!ticks().length) bar.reset(); // Its note was about other calls.
  const count = document.getElementById("count").textContent;
  document.title = count === "0" ? pageTitle : `(${count}) ${pageTitle}`;
  const shown = allCards().filter(isWaiting).length;
  document.getElementById("more").hidden = shown < 30 || Number(count) <= shown;
}

refresh();
setInterval(refresh, 1000);
document.addEventListener("htmx:afterSettle", refresh);
document.addEventListener("change", refresh);
