"""Made-up libraries, installed in a folder, and a program on them that runs packed and unpacked."""

import subprocess
import sys
import textwrap

from tests.deploy.tools import ENV, attempt, importing, isolated, run
from tests.support.workspace import SMALL, Workspace


class Site(Workspace):
    """`libraries` has the files of each distribution. The program is a small graph after the lines of `imports`."""

    def __init__(self, folder, libraries, imports, python=sys.executable):
        super().__init__(folder, {"app.py": f"{textwrap.dedent(imports)}\n{SMALL}"})
        self.python, self.site = python, folder / "site"
        self.env = {}
        self.site.mkdir()
        for name, files in libraries.items():
            self.install(name, files)

    def install(self, name, files, version="1.0"):
        info = f"{name}-{version}.dist-info"
        files = {path.replace("INFO/", f"{info}/"): text for path, text in files.items()}
        head = f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n"
        files[f"{info}/METADATA"] = head + files.get(f"{info}/METADATA", "")
        files[f"{info}/RECORD"] = "".join(f"{path},,\n" for path in (*files, f"{info}/RECORD"))
        for path, text in files.items():
            (self.site / path).parent.mkdir(parents=True, exist_ok=True)
            (self.site / path).write_bytes(text if isinstance(text, bytes) else textwrap.dedent(text).lstrip().encode())

    def graphgen(self, *arguments):
        command, env = [self.python, "-m", "graphgen", *arguments], ENV | self.env | {"PYTHONPATH": str(self.site)}
        return subprocess.run(command, cwd=self.source, env=env, capture_output=True, encoding="utf-8", timeout=900)

    def pack(self, *options):
        result = self.graphgen("bundle", "app.py", "-o", self.out, "--pack", *options)
        assert result.returncode == 0, result.stderr
        self.report, self.warned = result.stdout, result.stderr
        return self

    def _on_bare_python(self, code):
        return *isolated(self.python), "-B", *importing(self.out, f"import app\n{textwrap.dedent(code)}")

    def packed(self, code, **env):
        """What `code` prints after the program's import."""
        return run(*self._on_bare_python(code), env=self.env | env, cwd=self.top)

    def failure(self, code, **env):
        result = attempt(*self._on_bare_python(code), env=self.env | env, cwd=self.top)
        assert result.returncode
        return result.stderr

    def unpacked(self, code, **env):
        """The same on the libraries as they are installed, and without the graph."""
        imports = (self.source / "app.py").read_text().removesuffix(SMALL)
        code = f"sys.path.append({str(self.source)!r})\n{imports}\n{textwrap.dedent(code)}"
        return run(self.python, "-I", "-B", *importing(self.site, code), env=self.env | env, cwd=self.top)

    def both(self, code, **env):
        """What `code` prints, which packing must not change."""
        printed = self.packed(code, **env)
        assert printed == self.unpacked(code, **env)
        return printed
