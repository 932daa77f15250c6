import { defineConfig } from "@playwright/test";
import { launchOptions } from "./support/browser.js";

export default defineConfig({
  // Each worker has a broker and a console of its own.
  workers: 2,
  fullyParallel: true,
  forbidOnly: true,
  reporter: "list",
  timeout: 120_000,
  expect: { timeout: 20_000 },
  use: {
    launchOptions,
    actionTimeout: 20_000,
    viewport: { width: 1360, height: 900 },
    timezoneId: "UTC",
    permissions: ["clipboard-read", "clipboard-write"],
  },
});
