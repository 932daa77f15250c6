// Selecting a range on the histogram and moving a group's marker, by pointer or by key. Both end in a link.

import { one } from "./dom.js";

/**
 * Where a bar begins, or the last one ends.
 * @typedef {{ ms: string, x: number, label: string, records: number | null }} Edge
 */

/** How many edges each key moves by. */
const STEPS = new Map([
  ["ArrowLeft", -1],
  ["ArrowRight", 1],
  ["PageUp", -10],
  ["PageDown", 10],
  ["Home", -Infinity],
  ["End", Infinity],
]);

/** @type {WeakMap<Element, Chart>} */
const charts = new WeakMap();

class Chart {
  /** @type {number[]} */
  matches = [];

  /** @param {HTMLElement} figure */
  constructor(figure) {
    this.figure = figure;
    /** @type {Edge[]} */
    this.edges = JSON.parse(figure.dataset.edges ?? "[]");
    this.plot = one(figure, ".plot", SVGElement);
    this.readout = one(figure, "[data-readout]", HTMLElement);
    this.summary = this.readout.textContent;
    this.enableBrush();
    for (const handle of figure.querySelectorAll(".handle"))
      if (handle instanceof SVGElement) this.enableMarker(handle);
  }

  /**
   * @param {PointerEvent} event
   * @returns {number} Its distance from the left, in percent.
   */
  percent(event) {
    const { left, width } = this.plot.getBoundingClientRect();
    return ((event.clientX - left) / width) * 100;
  }

  /** @param {string} [text] Without it, the chart's summary is put back. */
  say(text) {
    this.readout.textContent = text ?? this.summary;
  }

  enableBrush() {
    const { edges, plot } = this;
    const brush = one(this.figure, ".brush", SVGElement);
    const last = edges.length - 2;
    let [anchor, cursor, isDragging] = [last, last, false];
    /** @type {() => [number, number]} */
    const range = () => [Math.min(anchor, cursor), Math.max(anchor, cursor) + 1];
    /** @type {(bar: number, keepsAnchor: boolean) => void} */
    const move = (bar, keepsAnchor) => {
      cursor = clamp(bar, last);
      if (!keepsAnchor) anchor = cursor;
      const [start, end] = range();
      brush.setAttribute("x", `${edges[start].x}%`);
      brush.setAttribute("width", `${edges[end].x - edges[start].x}%`);
      plot.setAttribute("aria-valuenow", String(cursor));
      plot.setAttribute("aria-valuetext", this.describe(start, end));
      this.say(this.describe(start, end));
    };
    const leave = () => {
      isDragging = false;
      brush.removeAttribute("width");
      this.say();
    };
    const select = () => {
      const link = new URL(this.figure.dataset.destination ?? location.href, location.href);
      const [start, end] = range();
      for (const name of ["before", "tail"]) link.searchParams.delete(name);
      link.searchParams.set("from", edges[start].ms);
      link.searchParams.set("until", edges[end].ms);
      location.assign(link);
    };
    /** @type {(event: PointerEvent) => number} */
    const barAt = (event) => edges.findLastIndex((edge) => edge.x <= this.percent(event));
    plot.addEventListener("pointerdown", (event) => {
      if (event.button !== 0) return;
      plot.setPointerCapture(event.pointerId);
      isDragging = true;
      move(barAt(event), false);
    });
    plot.addEventListener("pointermove", (event) => move(barAt(event), isDragging));
    plot.addEventListener("pointerup", () => isDragging && select());
    for (const name of ["pointerleave", "pointercancel", "blur"]) plot.addEventListener(name, leave);
    plot.addEventListener("focus", () => isDragging || move(cursor, false));
    onKeys(plot, (step, event) => move(cursor + step, event.shiftKey), select, leave);
  }

  /** @param {SVGElement} handle */
  enableMarker(handle) {
    const { edges } = this;
    const marker = handle.parentElement;
    /** @type {() => number} */
    const position = () => Number(handle.getAttribute("aria-valuenow"));
    /** @type {number | undefined} Where the group stands, while its marker is elsewhere. */
    let home;
    /** @param {number} edge */
    const place = (edge) => {
      const { x, label } = edges[edge];
      marker?.setAttribute("x", `${x}%`);
      marker?.classList.toggle("late", x > 50);
      handle.setAttribute("aria-valuenow", String(edge));
      handle.setAttribute("aria-valuetext", label);
    };
    /** @param {number} edge */
    const move = (edge) => {
      home ??= position();
      place(clamp(edge, edges.length - 1));
      this.say(`Review a move to ${edges[position()].label}`);
    };
    const cancel = () => {
      if (home !== undefined) place(home);
      home = undefined;
      this.say();
    };
    const review = () => {
      const link = new URL(handle.dataset.plan ?? "", location.href);
      link.searchParams.set("to", edges[position()].ms);
      if (home === undefined || home === position()) cancel();
      else location.assign(link);
    };
    handle.addEventListener("pointerdown", (event) => event.button === 0 && handle.setPointerCapture(event.pointerId));
    handle.addEventListener("pointermove", (event) => {
      if (!handle.hasPointerCapture(event.pointerId)) return;
      const distances = edges.map((edge) => Math.abs(edge.x - this.percent(event)));
      move(distances.indexOf(Math.min(...distances)));
    });
    handle.addEventListener("pointerup", review);
    for (const name of ["pointercancel", "blur"]) handle.addEventListener(name, cancel);
    onKeys(handle, (step) => move(position() + step), review, cancel);
  }

  /**
   * @param {number} start
   * @param {number} end
   * @returns {string} What the bars between two edges hold.
   */
  describe(start, end) {
    /** @type {(counts: (number | null)[]) => string} */
    const sum = (counts) =>
      counts
        .slice(start, end)
        .reduce((/** @type {number} */ all, one) => all + (one ?? 0), 0)
        .toLocaleString("en");
    const matches = this.matches.length > 0 ? `, matches: ${sum(this.matches)}` : "";
    const records = sum(this.edges.map((edge) => edge.records));
    return `${this.edges[start].label} to ${this.edges[end].label}. Records: ${records}${matches}.`;
  }

  /** @param {number[]} matches Those in each bar. They are drawn to the bars' scale, and one alone is still seen. */
  draw(matches) {
    this.matches = matches;
    const bars = [...this.figure.querySelectorAll(".bars rect")];
    const tallest = Math.max(...this.edges.map((edge) => edge.records ?? 0), 1);
    const height = Number(this.plot.getAttribute("height"));
    const drawn = bars
      .filter((_, index) => matches[index] > 0)
      .map((bar) => {
        const copy = /** @type {Element} */ (bar.cloneNode());
        copy.setAttribute("height", String(Math.max(3, Math.min(1, matches[bars.indexOf(bar)] / tallest) * height)));
        return copy;
      });
    one(this.figure, ".matches", SVGElement).replaceChildren(...drawn);
  }
}

/**
 * @param {number} value
 * @param {number} max
 * @returns {number}
 */
function clamp(value, max) {
  return Math.max(0, Math.min(max, value));
}

/**
 * @param {SVGElement} element
 * @param {(step: number, event: KeyboardEvent) => void} move
 * @param {() => void} accept
 * @param {() => void} cancel
 */
function onKeys(element, move, accept, cancel) {
  element.addEventListener("keydown", (event) => {
    const step = STEPS.get(event.key);
    if (event.altKey || event.ctrlKey || event.metaKey) return;
    if (step) move(step, event);
    else if (event.key === "Enter") accept();
    else if (event.key === "Escape") cancel();
    else return;
    event.preventDefault();
  });
}

/** @returns {Chart | undefined} */
function inSight() {
  const figure = document.querySelector(".chart");
  return figure ? charts.get(figure) : undefined;
}

/** @param {HTMLElement} part It may have a chart, which may be new. */
export function attach(part) {
  const figure = part.querySelector(".chart");
  if (figure instanceof HTMLElement && !charts.has(figure)) charts.set(figure, new Chart(figure));
}

/**
 * @param {HTMLElement} part
 * @returns {boolean} Whether the reader is using its chart, which then must not change under them.
 */
export function isHeld(part) {
  return part.querySelector(".chart :is(:active, :focus-visible)") !== null;
}

/** @returns {string[]} */
export function edgesInSight() {
  return inSight()?.edges.map((edge) => edge.ms) ?? [];
}

/** @param {number[]} matches */
export function drawMatches(matches) {
  inSight()?.draw(matches);
}
