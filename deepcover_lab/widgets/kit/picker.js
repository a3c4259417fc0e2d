// HTML from the kernel, which hears of each click on an element with `data-pick`.

export default {
  render({ model, el }) {
    el.classList.add("dc-picker", "tex2jax_ignore", "mathjax_ignore");

    function draw() {
      const focused = el.contains(document.activeElement) && document.activeElement.dataset.pick;
      el.innerHTML = model.get("value");
      if (focused) el.querySelector(`[data-pick="${focused}"]`)?.focus({ preventScroll: true });
    }

    el.onclick = ({ target }) => {
      const picked = target.closest("[data-pick]");
      if (picked) model.send({ pick: Number(picked.dataset.pick) });
    };
    model.on("change:value", draw);
    draw();
  },
};
