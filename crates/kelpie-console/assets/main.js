// What every page does. The server renders all of it, and the scripts only fetch, draw and follow links.

import { onKey } from "./keys.js";
import { keepUp, refresh } from "./live.js";

const OWN_ZONE = Intl.DateTimeFormat().resolvedOptions().timeZone;
const COPIED_MS = 1500;

/** @returns {boolean} Whether the server was told of another zone than before. */
function tellZone() {
  const cookie = `kelpie-zone=${localStorage.getItem("utc") ? "UTC" : OWN_ZONE}`;
  const isNew = !document.cookie.split("; ").includes(cookie);
  document.cookie = `${cookie}; Path=/; Max-Age=31536000; SameSite=Lax`;
  return isNew && cookie !== `kelpie-zone=${document.documentElement.dataset.zone}`;
}

function switchZone() {
  if (localStorage.getItem("utc")) localStorage.removeItem("utc");
  else localStorage.setItem("utc", "1");
  tellZone();
  location.reload();
}

/**
 * @param {HTMLElement} button
 * @param {string} text
 */
async function copy(button, text) {
  const label = button.firstChild;
  const before = label?.textContent;
  await navigator.clipboard.writeText(text);
  if (!label || before === "Copied") return;
  label.textContent = "Copied";
  setTimeout(() => (label.textContent = before ?? ""), COPIED_MS);
}

/** @param {MouseEvent} event */
function onClick({ target }) {
  const button = target instanceof Element ? target.closest("button") : null;
  if (!button) return;
  const { copy: text, copyLink: link } = button.dataset;
  if (text) copy(button, text);
  else if (link) copy(button, new URL(link, location.href).href);
  else if (button.matches("[data-switch-zone]")) switchZone();
  else if (button.matches("[data-help]")) document.querySelector("dialog")?.showModal();
}

document.addEventListener("click", onClick);
document.addEventListener("keydown", onKey);
document.addEventListener("input", () => document.documentElement.classList.add("is-edited"));
// A page that the browser has kept has lost its streams, and is out of date.
addEventListener("pageshow", (event) => event.persisted && location.reload());

if (tellZone()) await refresh();
await keepUp();
