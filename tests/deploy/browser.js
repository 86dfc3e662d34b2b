// node browser.js CHROMIUM URL SCREENSHOT: uses the example page as a visitor would, and prints what it showed.
import { chromium } from "playwright-core";

const [executablePath, url, screenshot] = process.argv.slice(2);
const args = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"];
const browser = await chromium.launch({ executablePath, args });
try {
  const page = await browser.newPage({ viewport: { width: 800, height: 620 } });
  page.setDefaultTimeout(90_000);
  const problems = [];
  page.on("pageerror", (error) => problems.push(error.message));
  page.on("request", (request) => request.url().startsWith(url) || problems.push(request.url()));
  const settled = async () => {
    await page.locator("#status", { hasNotText: "…" }).waitFor();
    return {
      status: await page.textContent("#status"),
      steps: await page.locator("#steps b").allTextContents(),
      last: (await page.locator("#steps code").allTextContents()).at(-1),
      question: await page.textContent("#question"),
    };
  };

  await page.goto(url);
  const loaded = await settled();
  if (loaded.status !== "Ready") throw new Error(loaded.status);
  await page.evaluate(() => {
    window.growth = [];
    const steps = document.querySelector("#steps");
    new MutationObserver(() => window.growth.push(steps.children.length)).observe(steps, { childList: true });
  });
  await page.fill("#city", "<i>Évora</i>");
  await page.click("text=Plan the trip");
  const paused = await settled();
  await page.screenshot({ path: screenshot });
  await page.click("button[value=yes]");
  const resumed = await settled();
  const growth = await page.evaluate(() => window.growth);
  await page.fill("#budget", "100");
  await page.click("text=Plan the trip");
  console.log(JSON.stringify({ paused, resumed, growth, within: await settled(), problems }));
} finally {
  await browser.close();
}
