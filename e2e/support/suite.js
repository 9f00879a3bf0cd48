// What every test file shares: a browser, a static host, and pages that must stay free of errors.
import assert from "node:assert/strict";
import { after, before } from "node:test";
import { Playground, launchBrowser } from "./playground.js";
import { staticHost } from "./servers.js";

const FAILED_REQUEST = /^Failed to load resource|blocked by CORS policy/;

let browser, host;

before(async () => {
  [browser, host] = await Promise.all([launchBrowser(), staticHost()]);
});

after(async () => {
  await browser.close();
  host.close();
});

/** Opens a fragment on the static host, or a whole URL. The test fails on a console error or a request elsewhere.
 * With `failingRequests`, the browser's own complaints of requests that failed are expected. */
export async function open(test, address = "", { failingRequests = false, ...options } = {}) {
  const playground = await Playground.open(browser, address.startsWith("http") ? address : host.url + address, options);
  test.after(async () => {
    const problems = playground.problems.filter((problem) => !(failingRequests && FAILED_REQUEST.test(problem)));
    await playground.page.context().close();
    assert.deepEqual(problems, []);
  });
  return playground;
}
