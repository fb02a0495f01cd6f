"""A user at a browser, and the server that she may be talking to."""

import json
import shutil
import subprocess
import sys
import time
import urllib.error
import urllib.request
from contextlib import contextmanager
from urllib.parse import parse_qs, urlencode, urlsplit

import numpy as np

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
FIREFOX = shutil.which("firefox-esr") or shutil.which("firefox")
LOOK_MS = 320
"""The page takes no decision sooner than this after its pictures."""


class Server:
    def __init__(self, folder):
        command = [sys.executable, "-m", "sonofetal", "review", str(folder), "--no-browser"]
        self.process = subprocess.Popen(command, stdout=subprocess.PIPE, text=True)
        self.address = self.process.stdout.readline().strip()
        self.port = urlsplit(self.address).port
        (self.token,) = parse_qs(urlsplit(self.address).query)["token"]

    def ask(self, path, body=None, headers=(), **query):
        """The status, and the answer."""
        url = f"http://127.0.0.1:{self.port}{path}?{urlencode({'token': self.token} | query)}"
        request = urllib.request.Request(url, body and json.dumps(body).encode(), dict(headers))
        try:
            response = urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request)
        except urllib.error.HTTPError as error:
            response = error
        with response:
            content = response.read()
            is_json = response.headers["Content-Type"] == "application/json"
            return response.status, json.loads(content) if is_json else content

    def about(self, case):
        (scan,) = (scan for scan in self.ask("/changes")[1]["scans"] if scan["case"] == case)
        return {"case": case, "revision": scan["revision"]}

    def kill(self):
        self.process.kill()
        self.end()

    def end(self):
        """The exit code of a server that was told to stop."""
        with self.process:
            try:
                return self.process.wait(60)
            finally:
                self.process.kill()


@contextmanager
def served(folder):
    server = Server(folder)
    try:
        yield server
    finally:
        if server.process.returncode is None:
            server.process.terminate()  # It then writes any table that is still due.
            server.end()


def eventually(condition):
    deadline = time.monotonic() + 30
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


class User:
    """She has a page, and its own methods are hers too."""

    def __init__(self, page):
        self.page = page

    def __getattr__(self, name):
        return getattr(self.page, name)

    def wait(self):
        """Until the pictures are there, and all is saved."""
        self.page.wait_for_function(
            "() => document.querySelector('#panes').ariaBusy === 'false'"
            " && document.querySelector('#saved').textContent !== 'Saving…'"
        )
        return self

    def look(self):
        self.wait().wait_for_timeout(LOOK_MS)
        return self

    def press(self, *keys):
        for key in keys:
            self.page.keyboard.press(key)
        return self.wait()

    def push(self, label):
        self.page.get_by_role("button", name=label, exact=True).click()
        return self.wait()

    def open(self, case):
        self.page.locator("#queue").get_by_text(case, exact=True).click()
        return self.wait()

    @property
    def name(self):
        return self.page.text_content("#name")

    @property
    def listed(self):
        return self.page.locator("#queue b").all_text_contents()

    @property
    def decisions(self):
        tags = self.page.locator("#queue .tag").all_text_contents()
        return {case: tag[:6] for case, tag in zip(self.listed, tags, strict=True) if tag in DECIDED}

    @property
    def message(self):
        return self.page.inner_text("#banner-text")

    def number(self, column):
        return float(self.page.text_content(f"[data-column={column}] td"))

    def in_pane(self, view, expression, argument=None):
        code = f"(element, argument) => {{ const pane = element.pane; return {expression}; }}"
        return self.page.locator(f"[data-view={view}]").evaluate(code, argument)

    def plane(self, view):
        return (np.array(self.in_pane(view, f"pane.plane.{name}")) for name in ("origin", "right", "down"))

    def pixel_mm(self, view):
        return 1 / self.in_pane(view, "pane.scale")

    def pixel(self, view, point_mm):
        box = self.page.locator(f"[data-view={view}] canvas").first.bounding_box()
        x, y = self.in_pane(view, "pane.toScreen(argument)", np.asarray(point_mm, float).tolist())
        return box["x"] + x, box["y"] + y

    def grey_at(self, view, point_mm):
        code = "pane.grey.getContext('2d').getImageData(...pane.toScreen(argument), 1, 1).data[0]"
        return self.in_pane(view, code, np.asarray(point_mm, float).tolist())

    def drag(self, view, *points_mm):
        first, *others = (self.pixel(view, point) for point in points_mm)
        self.page.mouse.move(*first)
        self.page.mouse.down()
        for place in others:
            self.page.mouse.move(*place)
        self.page.mouse.up()
        return self.wait()


DECIDED = ("accepted", "rejected")
