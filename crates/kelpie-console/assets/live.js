// Keeping a page up to date, and loading the parts that take longer than it does.

import { attach, isHeld } from "./chart.js";
import { morph, parse, pause } from "./dom.js";
import { search } from "./search.js";

const RETRY_MS = 3000;
/** A page that takes longer than this to refresh says that it is out of date. */
const OUTDATED_MS = 5000;
const PAGE_TIMEOUT_MS = 60000;

/** @type {WeakSet<Element>} */
const started = new WeakSet();

/**
 * @param {string} link
 * @param {AbortSignal | null} signal
 * @returns {Promise<{ markup: string, mayPass: boolean } | undefined>} Nothing if the console has not answered.
 */
async function load(link, signal) {
  try {
    const response = await fetch(link, { signal });
    // A refusal is plain text, and so is no page. Nor is a proxy's own, which lacks our policy.
    const isOurs =
      response.headers.get("content-type")?.startsWith("text/html") && response.headers.has("content-security-policy");
    if (!isOurs) throw new Error(response.statusText);
    const markup = await response.text();
    showOutdated(false);
    return { markup, mayPass: response.status === 502 };
  } catch {
    showOutdated(true);
    return undefined;
  }
}

/** @param {boolean} isOutdated */
function showOutdated(isOutdated) {
  document.documentElement.classList.toggle("is-offline", isOutdated);
}

/** Asks for this page again, and shows what has changed. */
export async function refresh() {
  const overdue = setTimeout(() => showOutdated(true), OUTDATED_MS);
  const answer = await load(location.href, AbortSignal.timeout(PAGE_TIMEOUT_MS));
  clearTimeout(overdue);
  if (!answer) return;
  const fresh = new DOMParser().parseFromString(answer.markup, "text/html");
  document.title = fresh.title;
  const focused = document.activeElement?.getAttribute("href");
  morph(document.body, fresh.body);
  // The rows of a list may have changed places.
  if (focused && document.activeElement?.getAttribute("href") !== focused) {
    const link = document.querySelector(`main a[href="${CSS.escape(focused)}"]`) ?? document.querySelector("main");
    if (link instanceof HTMLElement) link.focus({ preventScroll: true });
  }
}

/** Starts the page's parts, and then refreshes it for as long as it asks for that. */
export async function keepUp() {
  for (;;) {
    startParts();
    const interval = Number(document.querySelector("main")?.dataset.refresh);
    if (!interval) return;
    await pause(interval);
    await refresh();
  }
}

function startParts() {
  const fresh = [...document.querySelectorAll("[data-part], [data-search]")]
    .filter((element) => element instanceof HTMLElement)
    .filter((element) => !started.has(element));
  for (const element of fresh) started.add(element);
  const loads = new Map(fresh.filter((element) => element.dataset.part).map((part) => [part, fill(part)]));
  const chart = [...loads].find(([part]) => part.matches(".chart-room"))?.[1];
  for (const element of fresh) if (element.dataset.search) search(element, chart);
}

/**
 * @param {HTMLElement} part
 * @returns {Promise<void>} Once it has been asked for the first time.
 */
async function fill(part) {
  const answer = await load(part.dataset.part ?? "", null);
  if (answer && !isHeld(part)) {
    morph(part, parse(answer.markup));
    attach(part);
  }
  const interval = !answer || answer.mayPass ? RETRY_MS : Number(part.dataset.refresh);
  if (interval) pause(interval).then(() => (part.isConnected ? fill(part) : undefined));
}
