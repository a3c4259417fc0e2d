"""Why there is no witness and what to try, in the words of the lab's controls."""

from deepcover_lab.results import NotFound, Obstacle, Remedy, Status, Uncoverable
from deepcover_lab.views.names import pair_name
from deepcover_lab.views.text import escape

IN_THE_LAB = {
    Remedy.RADIUS: "a larger Radius",
    Remedy.FREE_START: "leaving Start input empty",
    Remedy.CLEAR_START: "another Start input, since this one has a u at zero, where rounding decides the sign",
    Remedy.RIGHT_START: "another Start input, since the model mislabels this one",
    Remedy.DISTANCE: "a looser bound on Layer distance, or none",
    Remedy.OMEGA: "more Slack (ω), so that other signs may change too",
    Remedy.SMALLER_CHANGE: "a smaller change of value",
    Remedy.FEWER_NEURONS: "fewer neurons in Condition or Decision",
    Remedy.METHOD: "setting Search to auto",
    Remedy.MORE_DATA: "opening the model with more data",
    Remedy.EFFORT: "Prove harder, to learn whether the pair can be covered at all",
}


def advice(result: NotFound) -> str:
    remedies = [IN_THE_LAB.get(remedy, remedy.value) for remedy in result.remedies]
    return f"Try {'; or '.join(remedies)}." if remedies else result.advice


def gap_html(result: NotFound) -> str:
    caveat = "That does not show that there is none."
    if isinstance(result, Uncoverable):
        caveat = f"This is proven {result.scope}, by {result.method}."
    title = "Stopped" if result.obstacle is Obstacle.STOPPED else result.status.capitalize()
    tone = "proven" if result.status is Status.UNCOVERABLE else "warning"
    return (
        f'<div class="dc-message dc-{tone} dc-verdict" role="status"><b>{title}: {escape(pair_name(result))}</b>'
        f"<p>{escape(result.reason)} {caveat}</p><p>{escape(advice(result))}</p></div>"
    )
