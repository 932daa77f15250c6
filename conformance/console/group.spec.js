import { minute } from "./support/shop.js";
import {
  button,
  cells,
  centre,
  command,
  drag,
  expect,
  field,
  follow,
  link,
  marker,
  pointAt,
  region,
  stoppedGroup,
  test,
  title,
} from "./support/test.js";

/** The commits of a stopped group. */
const STOPPED = [267, 267, 266];
const outcome = (page) => page.getByRole("main").getByRole("status").first();
const confirm = (page) => follow(button(page, "Confirm the move"));

async function review(page, to) {
  await field(page, "Move it to").fill(to);
  await follow(button(page, "Review the move"));
}

test("a group has its lag, its findings and the record that it is stuck on", async ({ page, visit, shop }) => {
  await visit("/group", { name: "billing" });
  const [lag, why] = [region(page, "Lag by partition"), region(page, "Why")];
  const printed = JSON.parse(await shop.shell(`${await command(lag)} --json`));
  expect(
    (await cells(lag)).map(([partition, , ...offsets]) => [partition, ...offsets.slice(0, 3).map(Number)]),
  ).toEqual(printed.map((row) => [`orders:${row.partition}`, row.lag, row.committed, row.end]));
  const [{ findings }] = await Promise.all([
    shop.json(["why", "billing"]),
    expect(why).toContainText("kelpie why billing"),
  ]);
  await expect(why.getByRole("heading", { level: 3 })).toHaveText(findings.map(({ summary }) => summary));
  await expect(why).toContainText('{"id":800,"cents":null');
  await link(why, /^Open.*orders:2/).click();
  await expect(title(page)).toHaveText("Record 266");
});

test("a dragged marker is reviewed, moves the group once, is logged, and is undone", async ({
  page,
  visit,
  shop,
  site,
}) => {
  const name = await stoppedGroup(shop);
  const logged = () => site.changes().filter((line) => line.includes(name));
  await visit("/group", { name });
  const handle = await centre(marker(page, name));
  await drag(page, handle, await pointAt(page, minute(60)));
  const shown = await command(page);
  const plan = JSON.parse(await shop.shell(shown.replace("--execute", "--json")));
  expect((await cells(page)).map((row) => row.slice(0, 3))).toEqual(
    plan.map(({ partition, from, to }) => [`returns:${partition}`, `${from}`, `${to}`]),
  );
  expect(await shop.commits(name)).toEqual(STOPPED);

  const [sent] = await Promise.all([page.waitForRequest((request) => request.method() === "POST"), confirm(page)]);
  await expect(outcome(page)).toContainText("Moved the group");
  expect(await shop.commits(name)).toEqual([200, 200, 200]);
  await expect.poll(logged).toEqual([expect.stringContaining(shown)]);

  await follow(link(page, /^Undo the move/));
  await confirm(page);
  await expect(outcome(page)).toContainText("Restored the group");
  expect(await shop.commits(name)).toEqual(STOPPED);

  // The group is back where the first plan began, so only the console's memory of it can stop a second move.
  await expect(await page.request.post(sent.url(), { headers: { origin: site.origin } })).toBeOK();
  expect(await shop.commits(name)).toEqual(STOPPED);
  await expect.poll(logged).toHaveLength(2);
});

test("keys move the marker, and Cancel changes nothing", async ({ page, visit, shop }) => {
  await visit("/group", { name: "billing" });
  await marker(page, "billing").focus();
  for (const key of ["PageUp", "ArrowLeft", "Enter"]) await page.keyboard.press(key);
  await expect(page.getByText("It reads 110 records again")).toBeVisible();
  await follow(link(page, "Cancel"));
  expect(await shop.commits("billing")).toEqual(STOPPED);
});

test("a skip moves one partition by one record, and the command can undo it", async ({ page, visit, shop }) => {
  const name = await stoppedGroup(shop);
  await visit("/group", { name });
  await follow(link(page, "Skip the next record of returns:2"));
  await confirm(page);
  expect(await shop.commits(name)).toEqual([267, 267, 267]);
  await page.goBack();
  await expect(page.getByRole("heading", { name: "This link is out of date" })).toBeVisible();
  await shop.kelpie(["rewind", name, "--undo", "--execute"]);
  expect(await shop.commits(name)).toEqual(STOPPED);
});

test("a plan is refused once the group has committed elsewhere", async ({ page, visit, shop }) => {
  const name = await stoppedGroup(shop);
  await visit("/group", { name });
  await review(page, "earliest");
  await shop.commit(name, "returns", minute(90));
  await confirm(page);
  await expect(outcome(page)).toContainText(/nothing was changed/i);
  expect(await shop.commits(name)).toEqual([300, 300, 300]);
});

test("a plan is refused once a member has joined, and no other is offered", async ({ page, visit, shop }) => {
  const name = await stoppedGroup(shop);
  await visit("/group", { name });
  await review(page, "earliest");
  const member = await shop.join(name, "returns");
  await confirm(page);
  await expect(outcome(page)).toContainText(/nothing was changed.*1 member/i);
  await expect(region(page, "Members")).toContainText(/reader.*returns:0/s);

  await review(page, "earliest");
  await expect(page.getByRole("alert")).toContainText("consumers have stopped");
  await expect(button(page, "Confirm the move")).toBeHidden();
  expect(await shop.commits(name)).toEqual(STOPPED);
  await member.stop();
});
