// A server never sees the #fragment of a deep link, so each step of a sign-in hands it on.
for (const step of location.hash ? document.querySelectorAll("[data-keep-hash]") : []) {
  const attribute = step.tagName === "FORM" ? "action" : "href";
  step.setAttribute(attribute, (step.getAttribute(attribute) ?? location.href).split("#")[0] + location.hash);
  // A browser would take a link to this very page for a jump within it.
  if (step.href === location.href) step.onclick = (event) => (event.preventDefault(), location.reload());
}

// Each password can be shown as it is typed.
for (const input of document.querySelectorAll("input[type=password]")) {
  const box = Object.assign(document.createElement("span"), { className: "secret" });
  const button = Object.assign(document.createElement("button"), { type: "button" });
  const show = (isShown) => {
    input.type = isShown ? "text" : "password";
    button.textContent = isShown ? "Hide" : "Show";
    button.ariaLabel = button.textContent + " the password";
  };
  const hadFocus = input === document.activeElement;
  input.replaceWith(box);
  box.append(input, button);
  if (hadFocus) input.focus();
  Object.assign(input, { autocapitalize: "none", spellcheck: false });
  button.onclick = () => show(input.type === "password");
  // A browser would remember it among the texts that it suggests.
  input.form.addEventListener("submit", () => show(false));
  show(false);
}

for (const button of document.querySelectorAll("[data-copy]")) {
  button.hidden = !navigator.clipboard;
  button.onclick = async () => {
    await navigator.clipboard.writeText(document.getElementById(button.dataset.copy).textContent);
    button.textContent = "Copied";
  };
}
