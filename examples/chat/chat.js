// A chat on the server's HTTP API, with no library. The page keeps only the thread's id, in its address.
const $ = (selector) => document.querySelector(selector);

let thread = location.hash.slice(1);
let messages = [];

const at = (path) => `threads/${encodeURIComponent(thread)}${path}`;

async function call(path, body, headers) {
  const response = await fetch(path, { method: body ? "POST" : "GET", body: body && JSON.stringify(body), headers });
  if (!response.ok) throw new Error((await response.json()).detail);
  return response;
}

const json = async (path, body) => (await call(path, body)).json();

const textOf = ({ content }) => (typeof content === "string" ? content : content.map((part) => part.text ?? "").join(""));

// Text goes in by textContent, and so is never read as HTML.
function draw() {
  const lines = messages.filter(textOf).map((message) => {
    const line = document.createElement("p");
    line.className = ["human", "tool"].includes(message.type) ? message.type : "ai";
    line.textContent = message.type === "tool" ? `${message.name}: ${textOf(message)}` : textOf(message);
    return line;
  });
  $("#messages").replaceChildren(...lines);
  lines.at(-1)?.scrollIntoView();
}

async function* framesOf(response) {
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  let rest = "";
  for (let read; !(read = await reader.read()).done; ) {
    const frames = (rest + read.value).split(/\r?\n\r?\n/);
    rest = frames.pop();
    for (const frame of frames) {
      const field = (name) => frame.split(/\r?\n/).find((line) => line.startsWith(`${name}:`))?.slice(name.length + 1);
      if (field("event")) yield [field("event").trim(), JSON.parse(field("data"))];
    }
  }
}

async function follow(response) {
  for await (const [event, data] of framesOf(response)) {
    if (event === "error") throw new Error(data.message);
    if (event === "values" && data.messages) messages = data.messages;
    if (event === "messages") {
      const [piece] = data;
      const known = messages.find((message) => message.id === piece.id);
      if (!known) messages.push(piece);
      else if (piece.type === "AIMessageChunk") known.content = textOf(known) + textOf(piece);
    }
    draw();
  }
}

// Runs outlive the page that started them, and their frames are kept, so "-1" replays one from its start.
async function catchUp() {
  const runs = await json(at("/runs"));
  for (const run of runs.filter(({ status }) => ["pending", "running"].includes(status)).reverse()) {
    await follow(await call(at(`/runs/${run.run_id}/stream`), undefined, { "Last-Event-ID": "-1" }));
  }
}

async function run(request) {
  if (!thread) {
    thread = (await json("threads", {})).thread_id;
    history.replaceState(null, "", `#${thread}`);
  }
  const options = { assistant_id: "refunds", stream_mode: ["values", "messages-tuple"], stream_resumable: true };
  await follow(await call(at("/runs/stream"), { ...options, multitask_strategy: "reject", ...request }));
}

// Does the work, and then shows the thread as the server has it, whether or not the work failed.
async function busy(work) {
  $("#status").textContent = "Working…";
  $("#send").disabled = $("#approval").hidden = true;
  let problem, questions = [];
  await work().catch((error) => (problem = error));
  try {
    if (thread) {
      const state = await json(at("/state"));
      messages = state.values.messages ?? [];
      questions = state.tasks.flatMap((task) => task.interrupts).flatMap((pause) => pause.value);
    }
  } catch (error) {
    problem ??= error;
  }
  draw();
  $("#question").textContent = questions.join("\n");
  $("#approval").hidden = !questions.length;
  $("#send").disabled = questions.length > 0;
  $("#status").textContent = problem ? `Failed: ${problem.message}` : questions.length ? "Waiting for you" : "Ready";
}

$("form").addEventListener("submit", (event) => {
  event.preventDefault();
  const content = $("#text").value;
  $("#text").value = "";
  busy(() => run({ input: { messages: [{ role: "user", content }] } }));
});
for (const button of document.querySelectorAll("#approval button")) {
  button.addEventListener("click", () => busy(() => run({ command: { resume: button.value } })));
}
addEventListener("hashchange", () => location.reload());
busy(async () => thread && catchUp());
