// Goes on to a private app once it has answered. Until then, the page does not say what may be wrong.
const card = document.getElementById("trying");
const app = document.getElementById("next").href;
card.ariaBusy = "true";
fetch(new URL(app).origin + "/favicon.ico", { method: "HEAD", mode: "no-cors", signal: AbortSignal.timeout(4000) }).then(
  () => location.replace(app),
  () => (card.ariaBusy = "false"),
);
