// Choosing a step loads the page again. Its list stays where it was, with that step in view.

const board = document.getElementById("board");
const place = `steps ${location.pathname}`;

const onceLaidOut = new ResizeObserver(() => {
  if (!board.clientHeight) return;
  onceLaidOut.disconnect();
  board.scrollTop = sessionStorage.getItem(place);
  const chosen = board.querySelector("[aria-current]");
  if (!chosen) return;
  const top = chosen.offsetTop - board.scrollTop;
  if (top < 0 || top + chosen.offsetHeight > board.clientHeight) board.scrollTop += top - board.clientHeight / 2;
});
onceLaidOut.observe(board);
addEventListener("pagehide", () => sessionStorage.setItem(place, board.scrollTop));
