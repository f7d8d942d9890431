// What every page needs: local times and copy buttons.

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

// Django's two-list picker labels its icons without giving them a role.
addEventListener("load", () =>
  setTimeout(() => document.querySelectorAll(".search-label-icon").forEach((icon) => (icon.role = "img"))),
);
