// Measures what a first visit downloads, and fails if that is over the budget.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import path from "node:path";
import { gzipSync } from "node:zlib";
import { Playground, launchBrowser } from "./support/playground.js";
import { dist, staticHost } from "./support/servers.js";

const MOST_MEGABYTES = 3.5;

const [browser, host] = await Promise.all([launchBrowser(), staticHost()]);
const requested = [];
const prepare = (page) => page.context().on("request", (request) => requested.push(request.url()));
const ui = await Playground.open(browser, host.url, { prepare });
// Long enough for anything that the first result sets off.
await ui.page.waitForTimeout(3000);
await browser.close();
host.close();

const urls = requested.filter((url) => url.startsWith(host.url));
const names = new Set(urls.map((url) => path.basename(url.replace(/\/$/, "/index.html"))));
const sizes = [...names].map((name) => [name, gzipSync(readFileSync(path.join(dist, name))).length]);
console.table(Object.fromEntries(sizes.map(([name, size]) => [name, { "gzip, kB": Math.round(size / 1e3) }])));
const megabytes = sizes.reduce((sum, [, size]) => sum + size, 0) / 1e6;
console.log(`first load: ${megabytes.toFixed(2)} MB with gzip`);
assert.ok(megabytes <= MOST_MEGABYTES, `the first load is over ${MOST_MEGABYTES} MB`);
