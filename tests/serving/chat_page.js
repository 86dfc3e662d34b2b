// node chat_page.js CHROMIUM URL MODEL_URL SCREENSHOT: uses the chat page as a visitor would, and prints what it showed.
import { chromium } from "playwright-core";

const [executablePath, url, model, screenshot] = process.argv.slice(2);
const args = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"];
const browser = await chromium.launch({ executablePath, args });
try {
  // The page must keep text as text by itself, without the policy that it is served with.
  const page = await browser.newPage({ viewport: { width: 800, height: 560 }, bypassCSP: true });
  page.setDefaultTimeout(90_000);
  const seen = { problems: [] };
  page.on("pageerror", (error) => seen.problems.push(error.message));
  page.on("request", (request) => request.url().startsWith(url) || seen.problems.push(request.url()));
  const look = async () => ({
    status: await page.textContent("#status"),
    lines: await page.locator("#messages p").allTextContents(),
    question: (await page.isVisible("#approval")) && (await page.textContent("#question")),
  });
  const settled = () => page.locator("#status", { hasNotText: "…" }).waitFor().then(look);
  const halfway = () => page.locator("#messages .ai", { hasText: "</b>" }).waitFor().then(look);
  const say = async (text) => {
    await page.fill("#text", text);
    await page.click("#send");
  };

  await page.goto(url);
  await settled();
  await say("Refund <i>1042</i>");
  seen.paused = await settled();
  await page.reload();
  seen.pausedAfterReload = await settled();
  await page.screenshot({ path: screenshot });
  await page.click("button[value=approve]");
  seen.halfway = await halfway();
  await page.reload();
  seen.halfwayAfterReload = await halfway();
  await fetch(model); // which lets it finish its answer
  seen.finished = await settled();
  seen.elements = await page.locator("#messages p *").count();

  await page.click("text=New chat");
  await page.waitForURL((address) => !address.hash);
  await settled();
  await say("Refund 1042");
  await settled();
  await page.click("button[value=reject]");
  seen.rejected = await settled();
  console.log(JSON.stringify(seen));
} finally {
  await browser.close();
}
