"""The lab and its tabs."""

from deepcover_lab.widgets.kit.library import Preload

Preload()  # now, since the imports that follow take as long as the page's own
