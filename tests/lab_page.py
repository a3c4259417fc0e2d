"""A lab in a browser page, used as a person would: for tests, benchmarks and screenshots."""

from playwright.sync_api import expect

# Where a neuron's cell is on the screen, from what the page itself was sent.
CELL = """(el, [layer, neuron, panel]) => {
    const {name, numbers, left, top, cell} = el.bokehDocument.get_model_by_name("panels").data
    const i = [...name].indexOf(layer) + panel
    const place = numbers[i].indexOf(neuron), columns = numbers[i].shape[1]
    const {frame} = el.bokehView, box = el.bokehView.el.getBoundingClientRect()
    return [box.x + frame.x_scale.compute(left[i] + (place % columns + 0.5) * cell[i]),
            box.y + frame.y_scale.compute(top[i] + (Math.floor(place / columns) + 0.5) * cell[i])]
}"""
VALUE = """(el, [layer, neuron, panel]) => {
    const [panels, images] = ["panels", "images"].map(name => el.bokehDocument.get_model_by_name(name).data)
    const i = [...panels.name].indexOf(layer) + panel
    return images.value[i][panels.numbers[i].indexOf(neuron)]
}"""
SLOW_MS = 500  # Bokeh's own limit for a click is 300


def press(page, point, to=None):
    """A click, or a drag, by a slow and careful hand."""
    page.mouse.move(*point)
    page.mouse.down()
    page.wait_for_timeout(SLOW_MS)
    if to is not None:
        page.mouse.move(*to, steps=4)
    page.mouse.up()


def hold_still(page):
    """As a turn of the wheel does, end the lab's scrolling to its last answer."""
    page.evaluate("dispatchEvent(new Event('wheel'))")


class LabPage:
    def __init__(self, tab, index=0):
        self.tab, self.page = tab, tab.page
        self.root = tab.page.locator(".dc-lab:has(> .jupyter-widget-tab)").nth(index)
        self.heatmap = self.root.locator(".dc-signs .deepcover-host")
        self.slider = self.root.get_by_label("From x1 to x2", exact=True)

    def shows(self, text="Covered:"):
        expect(self.root.locator(".dc-status:not(.dc-busy *, .dc-early *)")).to_contain_text(text)
        script = (
            "el => el.bokehView?.has_finished() && el.bokehDocument.get_model_by_name('marks').get_length()"
        )
        self.tab.wait_until(lambda: self.heatmap.evaluate(script), "the heatmaps")
        return self

    def control(self, label):
        return self.root.locator(".dc-explore").get_by_label(label, exact=True)

    def type(self, label, text):
        self.control(label).fill(text)
        self.control(label).press("Enter")

    def open_tab(self, title):
        self.root.get_by_role("tab", name=title, exact=True).click()

    def cell(self, layer, neuron, panel=0):
        self.heatmap.scroll_into_view_if_needed()
        return self.heatmap.evaluate(CELL, [layer, neuron, panel])

    def value(self, layer, neuron, panel=0):
        return self.heatmap.evaluate(VALUE, [layer, neuron, panel])

    def click(self, layer, neuron):
        self.page.mouse.click(*self.cell(layer, neuron))

    def drag(self, layer, first, last):
        press(self.page, self.cell(layer, first), self.cell(layer, last))

    def data(self, name):
        """The plain columns of a named Bokeh source, as the page has them."""
        script = """(root, name) => {
            const sources = [...root.querySelectorAll(".dc-explore .deepcover-host")]
                .map(el => el.bokehDocument?.get_model_by_name(name))
            const {data} = sources.find(Boolean)
            return Object.fromEntries(Object.entries(data).map(([key, column]) =>
                [key, [...column].map(value => value?.shape ? [...value] : value)]))
        }"""
        return self.root.evaluate(script, name)
