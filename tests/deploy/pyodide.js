// node pyodide.js FOLDER CODE: runs Python code on Pyodide, with FOLDER mounted at /app.
import { loadPyodide } from "pyodide";

const [folder, code] = process.argv.slice(2);
const python = await loadPyodide();
python.mountNodeFS("/app", folder);
await python.runPythonAsync(code);
