from .coverage.measure.measuring import compare as compare, measure as measure
from .coverage.mutation.scoring import MutationScore as MutationScore, mutation_score as mutation_score
from .coverage.one_pair import cover as cover
from .coverage.suite import Suite as Suite, load_suite as load_suite
from .coverage.sweep.generating import generate as generate
from .criteria.changes import (
    Absolute as Absolute,
    Boundary as Boundary,
    Change as Change,
    Ratio as Ratio,
    SignChange as SignChange,
)
from .criteria.clause import Clause as Clause
from .criteria.criteria import (
    DS as DS,
    DV as DV,
    SS as SS,
    SV as SV,
    VS as VS,
    VV as VV,
    Criterion as Criterion,
)
from .criteria.distances import L1 as L1, L2 as L2, SSIM as SSIM, LayerDistance as LayerDistance, Linf as Linf
from .criteria.features import Feature as Feature
from .debug.tracing import Trace as Trace, VersionTrace as VersionTrace, trace as trace
from .errors import InputError as InputError
from .examples import EXAMPLES as EXAMPLES, example as example, training_data as training_data
from .export.images import write_images as write_images
from .export.report import write_report as write_report
from .results import NotFound as NotFound, Uncoverable as Uncoverable, Witness as Witness
from .subject import Subject as Subject
from .widgets.lab import lab as lab
from .widgets.magic import load_ipython_extension as load_ipython_extension
from .widgets.plots import (
    plot_distances as plot_distances,
    plot_layers as plot_layers,
    plot_lp_sizes as plot_lp_sizes,
    plot_map as plot_map,
    plot_top_k as plot_top_k,
)
from .widgets.teaching import coffee_table as coffee_table, criteria_diagram as criteria_diagram
