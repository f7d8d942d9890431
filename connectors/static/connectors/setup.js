// The set-up page: only the chosen method's fields show, and the save button says what it lacks.

const form = document.getElementById("setup");

function update() {
  const method = form.elements.signin.value;
  for (const fields of form.querySelectorAll("[data-method]")) {
    fields.hidden = fields.disabled = fields.dataset.method !== method;
  }
  const plain = /^\s*http:/i.test(form.elements.url.value);
  document.getElementById("plain-http").hidden = !plain || !["headers", "query"].includes(method);
  for (const add of form.querySelectorAll("[data-limit]")) {
    add.disabled = document.getElementById(add.dataset.addTo).children.length >= add.dataset.limit;
  }

  // Where each person adds their own key, the values here are only the tester's, and optional.
  for (const value of form.querySelectorAll("[name=headers_value][data-new]")) {
    value.required = !form.elements.headers_personal.checked;
  }

  const missing = [...form.querySelectorAll("[required]:enabled")]
    .filter((input) => !input.value.trim())
    .map((input) => input.labels[0].textContent.trim());
  const { future_id: isNew, draft: hasPassed, accepted_guide: accepted } = form.elements;
  if (isNew && hasPassed && !accepted.value) missing.push("an accepted guide (step 4)");
  form.querySelector("#save button").disabled = missing.length > 0;
  document.getElementById("missing").textContent = missing.length
    ? `Still needed: ${[...new Set(missing)].join(", ")}.`
    : "";
}

form.addEventListener("click", ({ target }) => {
  if (target.dataset.addTo) {
    const rows = document.getElementById(target.dataset.addTo);
    rows.append(document.getElementById(`${rows.id}-row`).content.cloneNode(true));
    rows.lastElementChild.querySelector("input").focus();
  } else if (target.matches("[data-remove]")) {
    target.closest(".editable").remove();
  } else if (target.matches("[data-accept-guide]")) {
    const text = document.getElementById("guide-draft").value.trim();
    if (!text) return;
    Object.assign(document.getElementById("id_guide"), { value: text, rows: 12 });
    form.elements.accepted_guide.value = target.dataset.acceptGuide;
    document.getElementById("guide").replaceChildren(document.getElementById("guide-accepted").content);
  } else if (target.matches("[data-discard-guide]")) {
    return document.getElementById("guide").replaceChildren();
  } else {
    return;
  }
  form.dispatchEvent(new Event("input", { bubbles: true })); // It is an unsaved change too.
});
form.addEventListener("input", ({ target }) => {
  if (target.name === "read_only") form.elements.ask.checked = !target.checked;
  if (target.id === "find-tool") {
    const words = target.value.toLowerCase().split(/\s+/);
    for (const row of form.querySelectorAll(".tools tbody tr")) {
      row.hidden = !words.every((word) => row.textContent.toLowerCase().includes(word));
    }
  }
  update();
});
form.addEventListener("keydown", (event) => {
  if (event.key !== "Enter" || !event.target.matches("#find-tool, [name=parameter_sample]")) return;
  event.preventDefault(); // It would save.
  // Not pressed, because it sends a real request.
  if (event.target.name) document.getElementById("send-test").focus();
});
form.addEventListener("htmx:afterRequest", ({ detail }) => {
  update();
  if (detail.elt === form) form.querySelector("[name=save_over]")?.scrollIntoView({ block: "center" });
  form.querySelector("details:has(.problem:not(:empty))")?.setAttribute("open", "");
  form.querySelector(".field:has(.problem:not(:empty))")?.scrollIntoView({ block: "center" });
});
update();
