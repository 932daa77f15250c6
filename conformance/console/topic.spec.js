import { INCIDENT, MINUTE, minute, orders, SLOW } from "./support/shop.js";
import {
  button,
  centre,
  command,
  drag,
  edges,
  expect,
  field,
  follow,
  found,
  link,
  marker,
  parameter,
  places,
  plot,
  pointAt,
  printedPlaces,
  region,
  search,
  test,
  unique,
} from "./support/test.js";

const range = (page) => ["from", "until"].map((name) => Date.parse(parameter(page, name)));

/** The page lists the newest of what its command prints. Gives that command. */
async function expectAsPrinted(page, shop) {
  const [listed, shown] = [await found(page), await command(region(page, "Records"))];
  expect(listed).not.toEqual([]);
  expect(listed).toEqual(printedPlaces(await shop.shell(`${shown} --json`)).slice(0, 50));
  return shown;
}

test("the histogram is that of timeline, with each group where it stands", async ({ page, visit, shop }) => {
  await visit("/topics/orders");
  const bars = (await edges(page)).filter(({ records }) => records > 0);
  const { buckets } = JSON.parse(await shop.shell(`${await command(region(page, "Records over time"))} --json`));
  const printed = buckets.filter(({ records }) => records > 0);
  expect(bars.map(({ ms, records }) => [ms, records])).toEqual(printed.map(({ from, records }) => [from, records]));
  for (const [group, time] of Object.entries({ shipping: minute(30), billing: INCIDENT[0] })) {
    const [drawn, due] = [await centre(marker(page, group)), await pointAt(page, time)];
    expect(Math.abs(drawn.x - due.x), group).toBeLessThan(3);
  }
  await expectAsPrinted(page, shop);
});

test("dragging over the incident finds what is different, and back and reload keep it", async ({
  page,
  visit,
  shop,
}) => {
  await visit("/topics/orders");
  await drag(page, await pointAt(page, INCIDENT[0] + MINUTE / 2), await pointAt(page, INCIDENT[1] - MINUTE / 2));
  expect(range(page)).toEqual(INCIDENT);
  await expectAsPrinted(page, shop);
  const [selected, from] = [await found(page), await field(page, "From").inputValue()];

  const first = region(page, "What is different here").getByRole("listitem").first();
  await expect(first).toContainText(/cents:? null\s+50% here\s+0% elsewhere/);
  await follow(link(first, /^cents:? null/));
  await expect(search(page)).toContainText("100 matches");

  await page.goBack();
  await expect.poll(() => places(search(page)).catch(() => [])).toEqual(selected);
  await page.reload();
  expect(await found(page)).toEqual(selected);
  await expect(field(page, "From")).toHaveValue(from);
});

test("keys select a range, which can be zoomed to and cleared", async ({ page, visit, shop }) => {
  await visit("/topics/orders");
  const all = await edges(page);
  await plot(page).focus();
  for (const key of ["Home", "PageDown", "Shift+ArrowRight", "Shift+ArrowRight"]) await page.keyboard.press(key);
  await expect(plot(page)).toHaveAttribute("aria-valuetext", /Records: 30\b/);
  await page.keyboard.press("Enter");
  await page.waitForURL(/until=/);
  expect(range(page)).toEqual([all[10].ms, all[13].ms]);
  await expectAsPrinted(page, shop);

  await follow(link(page, "Zoom to the range"));
  expect((await edges(page)).reduce((sum, { records }) => sum + records, 0)).toBe(30);
  await follow(link(page, "Clear the range"));
  await expect(field(page, "From")).toBeEmpty();
});

test("each filter counts and lists what search does", async ({ page, visit, shop }) => {
  const filters = [
    ["Text", "JP", 240],
    ["Where (jq)", '.value.cents > 1200 and .value.customer.country != "it\'s"', 99],
    ["Key", "customer-7", 10],
    ["Header", "source=phone", 172],
    ["Regular expression", "^customer-11\\d$", 100],
    ["Unread by group", "billing", 400],
  ];
  for (const [name, value, count] of filters) {
    await test.step(name, async () => {
      await visit("/topics/orders");
      await page.getByText("More filters").click();
      await field(page, name).fill(value);
      await follow(button(page, "Search"));
      const shown = await expectAsPrinted(page, shop);
      await expect(search(page).getByText(new RegExp(`^\\s*${count} matches`))).toBeVisible();
      expect(Number(await shop.shell(`${shown} --count`))).toBe(count);
    });
  }
});

test("a click on a field filters by it, and the matches are drawn over the histogram", async ({
  page,
  visit,
  shop,
}) => {
  await visit("/topics/orders", { until: INCIDENT[1] });
  await found(page);
  await follow(link(search(page), /^cents:? null/).first());
  await expect(field(page, "Where (jq)")).toHaveValue(/cents.*null/);
  await expectAsPrinted(page, shop);
  const drawn = page.locator("[data-edges] .matches rect");
  await expect(drawn).toHaveCount(20);
  for (const [bar, time] of [
    [drawn.first(), INCIDENT[0] + MINUTE / 2],
    [drawn.last(), INCIDENT[1] - MINUTE / 2],
  ]) {
    expect(Math.abs((await centre(bar)).x - (await pointAt(page, time)).x)).toBeLessThan(3);
  }

  await follow(link(page, /^Remove this filter/));
  await expect(field(page, "Where (jq)")).toBeEmpty();
});

test("Stop ends a search, and says that there may be more", async ({ page, visit }) => {
  await visit("/topics/orders", { where: SLOW });
  await expect(search(page)).toContainText("% covered");
  await button(page, "Stop").click();
  await expect(page.getByText("You stopped it before the end")).toBeVisible();
  await expect(link(page, "Start again")).toBeFocused();
});

test("a tail shows the matches as they arrive", async ({ page, visit, shop }) => {
  const topic = unique("tailed");
  await shop.createTopic(topic, 1, [{ value: "wanted, old" }]);
  await visit(`/topics/${topic}`, { text: "wanted" });
  await follow(link(page, "Tail live"));
  await expect(search(page)).toHaveAttribute("data-state", "following");
  await shop.produce(topic, [{ value: "other" }, { value: "wanted, new" }]);
  await expect(search(page).getByRole("listitem")).toHaveText([/wanted, new/, /wanted, old/]);
});

test("older pages lose and repeat none of the records that share one time", async ({ page, visit, shop }) => {
  const topic = unique("tied");
  const records = orders.slice(0, 130).map((order) => ({ ...order, timestamp: minute(5) }));
  await shop.createTopic(topic, 3, records);
  const all = printedPlaces(await shop.kelpie(["search", topic, "--json"]));
  for (const query of [{}, { text: "customer" }]) {
    await visit(`/topics/${topic}`, query);
    const listed = await found(page);
    while (listed.length <= all.length && (await link(page, "Older records").isVisible())) {
      await follow(link(page, "Older records"));
      listed.push(...(await found(page)));
    }
    expect(listed).toEqual(all);
  }
});

test.describe("in Kathmandu", () => {
  test.use({ timezoneId: "Asia/Kathmandu" });

  test("times are read and shown in that zone, and UTC is one click away", async ({ page, visit }) => {
    const clock = (time, minutesAhead) =>
      new Date(time + minutesAhead * MINUTE).toISOString().replace(/T|Z/g, " ").trim();
    const newest = search(page).locator("time").first();
    await visit("/topics/orders");
    await expect(newest).toHaveText(clock(orders.at(-1).timestamp, 345));
    await field(page, "Until").fill(clock(minute(10), 345).slice(0, 16));
    await follow(button(page, "Search"));
    await expect(newest).toHaveText(clock(orders[99].timestamp, 345));

    await follow(button(page, /UTC/));
    await expect(newest).toHaveText(clock(orders[99].timestamp, 0));
    await expect(field(page, "Until")).toHaveValue(new RegExp(`^${clock(minute(10), 0).slice(0, 16)}`));
    await page.keyboard.press("u");
    await expect(newest).toHaveText(clock(orders[99].timestamp, 345));
  });
});

test("a bad time or filter says what is wrong, and stays to be put right", async ({ page, visit }) => {
  await visit("/topics/orders");
  await field(page, "From").fill("teatime");
  await follow(button(page, "Search"));
  await expect(page.getByRole("alert")).toContainText("teatime");
  await expect(field(page, "From")).toHaveValue("teatime");

  await field(page, "From").clear();
  await field(page, "Where (jq)").fill(".value[");
  await follow(button(page, "Search"));
  await expect(page.getByRole("alert").first()).toContainText("closing bracket");
  await expect(search(page)).toHaveAttribute("data-state", "failed");
  await expect(field(page, "Where (jq)")).toHaveValue(".value[");
  await expect(page.getByText(/No record matches|0 matches/)).toBeHidden();
});

test("no match, an empty topic and a missing one are told apart", async ({ page, visit }) => {
  await visit("/topics/orders", { text: "nowhere" });
  await expect(page.getByText("No record matches")).toBeVisible();
  await visit("/topics/empty");
  await expect(page.getByText("The topic is empty")).toBeVisible();
  expect((await visit("/topics/missing")).status()).toBe(404);
});
