"""The lab: state as traits, the controls, the Bokeh host and the worker thread."""
