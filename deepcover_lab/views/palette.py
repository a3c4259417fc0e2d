"""Colours that colour-blind readers can tell apart (after Okabe and Ito), on a light or a dark page."""

POSITIVE = "#E69F00"
NEGATIVE = "#3B8FD4"
CONDITION = "#009E73"
DECISION = "#CC79A7"
ALERT = "#D55E00"
MUTED = "#8A8F98"
SERIES = (NEGATIVE, POSITIVE, CONDITION, DECISION, ALERT, "#56B4E9", "#B5A800", MUTED)
UNCOVERABLE, SENSITIVE = "#8B4FB0", "#E8D73A"
