"""The editor, as a reader sees and works it."""

from urllib.parse import urlsplit

from playwright.sync_api import expect

DESKTOP, PHONE = {"width": 1366, "height": 768}, {"width": 390, "height": 740}


class Tab:
    def __init__(self, page):
        self.page = page
        self.faults, self.questions = [], []
        self._devtools = page.context.new_cdp_session(page)
        self._devtools.send("Network.enable")
        page.on("pageerror", lambda error: self.faults.append(error.message))
        page.on("dialog", self._answer)
        page.route(lambda address: urlsplit(address).hostname != "127.0.0.1", self._refuse)
        self.reset()

    def __getitem__(self, selector):
        return self.page.locator(selector)

    def reset(self):
        self.agrees = True
        self.faults.clear()
        self.questions.clear()
        self.add_latency(0)
        self.page.set_viewport_size(DESKTOP)
        self.page.emulate_media(color_scheme="light")

    def add_latency(self, ms):
        conditions = {"offline": False, "latency": ms, "downloadThroughput": -1, "uploadThroughput": -1}
        self._devtools.send("Network.emulateNetworkConditions", conditions)

    def press(self, *keys):
        for key in keys:
            self.page.keyboard.press(key)

    def click(self, label):
        self.page.get_by_role("button", name=label).click()

    def expect_text(self, selector, text):
        expect(self[selector]).to_contain_text(text)

    def expect_clip(self, name):
        self.expect_text("#clip-name", name)
        expect(self["#picture"]).to_be_visible()

    @property
    def frame(self):
        return int(self["#frame"].input_value())

    @property
    def marks(self):
        """The frames of the EDs, and of the ESs."""
        captions = [caption.split() for caption in self["#keyframes button"].all_text_contents()]
        return tuple([int(frame) for kind, frame in captions if kind == wanted] for wanted in ("ED", "ES"))

    def brightest(self, left, top, width, height):
        """The highest grey level in a box of the picture on screen."""
        read = "(canvas, box) => [...canvas.getContext('2d').getImageData(...box).data]"
        return max(self["#picture"].evaluate(read, [left, top, width, height])[::4])

    def place_of(self, frame, n_frames):
        """The x of a frame on the timeline."""
        track = self["#track"].bounding_box()
        return track["x"] + (frame + 0.5) / n_frames * track["width"]

    def swipe(self, y, *xs):
        for index, x in enumerate(xs):
            touch = {"type": "touchMove" if index else "touchStart", "touchPoints": [{"x": x, "y": y}]}
            self._devtools.send("Input.dispatchTouchEvent", touch)
        self._devtools.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})

    def assert_fits(self, *selectors):
        """These parts are on the first screen, nothing is wider than it, and no text is tiny."""
        size = self.page.viewport_size
        for selector in selectors:
            box = self[selector].bounding_box()
            assert 0 <= box["y"] <= size["height"] - box["height"], selector
        assert self.page.evaluate("document.documentElement.scrollWidth") <= size["width"]
        assert self["#details"].evaluate("details => details.scrollWidth <= details.clientWidth")
        sizes = self["#editor *"].evaluate_all("all => all.map(one => parseFloat(getComputedStyle(one).fontSize))")
        assert min(sizes) >= 12

    def _answer(self, dialog):
        self.questions.append(dialog.type)
        dialog.accept() if self.agrees else dialog.dismiss()

    def _refuse(self, route):
        self.faults.append(f"asked another host for {route.request.url}")
        route.abort()
