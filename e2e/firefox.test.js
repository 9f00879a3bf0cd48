// The main job in a stock Firefox. Playwright drives only its own build, so this speaks WebDriver BiDi through Puppeteer.
import assert from "node:assert/strict";
import { test } from "node:test";
import puppeteer from "puppeteer-core";
import { read } from "./support/playground.js";
import { staticHost } from "./support/servers.js";

const PATIENCE_MS = 120_000;

const FIREFOX = {
  browser: "firefox",
  executablePath: process.env.TILESCOPE_FIREFOX,
  timeout: PATIENCE_MS,
  defaultViewport: { width: 1440, height: 900 },
  // Lets the test read and write the clipboard, as Chromium's permissions do.
  extraPrefsFirefox: { "dom.events.testing.asyncClipboard": true },
};

/** Opens `url` with a storage of its own, and adds the page's errors to `problems`. */
async function open(browser, url, problems) {
  const page = await (await browser.createBrowserContext()).newPage();
  page.setDefaultTimeout(PATIENCE_MS);
  page.on("console", (message) => message.type() === "error" && problems.push(message.text()));
  page.on("pageerror", (error) => problems.push(String(error)));
  await page.goto(url);
  await page.waitForSelector(".app:not([data-busy])");
  return page;
}

/** The text of the editor inside the element with this id, once it has `wanted` in it. */
async function editorText(page, id, wanted) {
  const find = (id, wanted) => {
    const editor = monaco.editor.getEditors().find((each) => document.getElementById(id).contains(each.getContainerDomNode()));
    return editor?.getValue().includes(wanted) && editor.getValue();
  };
  return (await page.waitForFunction(find, {}, id, wanted)).jsonValue();
}

async function pressWithControl(page, key) {
  await page.keyboard.down("Control");
  await page.keyboard.press(key);
  await page.keyboard.up("Control");
}

const click = (page, selector) => page.locator(`::-p-xpath(${selector})`).click();

test("in Firefox, a pasted kernel compiles, runs and is shared", async (t) => {
  const host = await staticHost();
  t.after(host.close);
  const browser = await puppeteer.launch(FIREFOX);
  t.after(() => browser.close());
  const problems = [];
  const page = await open(browser, host.url, problems);

  const kernel = read("examples/vector-add.py");
  await page.evaluate((text) => navigator.clipboard.writeText(text), kernel);
  await page.click("#source .view-line");
  await pressWithControl(page, "a");
  await pressWithControl(page, "v");
  assert.equal(await editorText(page, "source", "vector_add"), kernel);
  await editorText(page, "listing", ".entry vector_add");

  await page.select("select[aria-label=Target]", "gfx942");
  const assembly = await editorText(page, "listing", "gfx942");

  await page.click("#tab-run");
  await page.select("select[aria-label=Device]", "page emulator");
  await click(page, "//header//button[normalize-space()='Run']");
  await page.waitForSelector("#outcome");
  assert.match(await page.$eval("#outcome", (outcome) => outcome.innerText), /devices agree/);

  await click(page, "//button[normalize-space()='Share']");
  await page.waitForSelector("::-p-text(Copied a link)");
  const shared = await open(browser, await page.evaluate(() => navigator.clipboard.readText()), problems);
  assert.equal(await editorText(shared, "source", "vector_add"), kernel);
  assert.equal(await editorText(shared, "listing", "vector_add"), assembly);
  assert.deepEqual(problems, []);
});
