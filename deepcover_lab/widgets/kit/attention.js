// Keeps the user's keys and shift-clicks inside the lab, and scrolls to the answer to what they did there.

const LAB = ".jupyter-widgets.dc-lab";
const SETTLE_MS = 1500; // an answer may still be growing, or its tab opening
const PAUSE_MS = 150;

function outermostLab(node) {
  const lab = node?.closest?.(LAB);
  return lab && (outermostLab(lab.parentElement) ?? lab);
}

function keepInside(event) {
  const savesNotebook = (event.ctrlKey || event.metaKey) && event.key === "s";
  if (event.type === "keydown" ? !savesNotebook : event.shiftKey) event.stopPropagation();
}

// Without its kernel a lab shrinks to one line, which would leave the page scrolled far past it.
function keepInView(lab) {
  let wasInView;
  const observer = new IntersectionObserver(([{ isIntersecting }]) => {
    wasInView = isIntersecting;
  });
  observer.observe(lab);
  new MutationObserver((_, watcher) => {
    if (!lab.classList.contains("jupyter-widgets-disconnected")) return;
    if (wasInView) lab.scrollIntoView({ block: "center" });
    observer.disconnect();
    watcher.disconnect();
  }).observe(lab, { attributeFilter: ["class"] });
}

// Once a page. `action.lab` is the lab that the user last touched, until they scroll or go elsewhere.
function watchPage() {
  const page = { action: {} };
  function notice({ type, target }) {
    const lab = outermostLab(target);
    page.action = { lab };
    if (!lab) return;
    lab.addEventListener("keydown", keepInside);
    if (lab !== page.touched) keepInView((page.touched = lab));
    lab.addEventListener("mousedown", keepInside);
    lab.tabIndex = -1; // or a click on text or a tab leaves the focus on the cell, where keys are commands
    if (type === "pointerdown" && !lab.contains(document.activeElement)) lab.focus({ preventScroll: true });
  }
  addEventListener("pointerdown", notice, true);
  addEventListener("keydown", notice, true);
  for (const type of ["wheel", "touchmove"]) addEventListener(type, () => (page.action = {}), true);
  return page;
}

export default {
  render({ model }) {
    const page = (globalThis.deepcoverPage ??= watchPage());

    function reveal() {
      const { action } = page;
      const { classes = [] } = model.get("wanted");
      const began = performance.now();
      setTimeout(function scroll() {
        if (page.action !== action || model.get("wanted").classes !== classes) return;
        for (const name of classes.toReversed()) {
          const answer = action.lab?.querySelector(`.${name}`);
          answer?.scrollIntoView({ block: answer.offsetHeight > 0.8 * innerHeight ? "start" : "nearest" });
        }
        if (performance.now() < began + SETTLE_MS) setTimeout(scroll, PAUSE_MS);
      }, PAUSE_MS);
    }

    model.on("change:wanted", reveal);
    reveal();
  },
};
