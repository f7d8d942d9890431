// Enter sends, and the page follows the chat, or a call that you made, unless you have scrolled away.

const composer = document.getElementById("composer");

composer?.addEventListener("keydown", (event) => {
  if (event.key !== "Enter" || event.shiftKey || event.isComposing || !event.target.matches("textarea")) return;
  event.preventDefault();
  composer.requestSubmit();
});
composer?.addEventListener("said", () => composer.reset());

let madeId = null; // Of the last call made with the form, until the next message.
let hasShownIt = false;
const made = () => document.getElementById(`step-${madeId}`);
document.addEventListener("called", ({ detail }) => {
  [madeId, hasShownIt] = [detail.id, false];
  follow(); // The page's own poll may have brought it first.
});
document.addEventListener("said", () => (madeId = null));

function isInView(element) {
  const box = element?.getBoundingClientRect();
  return box?.top < innerHeight && box.bottom > 0;
}

let wasInView = false;
function follow() {
  if (made() && !hasShownIt) {
    made().focus({ preventScroll: true }); // So that Enter does not make the call again.
    hasShownIt = wasInView = true;
  }
  if (wasInView && !document.activeElement.matches(".card input")) {
    (madeId ? made() : composer)?.scrollIntoView({ block: "nearest" });
  }
}
document.addEventListener("htmx:oobBeforeSwap", ({ detail }) => {
  wasInView = detail.target.closest("#steps") && isInView(madeId ? made() : composer);
});
document.addEventListener("htmx:oobAfterSwap", follow);
// An image makes its step taller only once it has arrived.
document.addEventListener(
  "load",
  ({ target }) => {
    wasInView = made()?.contains(target) && isInView(made());
    follow();
  },
  { capture: true },
);
