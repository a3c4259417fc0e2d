"""Bokeh figures and HTML fragments, drawn from results. No widgets, and no searching."""
