// Reads a JSON list of diagrams, has Mermaid parse and render each, and prints the text that a reader would see.
import { readFileSync } from "node:fs";
import { JSDOM } from "jsdom";

const { window } = new JSDOM("<body></body>", { pretendToBeVisual: true });
Object.assign(globalThis, { window, document: window.document, CSSStyleSheet: window.CSSStyleSheet });
// jsdom lays nothing out, and where things land does not matter here.
window.SVGElement.prototype.getBBox = () => ({ x: 0, y: 0, width: 40, height: 20 });
window.SVGElement.prototype.getComputedTextLength = () => 40;
const { default: mermaid } = await import("mermaid");
mermaid.initialize({ layout: "dagre" });

const rendered = [];
for (const text of JSON.parse(readFileSync(0, "utf8"))) {
  await mermaid.parse(text);
  const page = document.createElement("div");
  page.innerHTML = (await mermaid.render("diagram", text)).svg;
  page.querySelectorAll("br").forEach((lineBreak) => lineBreak.replaceWith("\n"));
  const texts = (selector) => [...page.querySelectorAll(selector)].map((element) => element.textContent);
  rendered.push({ boxes: texts("g.node"), arrows: texts("g.edgeLabel"), frames: texts("g.cluster") });
}
console.log(JSON.stringify(rendered));
