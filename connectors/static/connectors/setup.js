// The set-up page: only the chosen method's fields show, and the save button says what it lacks.

const form = document.getElementById("setup");
const credentials = document.getElementById("credentials");
const addCredential = document.getElementById("add-credential");

function update() {
  const method = form.elements.signin.value;
  for (const fields of form.querySelectorAll("[data-method]")) {
    fields.hidden = fields.disabled = fields.dataset.method !== method;
  }
  const plain = /^\s*http:/i.test(form.elements.url.value);
  document.getElementById("plain-http").hidden = !plain || method === "none";
  addCredential.disabled = credentials.children.length >= credentials.dataset.limit;

  const missing = [...form.querySelectorAll("[required]:enabled")]
    .filter((input) => !input.value.trim())
    .map((input) => input.labels[0].textContent.trim());
  form.querySelector("#save button").disabled = missing.length > 0;
  document.getElementById("missing").textContent = missing.length
    ? `Still needed: ${[...new Set(missing)].join(", ")}.`
    : "";
}

form.addEventListener("click", ({ target }) => {
  if (target === addCredential) {
    credentials.append(document.getElementById("credential-row").content.cloneNode(true));
    credentials.lastElementChild.querySelector("input").focus();
  } else if (target.matches("[data-remove-credential]")) {
    target.closest(".credential").remove();
  } else {
    return;
  }
  update();
});
form.addEventListener("input", update);
form.addEventListener("htmx:afterRequest", () => {
  update();
  form.querySelector(".field:has(.problem:not(:empty))")?.scrollIntoView({ block: "center" });
});
update();
