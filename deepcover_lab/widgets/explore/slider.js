// A range with a play button and marks. It sends one position at a time, so a slow kernel gets no backlog.

const PLAY_SECONDS = 3;
const PATIENCE_MS = 2000;

function element(tag, parent, properties = {}) {
  return parent.appendChild(Object.assign(document.createElement(tag), properties));
}

export default {
  render({ model, el }) {
    el.classList.add("dc-slider");
    const button = element("button", el, { type: "button", className: "jupyter-button" });
    element("span", el, { textContent: "x1" });
    const track = element("div", el, { className: "dc-track" });
    const range = element("input", track, { type: "range", min: 0, max: 100, ariaLabel: "From x1 to x2" });
    const marks = element("div", track, { className: "dc-marks" });
    element("span", el, { textContent: "x2" });
    const legend = element("div", el, { className: "dc-legend dc-soft" });
    let playing = null;
    let sentAt = -Infinity;

    function send() {
      const value = range.valueAsNumber / 100;
      if (value === model.get("value") || performance.now() - sentAt < PATIENCE_MS) return;
      sentAt = performance.now();
      model.set("value", value);
      model.save_changes();
    }

    function stop() {
      cancelAnimationFrame(playing);
      playing = null;
      Object.assign(button, { textContent: "▶", ariaLabel: "Play from x1 to x2" });
    }

    function play() {
      const from = range.valueAsNumber % 100;
      const began = performance.now();
      Object.assign(button, { textContent: "❚❚", ariaLabel: "Pause" });
      (function advance() {
        range.value = from + (performance.now() - began) / (10 * PLAY_SECONDS);
        send();
        if (range.valueAsNumber < 100) playing = requestAnimationFrame(advance);
        else stop();
      })();
    }

    function reset() {
      stop();
      sentAt = -Infinity;
      range.value = 100 * model.get("value");
    }

    function drawMarks() {
      marks.replaceChildren();
      legend.replaceChildren();
      for (const [name, position] of Object.entries(model.get("marks"))) {
        element("i", marks, { className: `dc-mark dc-${name}` }).style.left = `${100 * position}%`;
        const entry = element("span", legend, { textContent: `${name} ${Math.round(100 * position)}%` });
        entry.prepend(element("i", entry, { className: `dc-mark dc-${name}` }));
      }
      legend.title = "Where each first changes, on the way from x1 to x2";
    }

    button.onclick = () => (playing ? stop() : play());
    range.oninput = () => (stop(), send());
    model.on("change:marks", drawMarks);
    model.on("msg:custom", ({ kind }) => {
      if (kind === "moved") reset();
      else if (sentAt > -Infinity) (sentAt = -Infinity), send();
    });
    reset();
    drawMarks();
    return stop;
  },
};
