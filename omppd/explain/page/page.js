"use strict";

const buttons = document.querySelectorAll("[data-choose]");

function choose(target) {
  const shows = (targets) => target === "all" || targets.split(" ").includes(target);
  document.body.dataset.target = target;
  document.body.className = target === "all" ? "" : `one t${target}`;
  for (const button of buttons) button.setAttribute("aria-pressed", button.dataset.choose === target);
  for (const line of document.querySelectorAll("[data-kept]")) line.classList.toggle("elided", !shows(line.dataset.kept));
  for (const cell of document.querySelectorAll("[data-column]")) cell.classList.toggle("other", !shows(cell.dataset.column));
}

for (const button of buttons) button.addEventListener("click", () => choose(button.dataset.choose));
