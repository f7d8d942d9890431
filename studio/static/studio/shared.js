// What every page needs: local times, copy buttons, and a word when a request fails.

const localTime = new Intl.DateTimeFormat("en-GB", { dateStyle: "medium", timeStyle: "short" });

htmx.onLoad((root) => {
  for (const time of root.querySelectorAll("time[datetime]")) {
    time.textContent = localTime.format(new Date(time.dateTime));
  }
});

document.addEventListener("click", async ({ target }) => {
  if (!target.matches("[data-copy]")) return;
  const text = target.previousElementSibling;
  getSelection().selectAllChildren(text); // Browsers offer the clipboard only on https and localhost.
  await navigator.clipboard.writeText(text.textContent);
  target.textContent = "Copied";
  setTimeout(() => (target.textContent = "Copy"), 1500);
});

const trouble = document.getElementById("trouble");
let troubled = null; // The element whose request failed. Only its own success clears the message.

document.addEventListener("htmx:afterRequest", ({ detail }) => {
  const status = detail.xhr.status;
  if (status >= 200 && status < 400) {
    if (detail.elt === troubled || !troubled?.isConnected) trouble.hidden = true;
    return;
  }
  troubled = detail.elt;
  trouble.hidden = false;
  trouble.textContent = status
    ? `Studio refused that (HTTP ${status}). Reload the page and try again.`
    : "Studio is not answering, so this page may be out of date.";
});

// Django's two-list picker labels its icons without giving them a role.
addEventListener("load", () =>
  setTimeout(() => document.querySelectorAll(".search-label-icon").forEach((icon) => (icon.role = "img"))),
);
