import pytest
from jupyter_driver import NotebookPage
from lab_page import press

SCENE = """
import gc, weakref
import ipywidgets, numpy as np
from bokeh.layouts import row
from bokeh.models import ColumnDataSource
from bokeh.plotting import figure
from deepcover_lab.widgets.kit.host import BokehHost
from deepcover_lab.widgets.kit.worker import Worker

heard = []

def scene(title="scene"):
    source = ColumnDataSource({"x": np.array([2.0, 5.0]), "y": np.array([2.0, 5.0])}, name="source")
    plot = figure(name="plot", title=title, width=360, height=240, x_range=(0, 10), y_range=(0, 10),
                  tools="tap,box_select", active_drag="box_select", tooltips=[("x", "@x")],
                  x_axis_label="across")
    plot.scatter("x", "y", size=24, source=source, legend_label="dots")
    plot.on_event("tap", lambda event: heard.append(["tap", round(event.x), event.modifiers["shift"]]))
    plot.on_event("panend", lambda event: heard.append(["panend", round(event.x)]))
    source.selected.on_change("indices", lambda attr, old, new: heard.append(["selected", sorted(new)]))
    return plot, source

plot, source = scene()
host = BokehHost(row(plot), keys={"ArrowLeft": lambda shift: heard.append(["left", shift])})
host
"""
SECOND_VIEW_AND_HIDDEN_HOST = """
hidden_plot, hidden_source = scene("hidden")
hidden = BokehHost(hidden_plot)
tabs = ipywidgets.Tab([host, hidden], titles=["First", "Second"])
tabs
"""
FIRST, SECOND, HIDDEN = range(3)


class Host:
    def __init__(self, notebook, index=FIRST):
        self.notebook = notebook
        self.element = notebook.page.locator(".deepcover-host").nth(index)

    @property
    def paints(self):
        return int(self.element.get_attribute("data-paints"))

    def drawn(self, after=0):
        self.element.scroll_into_view_if_needed()
        self.notebook.wait_until(lambda: self.paints > after, "a repaint")
        return self

    def read(self, expression):
        return self.element.evaluate(f"""el => {{
            const doc = el.bokehDocument
            const [plot, source] = ["plot", "source"].map(name => doc.get_model_by_name(name))
            const view = el.bokehView?.owner.find_one(plot)
            return {expression}
        }}""")

    def shows(self, expression, expected):
        self.notebook.wait_until(lambda: self.read(expression) == expected, f"{expression} == {expected}")

    def change(self, code):
        before = self.paints
        self.notebook.execute(code)
        self.drawn(before)

    def point(self, x, y):
        self.element.scroll_into_view_if_needed()
        return self.read(f"""[view.el.getBoundingClientRect().x + view.frame.x_scale.compute({x}),
                              view.el.getBoundingClientRect().y + view.frame.y_scale.compute({y})]""")


@pytest.fixture(scope="module")
def opened(browser, server):
    cells = [SCENE, SECOND_VIEW_AND_HIDDEN_HOST]
    with NotebookPage(server, browser, cells, viewport=(1440, 1400)) as notebook:
        Host(notebook).drawn()
        Host(notebook, SECOND).drawn()
        yield notebook


@pytest.fixture
def notebook(opened):
    """One page for most tests, with fresh content for each."""
    views = [Host(opened, FIRST), Host(opened, SECOND)]
    opened.execute("plot, source = scene(); host.show(row(plot)); heard.clear()")
    for view in views:
        view.shows("view?.has_finished() && plot.id", opened.value("plot.id"))
    yield opened
    assert not opened.problems


def hears(notebook, expected):
    notebook.wait_until(lambda: len(notebook.value("heard")) >= len(expected), "callbacks")
    notebook.page.wait_for_timeout(400)  # time for a duplicate to arrive
    assert sorted(notebook.value("heard")) == sorted(expected)


def test_a_workers_arrays_reach_every_view(notebook):
    Host(notebook).change("""
def draw(x): source.data = {"x": x[::2], "y": x[1::2]}
Worker().submit(lambda cancelled: np.arange(6, dtype="float32"), draw, print)
""")
    for index in (FIRST, SECOND):
        Host(notebook, index).shows("[source.data.x.dtype, ...source.data.x]", ["float32", 0, 2, 4])


def test_held_changes_are_one_repaint_and_no_layout(notebook):
    host = Host(notebook)
    host.read("""(el.counts = {paint: 0, layout: 0}, view.repainted.connect(() => el.counts.paint++),
                  el.bokehView.after_layout = () => el.counts.layout++, null)""")
    before = host.paints
    host.change("""
with host.hold():
    source.data = {"x": [1], "y": [1]}
    source.stream({"x": [3], "y": [3]})
    source.patch({"x": [(0, 7)]})
    plot.title.text = "held"
""")
    assert host.read("el.counts") == {"paint": 1, "layout": 0}
    assert host.read("[plot.title.text, ...source.data.x]") == ["held", 7, 3]
    assert host.paints == before + 1


def test_a_shift_click_is_heard_once_and_selects_in_the_other_view(notebook):
    point = Host(notebook).point(5, 5)
    notebook.page.keyboard.down("Shift")
    notebook.page.mouse.click(*point)
    notebook.page.keyboard.up("Shift")
    hears(notebook, [["tap", 5, True], ["selected", [1]]])
    Host(notebook, SECOND).shows("[...source.selected.indices]", [1])


def test_a_slow_drag_is_heard_once(notebook):
    press(notebook.page, Host(notebook).point(1, 1), Host(notebook).point(6, 6))
    hears(notebook, [["panend", 6], ["selected", [0, 1]]])


def test_slow_and_quick_clicks_are_all_taps_and_give_the_picture_the_keys(notebook):
    press(notebook.page, Host(notebook).point(1, 8))
    notebook.page.mouse.dblclick(*Host(notebook).point(3, 8))
    notebook.page.keyboard.press("Shift+ArrowLeft")
    hears(notebook, [["tap", 1, False], ["tap", 3, False], ["tap", 3, False], ["left", True]])


def test_a_callback_can_overrule_the_change_it_hears(notebook):
    notebook.execute("plot.title.on_change('text', lambda a, old, new: plot.title.update(text=new.upper()))")
    Host(notebook).read("plot.title.text = 'loud'")
    Host(notebook).shows("plot.title.text", "LOUD")


def test_models_added_in_a_hold_survive_a_message_from_the_page(notebook):
    host = Host(notebook)
    notebook.execute("""
holding = host.hold()
holding.__enter__()
added = plot.line([0, 9], [0, 9], name="added")
added.glyph.line_width = 5
""")
    host.read("plot.title.text = 'from the page'")
    notebook.wait_until(lambda: notebook.value("plot.title.text") == "from the page")
    host.change("holding.__exit__(None, None, None)")
    assert host.read("doc.get_model_by_name('added').glyph.line_width.value") == 5


def test_a_host_in_a_hidden_tab_is_current_when_shown(notebook):
    notebook.execute("hidden_plot.title.text = 'changed unseen'")
    notebook.page.get_by_role("tab", name="Second").click()
    hidden = Host(notebook, HIDDEN).drawn()
    assert hidden.read("[plot.title.text, view.bbox.width]") == ["changed unseen", 360]
    assert Host(notebook).read("plot.title.text") == "scene"
    notebook.page.get_by_role("tab", name="First").click()


def test_colours_follow_the_theme_unless_the_author_chose_them(notebook):
    host = Host(notebook)
    host.change("plot.xaxis.axis_label_text_color = 'red'")
    host.change("plot.text([1], [1], ['note'])")
    assert host.read("plot.renderers[1].glyph.border_line_color.value") is None
    colours = """[plot.title.text_color, plot.below[0].major_label_text_color,
                  plot.center[0].grid_line_color, plot.renderers[1].glyph.text_color.value]"""
    light = host.read(colours)
    notebook.set_theme("dark")
    assert all(now != before for now, before in zip(host.read(colours), light))
    assert host.read("plot.below[0].axis_label_text_color") == "red"
    notebook.set_theme("light")
    assert host.read(colours) == light


def test_replaced_models_are_freed_on_both_sides(notebook):
    host = Host(notebook)
    models = host.read("doc.all_models.size")
    notebook.execute("""
first = weakref.ref(plot)
for turn in range(8):
    plot, source = scene(str(turn))
    host.model.children = [plot]
gc.collect()
""")
    host.shows("doc.roots()[0].children[0].id", notebook.value("plot.id"))
    assert host.read("doc.all_models.size") == models
    library = "Promise.resolve(Object.values(deepcoverBokeh)[0])"  # no promise if it was preloaded
    assert host.read(f"{library}.then(b => b.require('document').documents.length)") == 3
    assert notebook.value("first() is None")


def test_a_reload_shows_the_current_state_from_a_small_notebook(notebook):
    Host(notebook).change("source.data = {'x': np.full(100_000, 20.0), 'y': np.zeros(100_000)}")
    notebook.reload()
    host = Host(notebook).drawn()
    assert host.read("source.data.x.length") == 100_000
    assert notebook.path.stat().st_size < 10_000
    notebook.page.mouse.click(*host.point(3, 8))
    hears(notebook, [["tap", 3, False]])


def test_close_removes_the_views_and_frees_the_figure(notebook):
    notebook.execute("freed = weakref.ref(hidden_plot); del hidden_plot; hidden.close(); gc.collect()")
    notebook.wait_until(lambda: notebook.page.locator(".deepcover-host").count() == 2)
    assert notebook.value("freed() is None")


@pytest.mark.parametrize("app", ["notebook", "voila"])
def test_the_host_works_beyond_jupyterlab(open_notebook, app):
    notebook = open_notebook([SCENE], app=app, theme="dark")
    host = Host(notebook).drawn()
    host.change("plot.title.text = 'from Python'")
    assert host.read("plot.title.text") == "from Python"
    notebook.page.mouse.click(*host.point(2, 2))
    hears(notebook, [["tap", 2, False], ["selected", [0]]])
