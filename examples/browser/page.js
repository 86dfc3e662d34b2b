const find = (selector) => document.querySelector(selector);
let trip;
let threads = 0;
let started = 0;

async function load() {
  const { loadPyodide } = await import("./node_modules/pyodide/pyodide.mjs");
  const [python, bundle] = await Promise.all([loadPyodide(), fetch("trip.pyz")]);
  if (!bundle.ok) throw new Error("trip.pyz is missing. Make it with: graphgen bundle trip.py -o trip.pyz");
  python.FS.writeFile("/trip.pyz", new Uint8Array(await bundle.arrayBuffer()));
  python.runPython("import sys; sys.path.insert(0, '/trip.pyz')");
  trip = python.pyimport("trip");
}

function showStep(node, update) {
  const seconds = `${((performance.now() - started) / 1000).toFixed(1)} s`;
  const row = find("#steps").appendChild(document.createElement("li"));
  for (const [tag, text] of [["time", seconds], ["b", node], ["code", update]]) {
    row.appendChild(document.createElement(tag)).textContent = text;
  }
}

async function follow(run) {
  find("fieldset").disabled = find("#pause").hidden = true;
  find("#status").textContent = "Running…";
  try {
    const question = await run;
    find("#question").textContent = question ?? "";
    find("#pause").hidden = !question;
    find("#status").textContent = question ? "Paused" : "Finished";
  } catch (error) {
    find("#status").textContent = error.message;
  }
  find("fieldset").disabled = false;
}

find("form").addEventListener("submit", (event) => {
  event.preventDefault();
  find("#steps").replaceChildren();
  started = performance.now();
  follow(trip.plan(String(++threads), find("#city").value, find("#budget").valueAsNumber, showStep));
});
for (const button of document.querySelectorAll("#pause button")) {
  button.addEventListener("click", () => follow(trip.answer(String(threads), button.value, showStep)));
}

try {
  await load();
  find("fieldset").disabled = false;
  find("#status").textContent = "Ready";
} catch (error) {
  find("#status").textContent = error.message;
}
