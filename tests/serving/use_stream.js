// node use_stream.js URL MODEL_URL: drives the SDK's React hook as a page would, and prints what the hook gave.
import { useStream } from "@langchain/langgraph-sdk/react";
import { createElement } from "react";
import renderer from "react-test-renderer";

const [apiUrl, model] = process.argv.slice(2);
const kept = new Map();
const sessionStorage = { getItem: (key) => kept.get(key) ?? null, setItem: kept.set.bind(kept), removeItem: kept.delete.bind(kept) };
globalThis.window = { sessionStorage };
const seen = { errors: [] };
let threadId = null;

function mount() {
  const page = { abort: new AbortController() };
  const options = {
    apiUrl,
    apiKey: null,
    assistantId: "refunds",
    reconnectOnMount: true,
    fetchStateHistory: { limit: 100 },
    onThreadId: (id) => (threadId = id),
    onError: (error) => seen.errors.push(String(error)),
  };
  const start = threadId;
  const Page = () => {
    page.stream = useStream(start ? { ...options, threadId: start } : options);
    return null;
  };
  page.root = renderer.create(createElement(Page));
  return page;
}

async function until(page, check) {
  for (const deadline = Date.now() + 60_000; !(page.stream && check(page.stream)); ) {
    if (Date.now() > deadline) throw new Error(`never: ${check}; ${JSON.stringify([seen, look(page.stream)])}`);
    await new Promise((resolve) => setTimeout(resolve, 10));
  }
  return look(page.stream);
}

const lines = (stream) => stream.messages.map((message) => message.content).filter(Boolean);
const look = (stream) => ({ loading: stream.isLoading, lines: lines(stream), question: stream.interrupt?.value ?? null });
const isIdle = (stream) => !stream.isLoading && !stream.isThreadLoading;
const isHalfway = (stream) => lines(stream).at(-1)?.includes("</b>");
const human = (content) => ({ messages: [{ type: "human", content }] });

let page = mount();
await until(page, isIdle);
await page.stream.submit(human("Refund <i>1042</i>"));
seen.paused = await until(page, (stream) => isIdle(stream) && stream.interrupt);

page.stream.submit(undefined, { command: { resume: "approve" } });
seen.halfway = await until(page, isHalfway);

page.root.unmount(); // a reload
page = mount();
seen.halfwayAfterReload = await until(page, isHalfway);
await fetch(model); // which lets it finish its answer
seen.finished = await until(page, (stream) => isIdle(stream) && stream.history.at(-1)?.next.length === 0);
seen.history = page.stream.history.map((state) => state.next.join());

// Edit a later question, which forks the thread; then go back to the first branch.
await page.stream.submit(human("Hello"));
await until(page, (stream) => isIdle(stream) && lines(stream).at(-2) === "Hello");
const question = (stream) => stream.getMessagesMetadata(stream.messages.at(-2));
await page.stream.submit(human("Goodbye"), { checkpoint: question(page.stream).firstSeenState.parent_checkpoint });
seen.edited = await until(page, (stream) => isIdle(stream) && question(stream).branchOptions?.length === 2);
const { branch, branchOptions } = question(page.stream);
page.stream.setBranch(branchOptions.find((other) => other !== branch));
seen.otherBranch = await until(page, (stream) => !lines(stream).includes("Goodbye"));

console.log(JSON.stringify(seen));
process.exit();
