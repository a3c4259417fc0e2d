"""The paper's plots, each as a widget that draws itself offline. Its `.model` is the Bokeh figure."""

from collections.abc import Iterable

import ipywidgets

from deepcover_lab.coverage.suite import Suite, check_suite
from deepcover_lab.errors import InputError
from deepcover_lab.results import NotFound, Witness
from deepcover_lab.views.suite import charts
from deepcover_lab.views.suite.cells import legend_html
from deepcover_lab.views.suite.coverage_map import CoverageMap
from deepcover_lab.views.tables import section
from deepcover_lab.widgets.kit.host import BokehHost


def plot_distances(*suites: Suite) -> BokehHost:
    """Adversarial examples up to each distance. To compare models, generate with `starts="random"`."""
    return BokehHost(charts.distances_figure(suites))


def plot_layers(suite: Suite) -> BokehHost:
    """Coverage, decisive share and adversarial share for each two adjacent layers."""
    return BokehHost(charts.layers_figure(suite))


def plot_top_k(all_pairs: Suite, top_k: Suite) -> BokehHost:
    """A suite made without `top_k` against one made with it."""
    return BokehHost(charts.top_k_figure(all_pairs, top_k))


def plot_lp_sizes(witnesses: Iterable[Witness | NotFound]) -> BokehHost:
    """LP size and time by depth, for results of `cover(..., method="lp")`."""
    if not isinstance(witnesses, Iterable):
        raise InputError(f"Pass a list of results of cover, not a {type(witnesses).__name__}.")
    return BokehHost(charts.lp_sizes_figure(witnesses))


def plot_map(suite: Suite) -> ipywidgets.VBox:
    """A cell for each pair, coloured by what was found."""
    check_suite(suite)
    host = BokehHost(CoverageMap(suite).model)
    box = ipywidgets.VBox([ipywidgets.HTML(section(legend_html(suite))), host])
    box.model = host.model
    return box
