import { once } from "node:events";
import { writeFileSync } from "node:fs";
import { request } from "node:http";
import { join } from "node:path";
import { isSettled } from "./support/browser.js";
import { isKafka } from "./support/processes.js";
import { SLOW } from "./support/shop.js";
import {
  button,
  expect,
  follow,
  found,
  link,
  marker,
  plot,
  region,
  search,
  stoppedGroup,
  test,
  title,
  unique,
} from "./support/test.js";

const under = (start, ends) => ends.map((end) => start + end);
const ROUTES = [
  ...["/", "/cluster", "/topics", "/moves/any", "/nowhere"],
  ...under("/group", ["?name=billing", "/findings?name=billing", "/plan?name=billing&to=earliest"]),
  ...under("/topics/orders", ["", "/chart", "/contrast", "/records", "/settings"]),
  ...under("/topics/orders", ["/export", "/export/count", "/redrive", "/redrive/count?to=empty"]),
  ...under("/topics/orders/0/0", ["", "/download", "/history", "/neighbours"]),
  ...under("/transfers/any", ["", "/file", "/stop"]),
];

/** Unlike a browser, it sends whichever headers it is given. */
async function status(site, method, path, headers = {}) {
  const [response] = await once(request(site.origin + path, { method, headers, agent: false }).end(), "response");
  response.destroy();
  return response.statusCode;
}

const bearer = (site) => ({ authorization: `Bearer ${site.token}` });

/** Reviews a move, and gives the path that would confirm it. */
async function planMove(page, site, name) {
  await page.goto(site.linkTo("/group/plan", { name, to: "earliest" }));
  return button(page, "Confirm the move").evaluate(({ form }) => form.getAttribute("action"));
}

test("no route answers without the token", async ({ page, visit, site }) => {
  await visit("/");
  const script = await page.locator("script").getAttribute("src");
  const wrong = "0".repeat(site.token.length);
  const attempts = [
    {},
    { authorization: `Bearer ${wrong}` },
    { cookie: `kelpie-token-${new URL(site.origin).port}=${wrong}` },
  ];
  for (const path of [...ROUTES, script, `/?token=${wrong}`, "/?token="]) {
    for (const method of ["GET", "HEAD", "POST"]) {
      for (const headers of attempts) {
        expect([401, 403], `${method} ${path}`).toContain(
          await status(site, method, path, { origin: site.origin, ...headers }),
        );
      }
    }
  }
});

test("a foreign Host is refused, even with the token", async ({ site }) => {
  expect(await status(site, "GET", "/topics/orders", bearer(site))).toBe(200);
  for (const host of ["other.example", "127.0.0.1.other.example", "localhost@other.example"]) {
    expect(await status(site, "GET", "/topics/orders", { ...bearer(site), host }), host).toBe(403);
  }
});

test("a change needs a POST from the console's own origin", async ({ page, shop, site }) => {
  const name = await stoppedGroup(shop);
  const [before, path] = [await shop.commits(name), await planMove(page, site, name)];
  expect(await status(site, "GET", path, { ...bearer(site), origin: site.origin })).toBe(405);
  expect(await status(site, "POST", path, bearer(site))).toBe(403);
  for (const origin of ["https://other.example", "null", "http://127.0.0.1:1", `${site.origin}.other.example`]) {
    expect(await status(site, "POST", path, { ...bearer(site), origin }), origin).toBe(403);
  }
  expect(await shop.commits(name)).toEqual(before);
  expect(await status(site, "POST", path, { ...bearer(site), origin: site.origin })).toBe(303);
  expect(await shop.commits(name)).toEqual([0, 0, 0]);
});

test("the token leaves the address bar, and no script or log has it", async ({ page, visit, site }) => {
  const response = await visit("/topics/orders", { text: "JP" });
  await expect(page).toHaveURL(`${site.origin}/topics/orders?text=JP`);
  await found(page);
  const visible = [await page.content(), await page.evaluate(() => document.cookie + document.referrer), site.log];
  expect(visible.join()).not.toContain(site.token);
  const policy = response.headers()["content-security-policy"];
  expect(policy).toMatch(/default-src '(none|self)'/);
  expect(policy).toContain("frame-ancestors 'none'");
  expect(policy).not.toMatch(/unsafe|\*|https?:/);
});

const READ_ONLY = {
  "--read-only": (shop) => shop.console(["--read-only"]),
  "a read-only context": async (shop) => {
    const context = unique("prod");
    await shop.kelpie(["context", "add", context, "-b", shop.address, "--read-only"]);
    return shop.console(["--context", context]);
  },
};

for (const [name, start] of Object.entries(READ_ONLY)) {
  test(`${name} offers no change and accepts none`, async ({ page, shop }) => {
    const site = await start(shop);
    const changes = /Redrive|Skip (?!to the content)|Undo|Review the move/;
    for (const [path, query] of [["/topics/orders"], ["/group", { name: "billing" }]]) {
      await page.goto(site.linkTo(path, query));
      await expect(page.getByText("Read-only", { exact: true })).toBeVisible();
      await expect.poll(() => page.evaluate(isSettled)).toBe(true);
      await expect(plot(page)).toBeVisible();
      await expect(link(page, changes).or(button(page, changes)).or(marker(page, "billing"))).toHaveCount(0);
    }
    for (const path of ROUTES.filter((route) => /plan|redrive/.test(route))) {
      expect(await status(site, "GET", path, bearer(site)), path).toBe(403);
    }
    expect(await status(site, "POST", "/moves/any", { ...bearer(site), origin: site.origin })).toBe(403);

    await page.goto(site.linkTo("/topics/hostile/export"));
    await button(page, "Export 3 records").click();
    await expect(link(page, "Download the file")).toBeVisible();
  });
}

test("a filter reads neither the environment nor a file", async ({ page, shop }) => {
  const [secret, file] = [unique("secret"), join(shop.directory, "private")];
  writeFileSync(`${file}.json`, JSON.stringify(secret));
  writeFileSync(`${file}.jq`, `def private: "${secret}";`);
  const site = await shop.console([], { PRIVATE: secret });
  // Each passes every record if it can read the secret, so only a refusal makes it fail.
  const there = `{search: "${shop.directory}"}`;
  const filters = [
    "env.PRIVATE",
    "$ENV.PRIVATE",
    `import "private" as $it ${there}; $it`,
    `include "private" ${there}; private`,
  ];
  for (const where of filters) {
    await page.goto(site.linkTo("/topics/orders", { where }));
    await expect(search(page), where).toHaveAttribute("data-state", "failed");
    expect(await page.content()).not.toContain(secret);
  }
});

const RUNAWAYS = {
  "an endless filter": ["last(repeat(1))", /more than \d+ seconds/],
  "a memory bomb": ['reduce range(40) as $_ ("x"; . + .)', /more than \d+ GiB of memory/],
};

for (const [name, [where, cause]] of Object.entries(RUNAWAYS)) {
  test(`${name} is stopped, while the console serves others`, async ({ page, context, visit, site }) => {
    await visit("/topics/hostile/export", { where });
    const other = await context.newPage();
    await other.goto(`${site.origin}/topics/hostile`);
    expect(await found(other)).toHaveLength(3);
    await expect(search(page).getByRole("alert")).toContainText(cause);
    await expect(button(page, /^Export/)).toBeHidden();
    await other.reload();
    expect(await found(other)).toHaveLength(3);
  });
}

test("closing a tab ends the processes of its search or its tail", async ({ context, shop }) => {
  const site = await shop.console();
  for (const [query, sign] of [
    [{ where: SLOW }, "% covered"],
    [{ tail: 1 }, "Live"],
  ]) {
    const tab = await context.newPage();
    await tab.goto(site.linkTo("/topics/orders", query));
    await expect(search(tab)).toContainText(sign);
    expect(site.workers()).not.toEqual([]);
    await tab.close();
    await expect.poll(() => site.workers(), { timeout: 5000 }).toEqual([]);
  }
});

test("off loopback it does not start without TLS", async ({ shop }) => {
  await expect(shop.open(["console", "--listen", "0.0.0.0:0"])).rejects.toThrow(/--tls-cert.*--behind-proxy/s);
});

test.describe("with a certificate that signs itself", () => {
  test.use({ ignoreHTTPSErrors: true });

  test("it serves HTTPS, and takes a change", async ({ page, context, shop }) => {
    const [certificate, key] = ["certificate.pem", "key.pem"].map((name) => join(shop.directory, name));
    await shop.shell(
      `openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=localhost -out ${certificate} -keyout ${key}`,
    );
    const [site, name] = [await shop.console(["--tls-cert", certificate, "--tls-key", key]), await stoppedGroup(shop)];
    expect(site.link).toMatch(/^https:/);
    await planMove(page, site, name);
    await follow(button(page, "Confirm the move"));
    expect(await shop.commits(name)).toEqual([0, 0, 0]);
    expect(await context.cookies()).toContainEqual(
      expect.objectContaining({ value: site.token, secure: true, httpOnly: true }),
    );
  });
});

test("behind a proxy, a user must be named, and is logged with each change", async ({ page, shop }) => {
  const site = await shop.console(["--behind-proxy", "--user-header", "X-Forwarded-User"]);
  expect(await status(site, "GET", "/", bearer(site))).toBe(403);
  await page.setExtraHTTPHeaders({ "X-Forwarded-User": "ada@example.com" });
  await planMove(page, site, await stoppedGroup(shop));
  await expect(page.getByRole("banner")).toContainText("ada@example.com");
  await follow(button(page, "Confirm the move"));
  await expect.poll(() => site.changes()).toEqual([expect.stringContaining("ada@example.com")]);
});

test.describe("Kelpie's own node", () => {
  test.skip(isKafka);

  test("serve --console prints the link first", async ({ page, ownCluster: cluster }) => {
    const site = await cluster.open(["serve", "--config", cluster.properties, "--console=127.0.0.1:0"]);
    await page.goto(site.link);
    await expect(page.getByText("There are no consumer groups yet")).toBeVisible();
  });

  test("demo prints the link first, and opens on its incident", async ({ page, ownCluster: cluster }) => {
    const site = await cluster.open(["demo", "--broker-port", "0", "--listen", "127.0.0.1:0"]);
    await page.goto(site.link);
    await expect(title(page)).toHaveText("What needs attention");
    await expect(region(page, "Groups").getByRole("listitem").first()).toContainText(/Stalled\s+billing/);
  });
});
