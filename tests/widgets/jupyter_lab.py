"""A private JupyterLab with one notebook open in Chromium or Firefox. The benchmark uses it too."""

import json
import os
import secrets
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

import nbformat
from playwright.sync_api import expect, sync_playwright
from programs import need

TIMEOUT_SECONDS = 90
CHROMIUM_FLAGS = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-quic",
]
# That channel drives a stock Firefox, over WebDriver BiDi.
LAUNCH_OPTIONS = {"chromium": {"args": CHROMIUM_FLAGS}, "firefox": {"channel": "moz-firefox"}}
SETTINGS = {
    "apputils-extension/notification": {"fetchNews": "false", "checkForUpdates": False},
    "docmanager-extension/plugin": {"autosave": False},
}
PANEL = "window.jupyterapp?.shell.currentWidget"


class Lab:
    """The notebook's one cell runs `scene.py`, so that a test need not type its code."""

    def __init__(self, page, folder):
        self.page, self.folder = page, folder
        self.root = page.locator(".pl-root").first

    def command(self, name, **arguments):
        self.page.evaluate(
            "([name, args]) => jupyterapp.commands.execute(name, args).then(() => {})", [name, arguments]
        )

    def wait_for_kernel(self):
        self.page.wait_for_function(f"{PANEL}?.sessionContext?.session?.kernel?.status === 'idle'")

    def run(self, code):
        """Run `code`, which displays a widget, and give the widget the keys."""
        (self.folder / "scene.py").write_text(code, encoding="utf-8")
        self.command("notebook:run-cell")
        errors = self.page.locator("[data-mime-type='application/vnd.jupyter.error']")
        assert errors.all_inner_texts() == []
        self.settle()
        self.focus()

    def evaluate(self, expression):
        """The JSON value of a Python expression in the kernel."""
        script = f"""async (value) => {{
            const request = {{code: "", silent: true, user_expressions: {{value}}}};
            const reply = await {PANEL}.sessionContext.session.kernel.requestExecute(request).done;
            return reply.content.user_expressions.value;
        }}"""
        result = self.page.evaluate(script, f"__import__('json').dumps({expression}).encode().hex()")
        assert result["status"] == "ok", result
        return json.loads(bytes.fromhex(result["data"]["text/plain"].strip("'")))

    def focus(self):
        self.root.locator(".pl-cue").click()

    def settle(self):
        """Wait until the widget shows something and takes answers."""
        self.page.wait_for_selector(
            ".pl-root:is([data-status=shown], [data-status=problem], [data-status=done])"
        )
        self.page.wait_for_selector(".pl-root:not([data-early])")

    def press(self, *keys):
        for key in keys:
            self.page.keyboard.press(key)

    def advance(self, *keys):
        """Press keys of which the last brings another query, and wait for that."""
        turn = self.root.get_attribute("data-turn")
        self.press(*keys)
        self.page.wait_for_selector(f".pl-root:not([data-turn='{turn}'])")
        self.settle()

    def reload(self):
        self.command("docmanager:save")
        self.page.reload()
        self.wait_for_kernel()

    def restart_kernel(self):
        self.page.evaluate(f"{PANEL}.sessionContext.restartKernel()")
        self.wait_for_kernel()


@contextmanager
def open_lab(folder, browser_name="chromium"):
    program = need(browser_name)
    with _serve(folder) as url, sync_playwright() as playwright:
        browser = playwright[browser_name].launch(executable_path=program, **LAUNCH_OPTIONS[browser_name])
        page = browser.new_page(viewport={"width": 1200, "height": 1000})
        page.set_default_timeout(TIMEOUT_SECONDS * 1000)
        expect.set_options(timeout=TIMEOUT_SECONDS * 1000)
        page.on("dialog", lambda dialog: dialog.accept())  # "Leave this page?"
        page.goto(url)
        lab = Lab(page, folder)
        lab.wait_for_kernel()
        lab.command("application:toggle-left-area")
        yield lab
        browser.close()


@contextmanager
def _serve(folder):
    home = folder / "jupyter"
    kernel = [sys.executable, "-m", "ipykernel_launcher", "-f", "{connection_file}"]
    spec = {"argv": kernel, "display_name": "Python", "language": "python"}
    _write(home / "data/kernels/python3/kernel.json", spec)
    for plugin, settings in SETTINGS.items():
        _write(home / f"config/lab/user-settings/@jupyterlab/{plugin}.jupyterlab-settings", settings)
    notebook = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell("%run -i scene.py")])
    notebook.metadata.kernelspec = {"name": "python3", "display_name": "Python"}
    _write(folder / "labeling.ipynb", notebook)
    token = secrets.token_hex(16)
    variables = {f"JUPYTER_{name.upper()}_DIR": str(home / name) for name in ("config", "data", "runtime")}
    variables |= {"IPYTHONDIR": str(home / "ipython"), "JUPYTER_TOKEN": token, "JUPYTER_PREFER_ENV_PATH": "0"}
    options = [
        *["--no-browser", "--allow-root", "--ip=127.0.0.1", "--port=0", "--expose-app-in-browser"],
        "--LabApp.news_url=None",
        "--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate",
        "--LabApp.extension_manager=readonly",
        "--ServerApp.jpserver_extensions=jupyter_lsp=False",
    ]
    inherited = {name: value for name, value in os.environ.items() if name != "PREFLAB_HEADLESS"}
    with (home / "server.log").open("w") as log:
        command = [sys.executable, "-m", "jupyterlab", *options]
        server = subprocess.Popen(command, cwd=folder, env=inherited | variables, stdout=log, stderr=log)
    try:
        yield f"http://127.0.0.1:{_port(server, home)}/lab/tree/labeling.ipynb?token={token}"
    finally:
        server.terminate()
        server.wait(TIMEOUT_SECONDS)


def _port(server, home):
    deadline = time.monotonic() + TIMEOUT_SECONDS
    while "is running at" not in (log := (home / "server.log").read_text()):
        assert server.poll() is None and time.monotonic() < deadline, log
        time.sleep(0.1)
    (record,) = (home / "runtime").glob("jpserver-*.json")
    return json.loads(record.read_text())["port"]


def _write(path: Path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(content))
