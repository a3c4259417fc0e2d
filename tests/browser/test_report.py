import io

import numpy as np
from PIL import Image

import deepcover_lab as dc
from deepcover_lab.models.keras.backend import keras

NAME = "<img src=x onerror=alert(1)>$$a$$"
PANEL = """() => {
    const plot = [...Bokeh.index.all_views()].find(view => view.model.name === "coverage-map")
    plot.el.scrollIntoView()
    const box = plot.el.getBoundingClientRect()
    return [box.x + plot.frame.x_scale.compute(1), box.y + plot.frame.y_scale.compute(2)]
}"""


def test_the_report_opens_offline_and_names_stay_text(browser, tmp_path):
    keras.utils.set_random_seed(0)
    layers = [keras.layers.Dense(8, "relu", name=NAME), keras.layers.Dense(3)]
    model, x = (
        keras.Sequential([keras.Input((64,)), *layers]),
        dc.training_data("mnist")[0][:99, 10:18, 10:18],
    )
    subject = dc.Subject(model, x, scale=1 / 255, name=f"</script>{NAME}", class_names=[NAME] * 3)
    dc.generate(subject).save(tmp_path / "run.npz")
    path = dc.write_report(dc.load_suite(tmp_path / "run.npz"), tmp_path / "report.html", witnesses=5)

    problems = []
    with browser.new_context(offline=True, color_scheme="dark") as context:
        page = context.new_page()
        page.on("request", lambda request: request.url == path.as_uri() or problems.append(request.url))
        page.on("pageerror", lambda error: problems.append(error))
        page.on("console", lambda line: line.type in ("error", "warning") and problems.append(line.text))
        page.goto(path.as_uri())
        page.wait_for_function("() => window.Bokeh?.documents[0]?.is_idle")
        assert page.locator("h1").inner_text() == f"SS coverage of </script>{NAME}"
        assert page.locator(".bk-Figure").count() == 3
        assert page.get_by_text("shows only 5 of the").is_visible()
        assert page.evaluate("() => [...document.images].map(image => image.naturalWidth)") == [8] * 15
        ground = np.asarray(Image.open(io.BytesIO(page.locator(".bk-Figure").last.screenshot())))
        assert ground[0, 0, :3].max() < 50 and ground[-2, 2, :3].max() < 50  # the plots follow a dark page
        page.mouse.move(*page.evaluate(PANEL))
        tip = page.locator(".bk-tooltip-row-value")
        tip.first.wait_for()
        assert tip.all_inner_texts()[:2] == ["1", "2"]
    assert not problems
