// Keyboard shortcuts, guards against slips of the hand, and the choice of light or dark. A shortcut presses the element that names it
// in `data-key`, so it can do nothing that the page does not show.
"use strict";

const root = document.documentElement;
root.dataset.theme = localStorage.getItem("theme") ?? "";

/** @returns {boolean} */
function shortcutsAreOn() {
  return localStorage.getItem("shortcuts") !== "off";
}

/**
 * @param {string} selector
 * @returns {HTMLElement[]}
 */
function all(selector) {
  return [...document.querySelectorAll(selector)].filter((element) => element instanceof HTMLElement);
}

/** @param {number} step */
function moveAlongRows(step) {
  const links = all("[data-row]");
  const place = links.findIndex((link) => link.closest("tr")?.contains(document.activeElement));
  links[Math.max(0, Math.min(links.length - 1, place + step))]?.focus();
}

/**
 * @param {string} key
 * @returns {boolean} Whether it meant anything here.
 */
function press(key) {
  if (key === "j" || key === "k") {
    moveAlongRows(key === "j" ? 1 : -1);
    return true;
  }
  const target =
    key === "x"
      ? document.activeElement?.closest("tr")?.querySelector("input[type=checkbox]")
      : all("[data-key]").find((element) => element.dataset.key === key);
  if (target instanceof HTMLInputElement && target.type !== "checkbox") target.focus();
  else if (target instanceof HTMLElement) target.click();
  return Boolean(target);
}

document.addEventListener("keydown", (event) => {
  const field = event.target instanceof Element && event.target.closest("input:not([type=checkbox]), select");
  if (field instanceof HTMLElement) {
    if (event.key === "Escape") field.blur();
    return;
  }
  // A key that is held down must not decide one case after another.
  const isPlain = !(event.ctrlKey || event.metaKey || event.altKey || (event.repeat && !"jk".includes(event.key)));
  if (isPlain && shortcutsAreOn() && press(event.key)) event.preventDefault();
});

// Nobody has read the next case this soon after ruling on the last.
const RULINGS_APART_MS = 1000;
let isSent = false;
window.addEventListener("pageshow", () => (isSent = false));

/**
 * Where a form's note is kept until the form has gone through.
 * @param {HTMLFormElement} form
 * @returns {string}
 */
function draftName(form) {
  const fields = new FormData(form);
  return `draft ${form.getAttribute("action")} ${fields.get("action")} ${fields.get("target")}`;
}

document.addEventListener("submit", (event) => {
  if (!(event.target instanceof HTMLFormElement) || event.target.method !== "post") return;
  const isRuling = event.submitter?.classList.contains("ruling");
  if (isSent || (isRuling && Date.now() - Number(sessionStorage.getItem("ruled")) < RULINGS_APART_MS)) {
    event.preventDefault();
    return;
  }
  isSent = true;
  sessionStorage.setItem("sent", draftName(event.target));
  if (isRuling) sessionStorage.setItem("ruled", String(Date.now()));
});

function keepNotes() {
  const isRefused = document.querySelector("main.bare");
  if (!isRefused) sessionStorage.removeItem(sessionStorage.getItem("sent") ?? "");
  sessionStorage.removeItem("sent");
  for (const note of all("input[name=note]")) {
    if (!(note instanceof HTMLInputElement && note.form)) continue;
    const name = draftName(note.form);
    note.value ||= sessionStorage.getItem(name) ?? "";
    note.addEventListener("input", () => sessionStorage.setItem(name, note.value));
  }
}

document.addEventListener("DOMContentLoaded", () => {
  keepNotes();
  for (const form of all("form[data-applies-at-once]")) {
    form.addEventListener("change", () => form instanceof HTMLFormElement && form.requestSubmit());
  }
  document.getElementById("select-all")?.addEventListener("change", ({ target }) => {
    for (const box of all("input[name=case]")) {
      if (box instanceof HTMLInputElement && target instanceof HTMLInputElement) box.checked = target.checked;
    }
  });
  all("[data-key]").forEach((element) => element.setAttribute("aria-keyshortcuts", element.dataset.key ?? ""));
  document.getElementById("theme")?.addEventListener("click", () => {
    const isDark = root.dataset.theme ? root.dataset.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
    root.dataset.theme = isDark ? "light" : "dark";
    localStorage.setItem("theme", root.dataset.theme);
  });
  const toggle = document.getElementById("shortcuts");
  if (toggle instanceof HTMLInputElement) {
    toggle.checked = shortcutsAreOn();
    toggle.addEventListener("change", () => localStorage.setItem("shortcuts", toggle.checked ? "on" : "off"));
  }
});
