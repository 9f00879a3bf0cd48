// Drives the page as a user does.
import { readFileSync } from "node:fs";
import path from "node:path";
import { chromium } from "playwright-core";
import { root } from "./servers.js";

export const read = (file) => readFileSync(path.resolve(root, file), "utf8");

export const launchBrowser = () => chromium.launch({ executablePath: process.env.TILESCOPE_CHROMIUM || undefined });

export class Playground {
  /** Console errors, uncaught exceptions, and requests to origins other than those allowed. */
  problems = [];

  constructor(page, origins) {
    this.page = page;
    this.origins = origins;
    page.on("console", (message) => message.type() === "error" && this.problems.push(message.text()));
    page.on("pageerror", (error) => this.problems.push(error.stack ?? String(error)));
    page.on("request", (request) => {
      const url = new URL(request.url());
      if (url.protocol !== "data:" && !origins.includes(url.origin)) this.problems.push(`request to ${url}`);
    });
  }

  /** Opens `url` in a browser profile of its own. `prepare` gets the page before it loads. */
  static async open(browser, url, { allow = [], prepare, ...options } = {}) {
    const permissions = ["clipboard-read", "clipboard-write"];
    const context = await browser.newContext({ viewport: { width: 1440, height: 900 }, permissions, ...options });
    const playground = new Playground(await context.newPage(), [new URL(url).origin, ...allow]);
    await prepare?.(playground.page);
    await playground.page.goto(url);
    await playground.settled();
    return playground;
  }

  /** The same address in a second tab, which shares this one's storage and its list of problems. */
  async anotherTab() {
    const tab = new Playground(await this.page.context().newPage(), this.origins);
    tab.problems = this.problems;
    await tab.page.goto(this.page.url());
    await tab.settled();
    return tab;
  }

  /** Waits until the panes show the text that is in the editor. */
  async settled() {
    await this.page.evaluate(() => new Promise(requestAnimationFrame));
    await this.page.locator(".app:not([data-busy])").waitFor();
  }

  async goTo(fragment) {
    await this.page.evaluate((hash) => void (location.hash = hash), fragment);
    await this.settled();
  }

  async reload() {
    await this.page.reload();
    await this.settled();
  }

  /** Calls `action(editor, argument)` in the page, on the Monaco editor inside the element with this id. */
  async inEditor(id, action, argument) {
    const editor = await this.page.evaluateHandle(
      (id) => monaco.editor.getEditors().findLast((each) => document.getElementById(id).contains(each.getContainerDomNode())),
      id,
    );
    return editor.evaluate(action, argument);
  }

  source = () => this.inEditor("source", (editor) => editor.getValue());
  listing = () => this.inEditor("listing", (editor) => editor.getValue());
  cursorLine = () => this.inEditor("source", (editor) => editor.getPosition().lineNumber);
  clipboard = () => this.page.evaluate(() => navigator.clipboard.readText());
  button = (name) => this.page.getByRole("button", { name, exact: true });
  select = (name) => this.page.getByRole("combobox", { name, exact: true });
  analysis = () => this.page.getByRole("region", { name: "Analysis" });
  code = () => this.page.getByRole("region", { name: "Code" });

  /** Waits for the text, within `scope` if one is given. */
  sees = (text, scope = this.page) => scope.getByText(text).filter({ visible: true }).first().waitFor();

  markers = () =>
    this.page.evaluate(() =>
      monaco.editor.getModelMarkers({}).map(({ startLineNumber, startColumn, severity, code }) => {
        return { line: startLineNumber, column: startColumn, severity: monaco.MarkerSeverity[severity], code };
      }),
    );

  /** The texts of the lines that are lit up in an editor, once there are some. */
  async litLines(id) {
    await this.page.locator(`#${id} .linked-line`).first().waitFor();
    return this.inEditor(id, (editor) => {
      const lit = editor.getModel().getAllDecorations().filter(({ options }) => options.className === "linked-line");
      return lit.map(({ range }) => editor.getModel().getLineContent(range.startLineNumber));
    });
  }

  /** Puts the cursor inside the first `text` of an editor, by an arrow key, and gives its line. */
  async cursorTo(text, id = "source") {
    const line = await this.inEditor(id, (editor, text) => {
      const start = editor.getModel().getPositionAt(editor.getValue().indexOf(text));
      editor.setPosition(start);
      editor.revealPositionInCenter(start, monaco.editor.ScrollType.Immediate);
      editor.focus();
      return editor.getValue().includes(text) && start.lineNumber;
    }, text);
    if (!line) throw new Error(`no “${text}” in the ${id}`);
    await this.page.keyboard.press("ArrowRight");
    return line;
  }

  /** The hover at `text`. */
  async hover(text, id = "source") {
    await this.page.keyboard.press("Escape");
    await this.cursorTo(text, id);
    await this.inEditor(id, (editor) => editor.trigger("test", "editor.action.showHover"));
    const hover = this.page.locator(".monaco-hover:visible", { has: this.page.locator(".monaco-tokenized-source") });
    return hover.innerText();
  }

  /** Types at the cursor. */
  async type(text) {
    await this.page.keyboard.insertText(text);
    await this.settled();
  }

  /** Types over the first `old` in the source, and gives its line. */
  async replace(old, text) {
    const line = await this.cursorTo(old);
    await this.inEditor("source", (editor, old) => editor.setSelection(editor.getModel().findMatches(old, false, false, true)[0].range), old);
    await this.type(text);
    return line;
  }

  /** Pastes over the whole source. */
  async paste(text) {
    await this.page.evaluate((text) => navigator.clipboard.writeText(text), text);
    await this.inEditor("source", (editor) => editor.focus());
    await this.page.keyboard.press("ControlOrMeta+A");
    await this.page.keyboard.press("ControlOrMeta+V");
    await this.settled();
  }

  async choose(name, value) {
    await this.select(name).selectOption(value);
    await this.settled();
  }

  async click(name) {
    await this.button(name).click();
    await this.settled();
  }

  async show(pane) {
    await this.page.getByRole("tab", { name: pane }).click();
    await this.settled();
  }

  async share() {
    await this.click("Share");
    await this.sees("Copied a link");
    return this.clipboard();
  }

  /** Runs on the chosen device, and gives the text of the result. */
  async run() {
    await this.click("Run");
    return this.page.locator("#outcome").innerText({ timeout: 120_000 });
  }
}
