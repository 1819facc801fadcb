// Drives headless Chromium. Each line of input is an action and its arguments, in JSON, and is
// answered by a line with its `result` or its `error`.
import { createInterface } from "node:readline";
import { chromium } from "playwright-core";

const onlyLoopback = "MAP * ~NOTFOUND, EXCLUDE *.localhost, EXCLUDE localhost, EXCLUDE 127.0.0.1";
const args = ["--no-proxy-server", `--host-resolver-rules=${onlyLoopback}`];
const browser = await chromium.launch({ executablePath: process.argv[2], args });
let page, seen;

const actions = {
  /** Starts again as a new visitor, with Playwright's options for a page. */
  async reset(options) {
    await page?.close();
    page = await browser.newPage(options);
    page.setDefaultTimeout(Number(process.env.BROWSER_TIMEOUT_MS ?? 120_000));
    const own = (seen = { origins: new Set(), errors: [] });
    page.on("request", (it) => own.origins.add(new URL(it.url()).origin));
    page.on("pageerror", (it) => own.errors.push(it.stack));
    page.on("console", (it) => /Content Security Policy|Trusted/.test(it.text()) && own.errors.push(it.text()));
  },
  /** Where the page has sent requests, and what its scripts threw or were refused. */
  seen: () => ({ origins: [...seen.origins], errors: seen.errors }),
  open: async (url) => (await page.goto(url))?.status(),
  reload: async () => void (await page.reload()),
  click: (selector) => page.click(selector),
  fill: (selector, text) => page.fill(selector, text),
  select: (selector, label) => page.selectOption(selector, { label }),
  press: (key) => page.keyboard.press(key),
  type: (text) => page.keyboard.type(text),
  text: (selector) => page.textContent(selector),
  texts: (selector) => page.locator(selector).allInnerTexts(),
  wait: async (selector, state) => void (await page.waitForSelector(selector, { state })),
  evaluate: (expression) => page.evaluate(expression),
  screenshot: async (path, fullPage) => void (await page.screenshot({ path, fullPage })),
  async addAuthenticator() {
    const devtools = await page.context().newCDPSession(page);
    await devtools.send("WebAuthn.enable");
    const options = { protocol: "ctap2", transport: "usb", automaticPresenceSimulation: true };
    await devtools.send("WebAuthn.addVirtualAuthenticator", { options });
  },
};

try {
  await actions.reset();
  for await (const line of createInterface({ input: process.stdin })) {
    const [action, ...given] = JSON.parse(line);
    try {
      console.log(JSON.stringify({ result: (await actions[action](...given)) ?? null }));
    } catch (error) {
      console.log(JSON.stringify({ error: [error.message, ...seen.errors].join("\n") }));
    }
  }
} finally {
  await browser.close();
}
