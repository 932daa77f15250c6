import { jsonLines } from "./support/processes.js";
import { orders } from "./support/shop.js";
import {
  button,
  command,
  download,
  expect,
  field,
  follow,
  link,
  region,
  search,
  test,
  unique,
} from "./support/test.js";

const BROKEN = { where: ".value.cents == null" };
/** It matches, and is written after the count. */
const LATE = orders[800];

async function copyOfOrders(shop) {
  const topic = unique("source");
  await shop.createTopic(topic, 3, orders);
  return topic;
}

/** Partitions are read side by side, so two runs can interleave them differently. */
const lines = (text) => String(text).split("\n").sort();

for (const format of ["json", "csv", "dump"]) {
  test(`an export as ${format} is what its command printed at the count`, async ({ page, visit, shop }) => {
    const topic = await copyOfOrders(shop);
    await visit(`/topics/${topic}`, BROKEN);
    await follow(link(page, "Export"));
    await page.getByRole("combobox", { name: "Format" }).selectOption(format);
    await follow(button(page, "Count and review"));
    await expect(button(page, "Export 100 records")).toBeVisible();
    const printed = await shop.shell(await command(region(page, "Review")));

    await shop.produce(topic, [LATE]);
    await button(page, "Export 100 records").click();
    await expect(page.getByText("Exported 100 records.")).toBeVisible();
    expect(lines(await download(link(page, "Download the file")))).toEqual(lines(printed));
  });
}

test("a redrive writes the records that were counted, once", async ({ page, visit, shop, site }) => {
  const [topic, destination] = [await copyOfOrders(shop), unique("retry")];
  const contents = async (...words) => {
    const records = jsonLines(await shop.kelpie(["replay", ...words, "--json"]));
    return records.map(({ timestamp, key, value, headers }) => JSON.stringify([timestamp, key, value, headers])).sort();
  };
  const chosen = await contents(topic, "--where", BROKEN.where);
  await visit(`/topics/${topic}`, BROKEN);
  await follow(link(page, "Redrive"));
  await field(page, "To topic").fill(destination);
  await follow(button(page, "Count and review"));
  await expect(page.getByRole("alert")).toContainText(destination);

  await shop.createTopic(destination, 3);
  await follow(button(page, "Count and review"));
  await expect(search(page)).toContainText("100 matches");
  const confirm = button(page, `Write 100 records to ${destination}`);
  await expect(confirm).toBeVisible();
  expect(await contents(destination)).toEqual([]);

  await shop.produce(topic, [LATE]);
  await follow(confirm);
  await expect(page.getByText(`Wrote 100 records to ${destination}.`)).toBeVisible();
  await expect(page.getByRole("progressbar", { name: "100 of 100 records" })).toHaveAttribute("value", "100");
  const again = await page.request.post(page.url(), { headers: { origin: site.origin } });
  expect(await again.text()).toContain("Wrote 100 records");
  expect(await contents(destination)).toEqual(chosen);
  await expect.poll(() => site.changes().filter((line) => line.includes(destination))).toHaveLength(1);
});

test("a redrive of what a group has not read ignores where the group goes meanwhile", async ({ page, visit, shop }) => {
  const [topic, destination, group] = [await copyOfOrders(shop), unique("retry"), unique("group")];
  await shop.createTopic(destination, 3);
  await shop.kelpie(["rewind", group, "--topic", topic, "--to-offset", "295", "--execute"]);
  const unread = Number(await shop.kelpie(["search", topic, "--from-group", group, "--count"]));
  await visit(`/topics/${topic}/redrive`, { "from-group": group, to: destination });
  const confirm = button(page, `Write ${unread} records to ${destination}`);
  await expect(confirm).toBeVisible();

  await shop.kelpie(["rewind", group, "--to", "earliest", "--execute"]);
  await follow(confirm);
  await expect(page.getByText(`Wrote ${unread} records to ${destination}.`)).toBeVisible();
  await page.goBack();
  await expect(page.getByText("Confirming writes its records again.")).toBeVisible();
});

test("an empty selection cannot be confirmed", async ({ page, visit }) => {
  await visit("/topics/orders/export", { text: "nowhere" });
  await expect(page.getByText("No record matches")).toBeVisible();
  await expect(button(page, /^Export/)).toBeHidden();
});
