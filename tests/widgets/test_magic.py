import pytest
from IPython.core.interactiveshell import InteractiveShell
from traitlets.config import Config

import deepcover_lab as dc


@pytest.fixture(scope="module")
def magic():
    toy = dc.example("toy")
    shell = InteractiveShell(config=Config(HistoryManager={"enabled": False}))
    shell.user_ns.update(model=toy.model, x=toy.x, y=toy.predictions, toy=toy)
    shell.extension_manager.load_extension("deepcover_lab")
    return lambda line: shell.run_line_magic("deepcover", line)


def test_the_magic_opens_a_lab_on_the_notebooks_variables(magic):
    lab = magic("model x[: 5] y[:5] scale=1/2 name='{x} $x' criterion='DS' tab='Step'")
    assert (lab.subject.scale, lab.subject.name, len(lab.subject.x)) == (0.5, "{x} $x", 5)
    assert lab.wait().criterion == dc.DS() and lab.tab == "Step"
    lab.close()


@pytest.mark.parametrize(
    ("line", "message"),
    [("modle x", "no 'modle'"), ("model x scael=2", "Did you mean 'scale'"), ("model x[", "not a Python")],
)
def test_a_mistake_names_its_cause(magic, line, message):
    with pytest.raises(dc.InputError, match=message):
        magic(line)
