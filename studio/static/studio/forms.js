// What lets every form survive a double click, Back, Reload and a dropped connection.
// The server's half is studio/submissions.

{
  // One press, one request

  const sends = "form button:not([type=button]), button[form], input[type=submit], button[hx-post]";
  const swallow = (event) => {
    event.preventDefault();
    event.stopImmediatePropagation();
  };
  addEventListener("click", (event) => event.detail > 1 && event.target.closest(sends) && swallow(event), true);
  addEventListener("keydown", (event) => event.repeat && event.key === "Enter" && event.target.matches("button, input") && swallow(event), true);

  const isPress = ({ verb, triggeringEvent }) => verb === "post" && ["click", "submit"].includes(triggeringEvent?.type);
  const unanswered = new WeakMap(); // An element's press keeps its name until Studio answers it.

  document.addEventListener("htmx:confirm", (event) => {
    if (isPress(event.detail) && event.detail.elt.matches(".htmx-request")) event.preventDefault(); // htmx would queue it.
  });
  document.addEventListener("htmx:configRequest", ({ detail }) => {
    if (!isPress(detail)) return;
    if (!unanswered.has(detail.elt)) unanswered.set(detail.elt, crypto.getRandomValues(new Uint32Array(4)).join("-"));
    detail.headers["Studio-Press"] = unanswered.get(detail.elt);
  });

  // A word when a request fails

  const trouble = document.getElementById("trouble");
  let troubled = null; // Only this request's own success clears the message.

  const isSignedOut = (xhr) => xhr.getResponseHeader("HX-Redirect")?.startsWith("/login/");

  function explain({ xhr, requestConfig }, isLost) {
    if (isSignedOut(xhr)) return "You are signed out, so nothing here can be saved. Copy what you typed, then reload to sign in.";
    if (isLost && isPress(requestConfig)) return "That may not have reached Studio. Press it again: it will be done only once.";
    if (isLost) return "Studio is not answering, so this page may be out of date.";
    if (xhr.status === 409) return xhr.responseText;
    return `Studio refused that (HTTP ${xhr.status}). Reload the page and try again.`;
  }

  document.addEventListener("htmx:afterRequest", ({ detail }) => {
    const { xhr, requestConfig } = detail;
    const isLost = [0, 502, 503, 504].includes(xhr.status);
    if (!isLost) unanswered.delete(requestConfig.elt);
    if (troubled && (troubled.elt === requestConfig.elt || !troubled.elt.isConnected)) troubled = null;
    // A failing poll does not replace the word about what a person pressed.
    const hasFailed = isLost || xhr.status >= 400 || (isSignedOut(xhr) && hasUnsaved());
    if (hasFailed && (isPress(requestConfig) || !troubled)) {
      troubled = requestConfig;
      trouble.textContent = explain(detail, isLost);
    }
    trouble.hidden = !troubled;
  });
  // This follows `afterRequest` when the page itself gave a request up for a newer one.
  document.addEventListener("htmx:sendAbort", ({ detail: { requestConfig } }) => {
    if (troubled === requestConfig && !isPress(requestConfig)) troubled = null;
    trouble.hidden = !troubled;
  });

  // Asking before unsaved changes are lost

  const unsaved = new Set(document.querySelectorAll("form:has(.errornote)"));
  const hasUnsaved = () => [...unsaved].some((form) => form.isConnected);
  let wasTypedIn = false;

  function noteChange({ target }) {
    const form = target.form ?? target.closest("form");
    const isKept = ["post", "dialog"].includes(form?.getAttribute("method"));
    const disposable = "[data-disposable], [type=search], #changelist-form, .selector-filter";
    if (!isKept || target.closest(disposable) || form.matches(disposable)) return;
    unsaved.add(form);
    wasTypedIn = true;
  }

  document.addEventListener("input", noteChange);
  // Django's two-list picker moves everything without an input event.
  addEventListener("click", (event) => event.target.closest(".selector-chooseall, .selector-clearall") && noteChange(event));
  document.addEventListener("reset", ({ target }) => unsaved.delete(target));
  addEventListener("submit", (event) => event.defaultPrevented || unsaved.delete(event.target));
  document.addEventListener("htmx:beforeOnLoad", (event) => {
    const { elt, xhr } = event.detail;
    if (xhr.status < 400 && !isSignedOut(xhr)) unsaved.delete(elt);
    if (isSignedOut(xhr) && hasUnsaved()) event.preventDefault(); // Or each poll would ask to leave.
  });
  document.addEventListener("htmx:afterRequest", ({ detail: { requestConfig, xhr } }) => {
    const isRefused = requestConfig.elt.querySelector(".problem:not(:empty), .outcome .bad") && !xhr.getResponseHeader("HX-Redirect");
    if (isRefused && wasTypedIn && requestConfig.elt.matches("form:not([data-disposable])")) unsaved.add(requestConfig.elt);
  });
  addEventListener("beforeunload", (event) => hasUnsaved() && event.preventDefault());

  // Some browsers keep a page for Back although they were told not to.
  addEventListener("pageshow", ({ persisted }) => persisted && !wasTypedIn && location.reload());
}
