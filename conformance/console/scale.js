// Prints how long each kind of page takes to show on a large cluster. It judges nothing.

import { parseArgs } from "node:util";
import { chromium } from "@playwright/test";
import { isSettled, launchOptions } from "./support/browser.js";
import { Cluster } from "./support/processes.js";
import { minute, orders } from "./support/shop.js";

const PARTITIONS_EACH = 20;
const COMMANDS_AT_ONCE = 4;
const PATIENCE = { timeout: 300_000 };

const number = (initial) => ({ type: "string", default: String(initial) });
const { values } = parseArgs({ options: { groups: number(5000), partitions: number(20_000), loads: number(5) } });
const [groups, loads] = [Number(values.groups), Number(values.loads)];
const topics = Math.ceil(values.partitions / PARTITIONS_EACH);

/** Each page, and the heading that it has once it is more than a notice that it is waiting. */
const PAGES = [
  ["first page", "What needs attention", "/"],
  ["topics", "Topics", "/topics"],
  ["a topic", "topic-0", "/topics/topic-0"],
  ["a group", "group-0", "/group", { name: "group-0" }],
  ["cluster", "Cluster", "/cluster"],
];

async function repeat(times, action) {
  const indexes = Array(times).keys();
  const lane = async () => {
    for (const index of indexes) await action(index);
  };
  await Promise.all(Array.from({ length: COMMANDS_AT_ONCE }, lane));
}

/** Every partition has records, and every group is behind in each partition of one topic. */
async function fill(cluster) {
  const records = orders
    .filter((_, id) => id % 12 === 0)
    .map((order, index) => ({ ...order, partition: index % PARTITIONS_EACH }));
  console.error(`Making ${topics} topics of ${PARTITIONS_EACH} partitions`);
  await repeat(topics, (index) => cluster.createTopic(`topic-${index}`, PARTITIONS_EACH, records));
  console.error(`Making ${groups} groups`);
  await repeat(groups, (index) => cluster.commit(`group-${index}`, `topic-${index % topics}`, minute(index % 90)));
}

/** The milliseconds, by the page's own clock, until it shows and until all its parts do. */
async function load(page, link, heading) {
  const when = async (condition, argument) => {
    await page.waitForFunction(condition, argument, PATIENCE);
    return Math.round(await page.evaluate(() => performance.now()));
  };
  await page.goto(link, PATIENCE);
  const shown = await when((text) => document.querySelector("h1")?.innerText === text, heading);
  return { shown, whole: await when(isSettled) };
}

const median = (numbers) => numbers.toSorted((a, b) => a - b)[numbers.length >> 1];

/** Each kind gets a new console and an empty cache, so that its first load gains nothing from another's. */
async function measure(cluster, browser, [, heading, path, query]) {
  const page = await browser.newPage({ viewport: { width: 1360, height: 900 }, timezoneId: "UTC" });
  const site = await cluster.console();
  const first = await load(page, site.linkTo(path, query), heading);
  const later = [];
  while (later.length < loads) later.push(await load(page, page.url(), heading));
  await page.close();
  await site.stop();
  return {
    "first: shown": first.shown,
    "first: whole": first.whole,
    "later: shown": median(later.map(({ shown }) => shown)),
    "later: slowest shown": Math.max(...later.map(({ shown }) => shown)),
    "later: whole": median(later.map(({ whole }) => whole)),
  };
}

const [cluster, browser] = [await Cluster.layOut(), await chromium.launch(launchOptions)];
try {
  await cluster.start();
  await fill(cluster);
  const table = {};
  for (const kind of PAGES) table[kind[0]] = await measure(cluster, browser, kind);
  console.log(`Milliseconds, with ${groups} groups and ${topics * PARTITIONS_EACH} partitions:`);
  console.table(table);
} finally {
  await Promise.all([browser.close(), cluster.close()]);
}
