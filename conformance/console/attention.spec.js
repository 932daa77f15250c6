import { HOSTILE, minute, orders } from "./support/shop.js";
import { command, expect, follow, link, region, test, title, unique } from "./support/test.js";

const groups = (page) => region(page, "Groups").getByRole("listitem");
const names = (page) => groups(page).locator("[data-row]");
const row = (page, group) => groups(page).filter({ has: link(page, group) });

test("the worst group is first, with how far behind it is and why", async ({ page, visit, shop }) => {
  await visit("/");
  await expect(names(page).filter({ hasText: /^(audit|billing|shipping)$/ })).toHaveText([
    "shipping",
    "billing",
    "audit",
  ]);
  const printed = JSON.parse(await shop.shell((await command(region(page, "Groups"))).replace("--watch", "--json")));
  const lags = printed.filter(({ group }) => group === "shipping");
  await expect(row(page, "shipping")).toContainText(`${lags.reduce((sum, { lag }) => sum + lag, 0)} records`);
  const [, hours, minutes] = (await row(page, "shipping").innerText()).match(/(\d+)h(\d+)m\s+behind/);
  const seconds = Math.max(...lags.map((each) => each.lag_seconds));
  expect(Math.abs(hours * 3600 + minutes * 60 - seconds)).toBeLessThan(90);
  await expect(row(page, "shipping")).toContainText(/without joining|no members/);
  await expect(row(page, "audit")).toContainText("Caught up");
  await expect(region(page, "The cluster")).toContainText("every partition is healthy");
});

test("it updates itself, and keeps what is being typed", async ({ page, visit, shop }) => {
  const name = unique("live");
  await shop.createTopic(name, 3, orders.slice(0, 3));
  await shop.commit(name, name, "latest");
  await visit("/");
  await expect(row(page, name)).toContainText("Caught up");
  await page.keyboard.press("/");
  await page.keyboard.type(name);
  await shop.produce(name, orders.slice(3, 10));
  await expect(row(page, name)).toContainText("7 records");
  await page.keyboard.press("Enter");
  await expect(names(page)).toHaveText([name]);
});

test("a group is opened by keys alone, whatever its name", async ({ page, visit }) => {
  await visit("/", { q: HOSTILE });
  await expect(names(page)).toHaveCount(1);
  await page.keyboard.press("j");
  await page.keyboard.press("Enter");
  await expect(title(page)).toContainText("<script>alert(2)</script>");
  await expect(region(page, "Lag by partition")).toContainText("hostile:0");
});

test("an empty cluster says so, and then fills its pages", async ({ page, ownCluster: cluster }) => {
  await cluster.start();
  const site = await cluster.console();
  await page.goto(site.linkTo("/topics"));
  await expect(page.getByText("There are no topics yet")).toBeVisible();
  await link(page, "Groups").click();
  await expect(page.getByText("There are no consumer groups yet")).toBeVisible();

  await cluster.createTopic("orders", 3, orders);
  const worstFirst = Array.from({ length: 55 }, (_, index) => `group-${99 - index}`);
  for (const [index, group] of worstFirst.entries()) await cluster.commit(group, "orders", minute(index));
  await expect(page.getByText("1 to 50 of 55 groups")).toBeVisible();
  await expect(names(page)).toHaveText(worstFirst.slice(0, 50));
  await follow(link(page, "Next"));
  await page.reload();
  await expect(names(page)).toHaveText(worstFirst.slice(50));
  await link(page, "Previous").click();
  await expect(names(page)).toHaveText(worstFirst.slice(0, 50));
});

const OUTAGES = {
  killed: [(cluster) => cluster.broker.stop(), (cluster) => cluster.start()],
  frozen: [({ broker }) => broker.child.kill("SIGSTOP"), ({ broker }) => broker.child.kill("SIGCONT")],
};

for (const [name, [begin, end]] of Object.entries(OUTAGES)) {
  test(`a ${name} broker is unreachable, never zero, until it is back`, async ({ page, ownCluster: cluster }) => {
    await cluster.start();
    await cluster.createTopic("orders", 3, orders);
    await cluster.commit("billing", "orders", minute(80));
    await page.goto((await cluster.console()).link);
    await expect(row(page, "billing")).toContainText("400 records");
    // A reload would lose this, so it also shows that the page has recovered by itself.
    const shown = await page.locator("main").evaluateHandle((main) => {
      const texts = new Set();
      const everything = { subtree: true, childList: true, characterData: true };
      new MutationObserver(() => texts.add(main.innerText)).observe(main, everything);
      return texts;
    });

    await begin(cluster);
    await expect(page.getByText("400 records")).toBeHidden();
    await expect(title(page)).toHaveText("The cluster cannot be reached", { timeout: 60_000 });
    await end(cluster);
    await expect(row(page, "billing")).toContainText("400 records", { timeout: 60_000 });
    const texts = await shown.evaluate((all) => [...all]);
    expect(
      texts.filter((text) => /\b0 (records|groups)|\b0s\s+behind|caught up|no consumer groups/i.test(text)),
    ).toEqual([]);
  });
}

test("a page says when its console has gone", async ({ page, shop }) => {
  const site = await shop.console();
  await page.goto(site.link);
  await expect(row(page, "billing")).toBeVisible();
  await site.stop();
  await expect(page.getByRole("alert")).toContainText("out of date");
});
