// Every screen, at two widths and in both themes. With SCREENSHOTS=DIR, a picture of each is saved there.

import { join } from "node:path";
import AxeBuilder from "@axe-core/playwright";
import { isSettled } from "./support/browser.js";
import { HOSTILE, INCIDENT } from "./support/shop.js";
import { button, expect, link, test } from "./support/test.js";

const SIZES = { desktop: { width: 1360, height: 900 }, phone: { width: 390, height: 844 } };
const incident = { from: INCIDENT[0], until: INCIDENT[1] };

const unfold = (page) =>
  page.locator("details").evaluateAll((all) => all.map((each) => each.toggleAttribute("open", true)));

async function finishExport(page) {
  await button(page, /^Export \d+ records/).click();
  await expect(link(page, "Download the file")).toBeVisible();
}

const SCREENS = {
  attention: { path: "/" },
  shortcuts: { path: "/cluster", prepare: (page) => page.keyboard.press("?") },
  topics: { path: "/topics" },
  topic: { path: "/topics/orders", query: { ...incident, where: ".value.cents == null and .value.id < 820" } },
  "topic-empty": { path: "/topics/empty", prepare: unfold },
  "topic-bad-time": { path: "/topics/orders", query: { from: HOSTILE }, status: 400 },
  settings: { path: "/topics/orders/settings" },
  record: { path: "/topics/orders/2/266", prepare: unfold },
  group: { path: "/group", query: { name: "billing" } },
  plan: { path: "/group/plan", query: { name: "billing", to: "latest" } },
  export: { path: "/topics/orders/export", query: incident },
  exported: { path: "/topics/orders/export", query: incident, prepare: finishExport },
  redrive: { path: "/topics/orders/redrive", query: { ...incident, to: "empty" } },
  cluster: { path: "/cluster" },
  missing: { path: "/nowhere", status: 404 },
  "hostile-topic": { path: "/topics/hostile", query: { text: HOSTILE, where: ".offset != 1" } },
  "hostile-record": { path: "/topics/hostile/0/0", prepare: unfold },
  "hostile-group": { path: "/group", query: { name: HOSTILE } },
  "hostile-plan": { path: "/group/plan", query: { name: HOSTILE, to: "earliest" } },
};

async function violations(page) {
  // The legacy mode spares a second tab for each run. It differs only in frames, and the console has none.
  const { violations } = await new AxeBuilder({ page })
    .options({ resultTypes: ["violations"] })
    .setLegacyMode()
    .analyze();
  return violations.map(
    ({ id, nodes }) => `${id}: ${nodes[0].html} ${nodes[0].failureSummary} (${nodes.length} in all)`,
  );
}

for (const [name, { path, query, prepare, status = 200 }] of Object.entries(SCREENS)) {
  test(name, async ({ page, visit }) => {
    const failures = new Set();
    page.on("response", (response) => response.status() >= 400 && failures.add(response.status()));
    await visit(path, query);
    await expect.poll(() => page.evaluate(isSettled)).toBe(true);
    await prepare?.(page);

    const text = await page.getByRole("main").innerText();
    expect(text, "a character that turns text around").not.toContain("\u202e");
    if (name.startsWith("hostile")) expect(text).toContain(HOSTILE.replace("\u202e", "\\u{202e}"));
    await expect(page.locator("body script, [onerror]")).toHaveCount(0);

    for (const [size, viewport] of Object.entries(SIZES)) {
      await page.setViewportSize(viewport);
      const overflow = await page.locator("html").evaluate((html) => html.scrollWidth - html.clientWidth);
      expect.soft(overflow, `overflow on a ${size}`).toBe(0);
      for (const colorScheme of ["light", "dark"]) {
        await page.emulateMedia({ colorScheme, reducedMotion: "reduce" });
        expect.soft(await violations(page), `${size}, ${colorScheme}`).toEqual([]);
        if (!process.env.SCREENSHOTS) continue;
        const file = join(process.env.SCREENSHOTS, `${name}-${size}-${colorScheme}.png`);
        await page.screenshot({ path: file, fullPage: true, caret: "initial" });
      }
    }
    expect([...failures]).toEqual(status === 200 ? [] : [status]);
  });
}
