import { once } from "node:events";
import { createServer } from "node:http";
import { orders } from "./support/shop.js";
import {
  button,
  command,
  download,
  expect,
  follow,
  found,
  link,
  places,
  printedPlaces,
  region,
  search,
  test,
  title,
  unique,
} from "./support/test.js";

/** The incident's first order. */
const [PATH, ORDER] = ["/topics/orders/2/266", orders[800]];

test("a record has its tree, headers and bytes, as search prints them", async ({ page, visit, shop }) => {
  await visit("/topics/orders", { where: ".value.id == 800" });
  await follow(search(page).locator("[data-row]"));
  await expect(title(page)).toHaveText("Record 266");
  const value = region(page, "Value");
  await expect(value.getByRole("listitem")).toContainText([/id\s+800/, /cents\s+null/, /customer/, /country\s+"NZ"/]);
  await expect(region(page, "Key")).toContainText(ORDER.key);
  await expect(link(page, "Records with source=web")).toBeVisible();
  expect(String(await download(link(page, "Download as JSON")))).toBe(await shop.shell(await command(value)));

  await value.getByText("Raw bytes").click();
  await expect(value.getByRole("group", { name: "Bytes of the value" })).toContainText("7b 22 69 64");
  expect(String(await download(link(page, "Download the value's bytes")))).toBe(ORDER.value);

  await follow(link(value, "null"));
  await expect(search(page)).toContainText("100 matches");
});

test("its neighbours, and its key's history with what changed", async ({ page, visit, shop }) => {
  await visit(PATH);
  const [neighbours, history] = [
    region(page, "Its neighbours in the partition"),
    region(page, "Every record with this key"),
  ];
  await expect
    .poll(() => places(neighbours))
    .toEqual([269, 268, 267, 266, 265, 264, 263].map((offset) => `2:${offset}`));
  await expect(history.locator("[aria-current]")).toContainText(/cents\s+780\s+→\s+null/);
  await expect(history.getByRole("listitem").filter({ hasText: "country" })).toHaveCount(0);
  expect(await places(history)).toEqual(printedPlaces(await shop.shell(await command(history))));
  await link(neighbours, /2:267/).click();
  await expect(title(page)).toHaveText("Record 267");
});

test("a copied link opens the record, and has no token", async ({ page, visit, site }) => {
  await visit(PATH);
  await button(page, "Copy a link").click();
  await expect(button(page, "Copied")).toBeVisible();
  const copied = await page.evaluate(() => navigator.clipboard.readText());
  expect(copied).not.toContain(site.token);
  expect((await fetch(copied)).status).toBe(401);
  await page.goto(copied);
  await expect(title(page)).toHaveText("Record 266");
});

test("values of 10 MB are cut short on the page, and whole in the download", async ({ page, visit, shop }) => {
  const topic = unique("large");
  const values = [
    "x".repeat(10e6),
    JSON.stringify(Array.from({ length: 100_000 }, (_, id) => ({ id, note: "y".repeat(80) }))),
  ];
  await shop.createTopic(topic, 1, [], ["--config", "max.message.bytes=20000000"]);
  await shop.produce(
    topic,
    values.map((value) => ({ key: "large", value })),
  );
  const expectSmall = async () => expect((await page.content()).length).toBeLessThan(1e6);
  await visit(`/topics/${topic}`);
  expect(await found(page)).toEqual(["0:1", "0:0"]);
  await expectSmall();
  for (const [offset, value] of values.entries()) {
    await visit(`/topics/${topic}/0/${offset}`);
    await expect(region(page, "Every record with this key").getByRole("listitem")).toHaveCount(2);
    await expectSmall();
    await region(page, "Value").getByText("Raw bytes").click();
    expect((await download(link(page, "Download the value's bytes"))).equals(Buffer.from(value))).toBe(true);
  }
});

test("an Avro record is decoded, and has its schema from the registry", async ({ page, shop }) => {
  const fields = [
    { name: "payer", type: "string" },
    { name: "cents", type: "long" },
  ];
  const schema = JSON.stringify({ type: "record", name: "Payment", fields });
  const registry = createServer((request, response) => {
    if (request.url.startsWith("/schemas/ids/7")) response.end(JSON.stringify({ schema }));
    else response.writeHead(404).end();
  });
  await once(registry.listen(0, "127.0.0.1").unref(), "listening");
  const topic = unique("payments");
  // A zero and the schema's id, and then the fields. Avro writes a length or a number as twice itself.
  const bytes = Buffer.from([0, 0, 0, 0, 7, 2 * 3, ...Buffer.from("Ada"), 2 * 42]);
  await shop.createTopic(topic, 1, [{ value: { base64: bytes.toString("base64") } }]);
  const site = await shop.console(["-X", `schema.registry.url=http://127.0.0.1:${registry.address().port}`]);

  await page.goto(site.linkTo(`/topics/${topic}`, { where: ".value.cents == 42" }));
  await follow(search(page).locator("[data-row]"));
  await expect(region(page, "Value").getByRole("listitem")).toHaveText([/payer\s+"Ada"/, /cents\s+42/]);
  await page.getByText("Schema 7").click();
  expect(JSON.parse(await page.getByRole("group", { name: "Schema of the value" }).innerText())).toEqual(
    JSON.parse(schema),
  );
});
