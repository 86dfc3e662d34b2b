// Reads a JSON list of diagrams, has Mermaid parse and render each, and prints the text that a reader would see.
import { readFileSync } from "node:fs";
import { JSDOM } from "jsdom";

const { window } = new JSDOM("<body></body>", { pretendToBeVisual: true });
Object.assign(globalThis, { window, document: window.document, CSSStyleSheet: window.CSSStyleSheet });
const { default: mermaid } = await import("mermaid");

const rendered = [];
for (const text of JSON.parse(readFileSync(0, "utf8"))) {
  await mermaid.parse(text);
  const page = document.createElement("div");
  page.innerHTML = (await mermaid.render("diagram", text)).svg;
  page.querySelectorAll("br").forEach((lineBreak) => lineBreak.replaceWith("\n"));
  const texts = (selector) => [...page.querySelectorAll(selector)].map((element) => element.textContent);
  const arrows = texts("g.edge").length;
  rendered.push({ boxes: texts("g.node"), arrows, labels: texts("g.edgeLabel"), frames: texts("g.cluster") });
}
console.log(JSON.stringify(rendered));
