// Regenerates the README's picture of the page, as a newcomer sees it.
import path from "node:path";
import { Playground, launchBrowser } from "./support/playground.js";
import { root, staticHost } from "./support/servers.js";

const [browser, host] = await Promise.all([launchBrowser(), staticHost()]);
const ui = await Playground.open(browser, host.url, { deviceScaleFactor: 1.5 });
// The second compilation is the one that shows how long a keystroke takes.
await ui.choose("Target", "sm_90");
await ui.cursorTo("tl.dot");
await ui.litLines("listing");
await ui.page.screenshot({ path: path.join(root, "docs/playground.png") });
await browser.close();
host.close();
