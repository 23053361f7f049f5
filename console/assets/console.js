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
 * Where what was typed into a form is kept until it has gone through.
 * @param {HTMLFormElement} form
 * @returns {string}
 */
function draftName(form) {
  const about = [...form.querySelectorAll("input[type=hidden]:is([name=action], [name=target], [name=decision])")];
  return ["draft", form.getAttribute("action"), ...about.map((field) => field.getAttribute("value"))].join(" ");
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

/** @param {HTMLFormElement} form */
function keepDraft(form) {
  // Neither a secret nor a name that confirms an erasure is to be filled in again.
  const typed = "input:not([type=hidden], [type=password], [name=confirmation], [name=case]:not([checked]), [name=accept], #select-all), select[name=action]";
  const fields = [...form.querySelectorAll(typed)].filter((field) => field instanceof HTMLInputElement || field instanceof HTMLSelectElement);
  const name = draftName(form);
  /** @type {Record<string, string | boolean>} */
  const draft = JSON.parse(sessionStorage.getItem(name) ?? "{}");
  for (const field of fields) {
    const box = field instanceof HTMLInputElement && field.type === "checkbox" ? field : null;
    const key = box ? `${box.name} ${box.value}` : field.name;
    // What the page itself filled in says whom the form is about.
    const isGiven = field.hasAttribute("value") || field.querySelector("[selected]");
    if (box) box.checked = key in draft ? draft[key] === true : box.defaultChecked;
    else if (key in draft && !isGiven) field.value = String(draft[key]);
    if (field.value && key in draft) field.closest("details")?.setAttribute("open", "");
    field.addEventListener("input", () => {
      draft[key] = box ? box.checked : field.value;
      sessionStorage.setItem(name, JSON.stringify(draft));
    });
  }
}

function keepDrafts() {
  const isRefused = document.querySelector("main.bare");
  if (!isRefused) sessionStorage.removeItem(sessionStorage.getItem("sent") ?? "");
  sessionStorage.removeItem("sent");
  all("form[method=post]").forEach((form) => form instanceof HTMLFormElement && keepDraft(form));
}

document.addEventListener("DOMContentLoaded", () => {
  keepDrafts();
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
