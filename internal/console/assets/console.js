import { setUpCanvas } from "./canvas.js";
import { setUpPage } from "./page.js";

setUpPage();
setUpCanvas();

document.addEventListener("click", async ({ target }) => {
  if (!target.matches("[data-copy]")) return;
  const text = target.previousElementSibling;
  getSelection().selectAllChildren(text);
  await navigator.clipboard?.writeText(text.textContent); // plain HTTP has none, and leaves it selected
});

// The side panel folds away, and comes back when something is selected for it to show.
document.addEventListener("click", ({ target }) => {
  if (target.closest("[data-fold]")) document.body.classList.toggle("folded");
  else if (target.closest(".graph a[href], .rows a[href], .notice a[href], .skip")) document.body.classList.remove("folded");
});

// The server acts on a form only once. This spares it the second click, whose answer another replica would not have.
document.addEventListener("click", (event) => {
  if (event.detail > 1 && event.target.matches("form[method=post] button")) event.preventDefault();
});

document.addEventListener("keydown", ({ key, target }) => {
  if (key === "Escape" && !target.matches("input")) document.querySelector("[data-close]")?.click();
});
