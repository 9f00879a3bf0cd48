// What every test file shares: a browser, a static host, and pages that must stay free of errors.
import assert from "node:assert/strict";
import { after, before } from "node:test";
import { Playground, launchBrowser } from "./playground.js";
import { staticHost } from "./servers.js";

let browser, host;

before(async () => {
  [browser, host] = await Promise.all([launchBrowser(), staticHost()]);
});

after(async () => {
  await browser.close();
  host.close();
});

/** Opens a fragment on the static host, or a whole URL. The test fails on a console error or a request elsewhere. */
export async function open(test, address = "", options = {}) {
  const playground = await Playground.open(browser, address.startsWith("http") ? address : host.url + address, options);
  test.after(async () => {
    const problems = [...playground.problems];
    await playground.page.context().close();
    assert.deepEqual(problems, []);
  });
  return playground;
}
