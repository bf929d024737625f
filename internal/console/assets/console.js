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

// The server acts on a form only once. This spares it the second click, whose answer another replica would not have.
document.addEventListener("click", (event) => {
  if (event.detail > 1 && event.target.matches("form[method=post] button")) event.preventDefault();
});

document.addEventListener("keydown", ({ key, target }) => {
  if (key === "Escape" && !target.matches("input")) document.querySelector("[data-close]")?.click();
});
