import { execFileSync } from "node:child_process";

/** Playwright itself turns off the browser's updates, sync and other background traffic. */
export const launchOptions = {
  executablePath:
    process.env.CHROMIUM ?? execFileSync("sh", ["-c", "command -v chromium"], { encoding: "utf8" }).trim(),
  args: ["--disable-gpu", "--disable-quic"],
};

/** Is evaluated in a page: whether it and all of its parts have loaded, and its search has ended or is following. */
export const isSettled = () => document.querySelector(".waiting, .loading, [data-state=searching]") === null;
