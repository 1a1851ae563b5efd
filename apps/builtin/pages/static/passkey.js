// A form with data-passkey has the browser create or get one, and then posts the result as any other form.
// The conversions are written out, as phones that are a few years old lack WebAuthn's own JSON methods.
const toBytes = (text) => Uint8Array.from(atob(text.replaceAll("-", "+").replaceAll("_", "/")), (c) => c.charCodeAt(0));
const toText = (bytes) => btoa(String.fromCharCode(...new Uint8Array(bytes))).replaceAll("+", "-").replaceAll("/", "_").replaceAll("=", "");

const askBrowser = async (verb, publicKey) => {
  publicKey.challenge = toBytes(publicKey.challenge);
  for (const named of [publicKey.user ?? [], publicKey.excludeCredentials ?? []].flat()) named.id = toBytes(named.id);
  const credential = await navigator.credentials[verb]({ publicKey });
  const response = {};
  for (const part of ["clientDataJSON", "attestationObject", "authenticatorData", "signature", "userHandle"]) {
    if (credential.response[part]) response[part] = toText(credential.response[part]);
  }
  return JSON.stringify({ id: credential.id, rawId: credential.id, type: credential.type, response });
};

const explain = (error) => {
  if (!window.PublicKeyCredential) return "This browser has no passkeys. Use another, or an authenticator app.";
  if (error.name === "InvalidStateError") return "This device has a passkey for your account already.";
  if (error.name === "NotAllowedError" || error.name === "SecurityError") {
    return "No passkey was used. Try again. If your browser warns about this site's certificate, it allows no passkeys here.";
  }
  return "That did not work. Load this page again, and try once more.";
};

for (const form of document.querySelectorAll("[data-passkey]")) {
  if (window.PublicKeyCredential) form.hidden = false;
  const alert = Object.assign(document.createElement("p"), { className: "alert bad", role: "alert" });
  form.onsubmit = async (event) => {
    event.preventDefault();
    try {
      const { options, state } = await (await fetch(form.dataset.challenge)).json();
      const credential = await askBrowser(form.dataset.passkey, options);
      for (const [name, value] of Object.entries({ state, credential })) {
        form.append(Object.assign(document.createElement("input"), { type: "hidden", name, value }));
      }
      form.submit();
    } catch (error) {
      alert.textContent = explain(error);
      form.lastElementChild.before(alert);
    }
  };
}
