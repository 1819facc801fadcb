// Takes headless Chromium through a list of steps, and prints what each gave.
import { json } from "node:stream/consumers";
import { chromium } from "playwright-core";

const { executablePath, steps } = await json(process.stdin);
const onlyLoopback = "MAP * ~NOTFOUND, EXCLUDE *.localhost, EXCLUDE localhost, EXCLUDE 127.0.0.1";
const args = ["--no-proxy-server", `--host-resolver-rules=${onlyLoopback}`];
const browser = await chromium.launch({ executablePath, args });
const page = await browser.newPage();
page.setDefaultTimeout(120_000);

const actions = {
  open: async (url) => (await page.goto(url)).status(),
  click: (selector) => page.click(selector),
  text: (selector) => page.textContent(selector),
  evaluate: (expression) => page.evaluate(expression),
  screenshot: async (path) => void (await page.screenshot({ path })),
  async addAuthenticator() {
    const devtools = await page.context().newCDPSession(page);
    await devtools.send("WebAuthn.enable");
    const options = { protocol: "ctap2", transport: "usb", automaticPresenceSimulation: true };
    await devtools.send("WebAuthn.addVirtualAuthenticator", { options });
  },
};

try {
  const results = [];
  for (const [action, argument] of steps) results.push(await actions[action](argument));
  console.log(JSON.stringify(results));
} finally {
  await browser.close();
}
