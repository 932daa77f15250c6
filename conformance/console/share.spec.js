import { joinShareGroup } from "./support/share.js";
import { button, cells, expect, field, follow, link, marker, region, test } from "./support/test.js";

const MARKUP = "<b>x&y</b>";

test("a share group is listed, shows its members as text, has a marker, and is moved and restored", async ({
  page,
  ownCluster: cluster,
}) => {
  await cluster.start();
  const records = Array.from({ length: 10 }, (_, index) => ({
    timestamp: Date.now() - (10 - index) * 60_000,
    value: "job",
  }));
  await cluster.createTopic("jobs", 1, records);
  await (await joinShareGroup(cluster, "workers", "jobs", "first")).leave();
  await cluster.kelpie(["rewind", "workers", "--to-offset", "4", "--execute"]);
  const site = await cluster.console();
  const outcome = page.getByRole("main").getByRole("status").first();

  await page.goto(site.linkTo("/topics/jobs"));
  await expect(marker(page, "workers")).toBeVisible();
  for (const each of [await cluster.console(["--read-only"]), site]) {
    await page.goto(each.linkTo("/"));
    await expect(page.getByRole("listitem").filter({ hasText: "workers" })).toContainText("6 records");
  }

  const odd = await joinShareGroup(cluster, "workers", "jobs", MARKUP);
  const plain = await joinShareGroup(cluster, "workers", "jobs", "plain");
  await odd.beat();
  await follow(link(page, "workers"));
  const [lag, members] = [region(page, "Lag by partition"), region(page, "Members")];
  await expect(lag.getByRole("columnheader", { name: "Start offset" })).toBeVisible();
  const [[, , unfinished, start, end, readers]] = await cells(lag);
  expect([unfinished, start, end]).toEqual(["6", "4", "10"]);
  expect(readers.split(", ").sort()).toEqual([MARKUP, "plain"]);
  expect((await cells(members)).map(([client]) => client).sort()).toEqual([MARKUP, "plain"]);
  await expect(region(page, "Why")).toContainText(`client ${MARKUP} on`);
  await expect(page.getByRole("main").locator("b")).toHaveCount(0);

  await odd.leave();
  await plain.leave();
  await field(page, "Move it to").fill("earliest");
  await follow(button(page, "Review the move"));
  expect(await cells(page)).toEqual([["jobs:0", "4", "0", "reads 4 records again"]]);
  await follow(button(page, "Confirm the move"));
  await expect(outcome).toContainText("Moved the group");
  expect(await cluster.commits("workers")).toEqual([0]);
  await follow(link(page, /^Undo the move/));
  await follow(button(page, "Confirm the move"));
  await expect(outcome).toContainText("Restored the group");
  expect(await cluster.commits("workers")).toEqual([4]);
});
