// Showing a search as the server streams it. Ending the request ends the search.

import { drawMatches, edgesInSight } from "./chart.js";
import { morph, one, parse, pause } from "./dom.js";

/** A browser opens six connections to a host for all its tabs. Streams must leave some for pages. */
const TURNS = ["first", "second", "third", "fourth"];
const TURN_WAIT_MS = 300;

/**
 * @typedef {object} Update
 * @property {string} [rows] More rows, of which the list keeps the highest.
 * @property {number} [keep]
 * @property {string} [state]
 * @property {string} [status]
 * @property {number[]} [buckets] The matches in each bar of the chart.
 * @property {string | null} [conclusion]
 */

/**
 * @param {HTMLElement} panel
 * @param {Promise<void> | undefined} chart Once the page's chart has loaded or failed, if it has one.
 */
export async function search(panel, chart) {
  const request = new AbortController();
  const isRunning = () => ["queued", "searching", "following"].includes(panel.dataset.state ?? "");
  one(panel, "[data-stop]", HTMLElement).addEventListener("click", () => {
    panel.dataset.state = "stopped";
    request.abort();
    one(panel, "[data-when=stopped] a", HTMLElement).focus();
  });
  addEventListener("pagehide", () => request.abort());
  const link = new URL(panel.dataset.search ?? "", location.href);
  if (chart && panel.hasAttribute("data-counts")) {
    await chart;
    link.searchParams.set("edges", edgesInSight().join("_"));
  }
  while (isRunning() && !(await inTurn(() => show(panel, link, request.signal)))) {
    panel.dataset.state = "queued";
    await pause(TURN_WAIT_MS);
  }
  if (isRunning()) panel.dataset.state = "lost";
}

/**
 * @param {() => Promise<void>} work
 * @returns {Promise<boolean>} Whether a turn was free, so that the work has been done.
 */
async function inTurn(work) {
  // A proxy without TLS gives a page no locks.
  if (!navigator.locks) return work().then(() => true);
  for (const turn of TURNS) {
    /** @type {(lock: Lock | null) => Promise<boolean>} */
    const attempt = async (lock) => lock !== null && work().then(() => true);
    if (await navigator.locks.request(turn, { ifAvailable: true }, attempt)) return true;
  }
  return false;
}

/**
 * @param {HTMLElement} panel
 * @param {URL} link
 * @param {AbortSignal} signal
 */
async function show(panel, link, signal) {
  try {
    const response = await fetch(link, { signal });
    if (response.ok && response.body) {
      for await (const line of lines(response.body)) apply(panel, JSON.parse(line));
    } else if (response.headers.get("content-type")?.startsWith("text/html")) {
      apply(panel, { state: "failed", status: await response.text() });
    }
  } catch {
    // It was stopped, or the connection broke. The state says which.
  }
}

/**
 * @param {ReadableStream<Uint8Array<ArrayBuffer>>} body
 * @returns {AsyncGenerator<string>}
 */
async function* lines(body) {
  const reader = body.pipeThrough(new TextDecoderStream()).getReader();
  let rest = "";
  for (let chunk = await reader.read(); !chunk.done; chunk = await reader.read()) {
    const whole = (rest + chunk.value).split("\n");
    rest = whole.pop() ?? "";
    yield* whole;
  }
}

/**
 * @param {HTMLElement} panel
 * @param {Update} update
 */
function apply(panel, { rows, keep, state, status, buckets, conclusion }) {
  if (rows) merge(one(panel, "[data-rows]", HTMLElement), parse(rows), keep ?? 0);
  if (state) panel.dataset.state = state;
  if (status) morph(one(panel, "[data-status]", HTMLElement), parse(status));
  if (buckets?.length) drawMatches(buckets);
  if (conclusion) one(panel, "[data-conclusion]", HTMLElement).append(parse(conclusion));
}

/**
 * @param {HTMLElement} list
 * @param {DocumentFragment} rows
 * @param {number} keep
 */
function merge(list, rows, keep) {
  /** @type {(row: Element) => string} */
  const order = (row) => row.getAttribute("data-order") ?? "";
  for (const row of [...rows.children]) {
    list.insertBefore(row, [...list.children].find((other) => order(other) < order(row)) ?? null);
  }
  for (const row of [...list.children].slice(keep)) row.remove();
}
