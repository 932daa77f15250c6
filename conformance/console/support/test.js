// The fixtures, and the ways to read a page that several screens share.

import { randomBytes } from "node:crypto";
import { readFile } from "node:fs/promises";
import { test as base, expect } from "@playwright/test";
import { Cluster, jsonLines } from "./processes.js";
import { INCIDENT, stock } from "./shop.js";

export { expect };

/** A cluster that has not started, and that is removed with all its processes. */
// biome-ignore lint/correctness/noEmptyPattern: Playwright reads a fixture's dependencies from this pattern.
async function layOut({}, use) {
  const cluster = await Cluster.layOut();
  await use(cluster);
  await cluster.close();
}

export const test = base.extend({
  workersCluster: [layOut, { scope: "worker" }],
  ownCluster: layOut,

  shop: [
    async ({ workersCluster: cluster }, use) => {
      await cluster.start();
      await stock(cluster);
      await use(cluster);
    },
    { scope: "worker", timeout: 120_000 },
  ],

  /** The shop's console. */
  site: [async ({ shop }, use) => use(await shop.console()), { scope: "worker" }],

  visit: ({ page, site }, use) => use((path, query = {}) => page.goto(site.linkTo(path, query))),

  /** Every test fails if a page throws, breaks its policy, opens a dialog or asks another origin for anything. */
  context: async ({ context }, use) => {
    const faults = [];
    context.on("weberror", (error) => faults.push(error.error().stack));
    context.on("dialog", (dialog) => faults.push(`a dialog: ${dialog.message()}`) && dialog.dismiss());
    context.on("console", (message) => {
      // Chromium also logs each answer with a status of 400 or more, which is how a page says that it has failed.
      const isFault = message.type() === "error" && !message.text().startsWith("Failed to load resource");
      if (isFault) faults.push(message.text());
    });
    context.on("request", (request) => {
      const { hostname, origin, pathname } = new URL(request.url());
      const isOwn = request.isNavigationRequest() ? hostname === "127.0.0.1" : request.frame().url().startsWith(origin);
      if (!isOwn || pathname === "/injected") faults.push(`a request for ${request.url()}`);
    });
    await use(context);
    expect(faults).toEqual([]);
  },
});

export const unique = (name) => `${name}-${randomBytes(3).toString("hex")}`;

/** A group that only this test moves, which has stopped where the incident began. */
export async function stoppedGroup(shop) {
  const group = unique("stopped");
  await shop.commit(group, "returns", INCIDENT[0]);
  return group;
}

export const region = (page, name) => page.getByRole("region", { name, exact: true });
export const link = (scope, name) => scope.getByRole("link", { name, exact: typeof name === "string" });
export const button = (scope, name) => scope.getByRole("button", { name, exact: typeof name === "string" });
export const field = (page, name) => page.getByRole("textbox", { name, exact: true });
export const title = (page) => page.getByRole("heading", { level: 1 });
export const search = (page) => page.locator("[data-search]");
export const parameter = (page, name) => new URL(page.url()).searchParams.get(name);

/** The command that a part of a page shows, as its button copies it. */
export const command = (scope) => scope.locator("[data-copy]").last().getAttribute("data-copy");

/** Clicks, and waits for the page that this leads to. */
export async function follow(target) {
  await Promise.all([target.page().waitForEvent("load"), target.click()]);
}

/** The text of each cell in the body of a table. */
export function cells(scope) {
  const read = (rows) => rows.map((row) => [...row.cells].map((cell) => cell.innerText.trim()));
  return scope.locator("tbody tr").evaluateAll(read);
}

/** Each record that is listed, as `partition:offset`. */
export function places(scope) {
  const read = (links) => links.map(({ pathname }) => pathname.split("/").slice(-2).join(":"));
  return scope.locator("[data-row]").evaluateAll(read);
}

/** The same for what `search --json` has printed, newest first. */
export function printedPlaces(output) {
  const order = (a, b) => b.timestamp - a.timestamp || b.partition - a.partition || b.offset - a.offset;
  return jsonLines(output)
    .sort(order)
    .map(({ partition, offset }) => `${partition}:${offset}`);
}

/** The records of a search, once it has ended well. */
export async function found(page) {
  await expect(search(page)).toHaveAttribute("data-state", "whole");
  return places(search(page));
}

export async function download(target) {
  const [file] = await Promise.all([target.page().waitForEvent("download"), target.click()]);
  return readFile(await file.path());
}

export const plot = (page) => page.getByRole("slider", { name: /^Time/ });
export const marker = (page, group) => page.getByRole("slider", { name: `Position of ${group}.` });

/** Where each of the histogram's bars begins, and how many records it has. */
export async function edges(page) {
  const all = JSON.parse(await page.locator("[data-edges]").getAttribute("data-edges"));
  return all.map((edge) => ({ ...edge, ms: Number(edge.ms) }));
}

/** The point in the histogram that stands for a time. */
export async function pointAt(page, time) {
  const all = await edges(page);
  const [first, last, box] = [all[0], all.at(-1), await plot(page).boundingBox()];
  const percent = first.x + ((last.x - first.x) * (time - first.ms)) / (last.ms - first.ms);
  return { x: box.x + (box.width * percent) / 100, y: box.y + box.height / 2 };
}

export async function centre(target) {
  const { x, y, width, height } = await target.boundingBox();
  return { x: x + width / 2, y: y + height / 2 };
}

export async function drag(page, from, to) {
  await page.mouse.move(from.x, from.y);
  await page.mouse.down();
  await page.mouse.move(to.x, to.y, { steps: 4 });
  await Promise.all([page.waitForEvent("load"), page.mouse.up()]);
}
