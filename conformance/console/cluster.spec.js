import { cells, command, expect, follow, link, region, test } from "./support/test.js";

const number = (text) => Number(text.replaceAll(",", ""));

test("the topics are those that topics prints, and can be sorted and found", async ({ page, visit, shop }) => {
  await visit("/topics");
  const listed = async () =>
    (await cells(page)).map(([topic, records, , partitions]) => [topic, number(records), number(partitions)]);
  const printed = JSON.parse(await shop.shell(`${await command(page)} --json`));
  const expected = printed.map(({ topic, records, partitions }) => [topic, records, partitions]);
  await expect.poll(listed).toEqual(expected);

  await follow(link(page, "Records"));
  expect((await listed()).map(([, records]) => records)).toEqual(
    expected.map(([, records]) => records).sort((a, b) => b - a),
  );
  await follow(link(page, "Show the internal ones too"));
  await page.getByRole("searchbox").fill("OFFSETS");
  await page.keyboard.press("Enter");
  await expect(page.locator("[data-row]")).toHaveText(["__consumer_offsets"]);
});

test("a topic's partitions and settings are those that describe prints", async ({ page, visit, shop }) => {
  await visit("/topics/orders");
  await follow(link(page, /settings/));
  const settings = region(page, "Settings");
  const [{ partitions, configs }] = JSON.parse(await shop.shell(`${await command(settings)} --json`));
  expect((await cells(page)).map(([name, records, , leader]) => [name, number(records), number(leader)])).toEqual(
    partitions.map(({ partition, records, leader }) => [`orders:${partition}`, records, leader]),
  );
  const read = (terms) => terms.map((term) => [term.innerText.split(/\s/)[0], term.nextElementSibling.innerText]);
  expect(Object.fromEntries(await settings.getByRole("term").evaluateAll(read))).toEqual(configs);
  await expect(settings.getByRole("term").filter({ hasText: "set here" })).toHaveText([/^retention\.bytes/]);
});

test("the brokers and the quorum are those that cluster prints", async ({ page, visit, shop }) => {
  await visit("/cluster");
  const printed = JSON.parse(await shop.shell(`${await command(region(page, "Brokers"))} --json`));
  await expect(page.getByText(printed.cluster_id)).toBeVisible();
  const brokers = printed.brokers.map(({ id, state, address, leads, holds }) =>
    [id, state, address, "–", leads, holds].map(String),
  );
  await expect.poll(() => cells(region(page, "Brokers"))).toEqual(brokers);
  await expect(region(page, "Quorum")).toContainText(`Node ${printed.quorum.leader} leads`);
  await expect(region(page, "Unhealthy partitions")).toContainText("all healthy");
});
