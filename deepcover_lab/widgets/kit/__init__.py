"""What the tabs are built from: the Bokeh host, the worker thread, controls and layout."""
