// Posts to each address in a data-post, and removes that part of the page once its app has answered.
// Then it goes on, unless the page still names an app.
const card = document.getElementById("signed-out");
const post = async (part) => {
  await fetch(part.dataset.post, { method: "POST", mode: "no-cors", credentials: "include", signal: AbortSignal.timeout(8000) });
  part.remove();
};
card.ariaBusy = "true";
Promise.allSettled([...card.querySelectorAll("[data-post]")].map(post)).then(() => {
  if (card.querySelector("li")) card.ariaBusy = "false";
  else location.replace(document.getElementById("next").href.split("#")[0] + location.hash);
});
