import deepcover_lab as dc
from deepcover_lab.models.keras.backend import keras

NAME = "<img src=x onerror=alert(1)>$$a$$'"


def test_the_report_reads_offline_with_no_script_on_a_phone_and_names_stay_text(browser, tmp_path):
    keras.utils.set_random_seed(0)
    model = keras.Sequential(
        [
            keras.Input((8, 8)),
            keras.layers.Flatten(),
            keras.layers.Dense(8, "relu", name=NAME),
            keras.layers.Dense(3),
        ]
    )
    x = dc.training_data("mnist")[0][:99, 10:18, 10:18]
    subject = dc.Subject(
        model, x, scale=1 / 255, name=f"</script>{NAME}", class_names=[NAME + n for n in "abc"]
    )
    dc.generate(subject, goal="adversarial", workers=1).save(tmp_path / "run.npz")
    path = dc.write_report(dc.load_suite(tmp_path / "run.npz"), tmp_path / "report.html", witnesses=5)

    problems = []
    with browser.new_context(
        offline=True, java_script_enabled=False, viewport={"width": 360, "height": 740}
    ) as context:
        page = context.new_page()
        page.on("request", lambda request: request.url == path.as_uri() or problems.append(request.url))
        page.on("console", lambda line: problems.append(line.text))
        page.goto(path.as_uri())
        assert page.locator("h1").inner_text() == f"SS coverage of </script>{NAME}"
        assert (
            page.get_by_text("shows only 5 of the").is_visible()
            and page.get_by_text("scale 1/255").is_visible()
        )
        drawings = [drawing.bounding_box() for drawing in page.locator("figure > :is(img, svg, .bars)").all()]
        assert len(drawings) == 3 and all(box["width"] > 200 and box["height"] > 50 for box in drawings)
        assert page.evaluate("[...document.images].slice(1).map(image => image.naturalWidth)") == [8] * 15
        assert page.evaluate("document.documentElement.scrollWidth") == 360
    assert not problems
