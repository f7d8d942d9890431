// Enter sends, and the page follows the chat unless you have scrolled up.

const composer = document.getElementById("composer");

composer?.addEventListener("keydown", (event) => {
  if (event.key !== "Enter" || event.shiftKey || event.isComposing || !event.target.matches("textarea")) return;
  event.preventDefault();
  composer.requestSubmit();
});
composer?.addEventListener("said", () => composer.reset());

let wasInView = false;
document.addEventListener("htmx:beforeSwap", () => {
  wasInView = composer?.getBoundingClientRect().top < innerHeight;
});
document.addEventListener("htmx:oobAfterSwap", () => {
  const isTypingNote = document.activeElement.closest(".card");
  if (wasInView && !isTypingNote && composer.getBoundingClientRect().bottom > innerHeight) {
    composer.scrollIntoView({ block: "end" });
  }
});
