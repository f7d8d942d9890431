// The inbox's keyboard, countdowns and count. Deciding works without any of it.

const pageTitle = document.title;
const allCards = () => [...document.querySelectorAll(".card")];
const isWaiting = (card) => card.querySelector(".verdict") === null;
let movedOnAt = 0;

function move(from, step) {
  const cards = step > 0 ? allCards() : allCards().reverse();
  const next = cards.slice(cards.indexOf(from) + 1).find(isWaiting);
  next?.focus({ preventScroll: true });
  next?.scrollIntoView({ block: "nearest" });
  return next;
}

document.addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  const card = event.target.closest(".card");
  if (event.target.matches("input:not([type=checkbox]), textarea, select")) {
    if (event.key === "Escape") card?.focus();
    return;
  }
  const action = {
    j: () => move(card, 1),
    k: () => move(card, -1),
    // A key held down or pressed twice must not allow the next request unread.
    a: () => event.repeat || Date.now() - movedOnAt < 600 || card?.querySelector("[value=allow]")?.click(),
    d: () => card?.querySelector("[name=note]")?.focus(),
    v: () => card?.querySelector(".exact")?.toggleAttribute("open"),
    x: () => card?.querySelector("[name=chosen]")?.click(),
  }[event.key];
  if (!action) return;
  event.preventDefault();
  action();
});

// A warning that goes away leaves its room, so that no button moves under the pointer.
document.addEventListener("htmx:oobBeforeSwap", ({ detail }) => {
  const body = detail.target.closest(".body");
  if (body) body.style.minHeight = getComputedStyle(body).height;
});

// The second half of a double click could land on the next card, once the first has folded.
document.addEventListener(
  "click",
  (event) => {
    if (event.detail > 1 && event.target.matches("[name=decision]")) event.preventDefault();
  },
  { capture: true },
);

document.addEventListener("htmx:beforeRequest", ({ detail }) => {
  const card = detail.elt.closest(".card");
  card?.classList.add("yours");
  card?.focus({ preventScroll: true });
});

document.addEventListener("htmx:afterSwap", ({ target }) => {
  const card = target.closest(".card.yours");
  if (card && document.activeElement === card && move(card, 1)) movedOnAt = Date.now();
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
  const count = document.getElementById("count")?.textContent;
  if (count === undefined) return;
  document.title = count === "0" ? pageTitle : `(${count}) ${pageTitle}`;
  const shown = allCards().filter(isWaiting).length;
  document.getElementById("more").hidden = shown < 30 || Number(count) <= shown;
}

refresh();
setInterval(refresh, 1000);
document.addEventListener("htmx:afterSettle", refresh);
