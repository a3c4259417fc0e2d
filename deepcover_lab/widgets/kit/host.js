// The page's half of BokehHost. Each view keeps its own copy of the kernel's Bokeh document.

const TEXT = "--jp-ui-font-color1";
const RULE = "--jp-border-color1";
const FAINT = "--jp-border-color2";
const PAPER = "--jp-layout-color1";
const THEMED = {
  text_color: TEXT,
  title_text_color: TEXT,
  label_text_color: TEXT,
  axis_label_text_color: TEXT,
  major_label_text_color: TEXT,
  group_text_color: TEXT,
  subgroup_text_color: TEXT,
  axis_line_color: RULE,
  major_tick_line_color: RULE,
  minor_tick_line_color: RULE,
  separator_line_color: RULE,
  grid_line_color: FAINT,
  outline_line_color: FAINT,
  border_line_color: FAINT,
  background_fill_color: PAPER,
  border_fill_color: PAPER,
  inactive_fill_color: PAPER,
};

const FONT = "system-ui, sans-serif"; // where Bokeh's Helvetica is missing, Firefox takes a serif
const LONGEST_TIMEOUT_MS = 2 ** 31 - 1;

const libraries = (globalThis.deepcoverBokeh ??= {}); // by version: Bokeh, or a promise of it
const themedColours = new WeakMap(); // property -> the colour that the theme last gave it

function followsTheme(property) {
  const value = property.get_value();
  const colour = value instanceof Object ? value.value : value; // a glyph's is {value} or {field}
  if (colour == null) return false;
  // figure.text() spells out its default, "black".
  const isDefault = !property.dirty || (property.attr === "text_color" && colour === "black");
  return isDefault || colour === themedColours.get(property);
}

function applyTheme(models) {
  const style = getComputedStyle(document.body);
  for (const model of models) {
    const colours = {};
    for (const [name, variable] of Object.entries(THEMED)) {
      const property = model.properties[name];
      if (!property || !followsTheme(property)) continue;
      const seeThrough = variable === PAPER && model.type !== "Legend";
      const colour = seeThrough ? "transparent" : style.getPropertyValue(variable).trim();
      if (!colour) continue;
      themedColours.set(property, colour);
      colours[name] = colour;
    }
    for (const { attr, dirty } of model) if (attr.endsWith("text_font") && !dirty) colours[attr] = FONT;
    const paper = style.getPropertyValue("--jp-layout-color0").trim();
    if (paper && model.tags.includes("paper")) colours.line_color = paper;
    model.setv(colours, { sync: false });
  }
}

// Bokeh is kept off `window`, where the user's own plots may have put another version.
function evaluate(script) {
  const scope = {};
  new Function(new TextDecoder().decode(script)).call(scope);
  // Bokeh takes a slow click or drag for a "press", and a quick second click for a "double tap", and drops both.
  const { UIGestures } = scope.Bokeh.require("core/ui_gestures");
  Object.assign(UIGestures, { press_threshold: LONGEST_TIMEOUT_MS, doubletap_threshold: 0 });
  idleSpareGlyphs(scope.Bokeh.require("models/renderers/glyph_renderer").GlyphRendererView.prototype);
  return scope.Bokeh;
}

// Bokeh updates four spare copies of each glyph, for selections and the like. A plot tagged "plain" shows none.
function idleSpareGlyphs(renderer) {
  const build = renderer.build_glyph_view;
  renderer.build_glyph_view = async function (glyph) {
    const view = await build.call(this, glyph);
    if (glyph !== this.model.glyph && this.plot_model.tags.includes("plain")) {
      view.set_data = view.set_visuals = view.after_visuals = view.map_data = () => {};
    }
    return view;
  };
}

function unpack({ json, ids }, buffers) {
  const copy = ({ buffer, byteOffset, byteLength }) => buffer.slice(byteOffset, byteOffset + byteLength);
  return [JSON.parse(json), new Map(ids.map((id, index) => [id, copy(buffers[index])]))];
}

function pack(patch) {
  const buffers = [];
  const json = JSON.stringify(patch, (_, value) =>
    value?.to_base64 ? { id: String(buffers.push(value.buffer) - 1) } : value,
  );
  return [json, buffers];
}

class HostView {
  id = crypto.getRandomValues(new Uint32Array(2)).join("-");
  outbox = [];
  paints = 0;

  constructor(widget, el) {
    this.widget = widget;
    this.el = el;
    this.places = el.childElementCount ? [...el.querySelectorAll("[data-figure]")] : [el]; // one for each figure
    for (const place of this.places) {
      place.classList.add("deepcover-host");
      place.dataset.paints = 0;
      place.style.minWidth = "1px";
      place.onkeydown = (event) => this.press(event);
      // A click ends the tooltip, which Bokeh would otherwise lay out anew within each repaint.
      place.onpointerdown = () => place.bokehView?.tool_views?.forEach((tool) => tool._move_exit?.());
    }
    el.onclick = ({ target }) => {
      const button = target.closest("[data-key]");
      if (button) this.send({ kind: "key", key: button.dataset.key, shift: false });
    };
    this.listener = (message, buffers) => this.receive(message, buffers);
    widget.on("msg:custom", this.listener);
    this.sizeObserver = new ResizeObserver(() => this.draw());
    this.sizeObserver.observe(el);
    this.themeObserver = new MutationObserver(() => this.retheme());
    this.themeObserver.observe(document.body, { attributeFilter: ["data-jp-theme-name"] });
    this.open();
  }

  send(message, buffers = []) {
    if (this.el.closest(".jupyter-widgets-disconnected")) return; // the kernel is gone
    this.widget.send({ ...message, view: this.id }, undefined, buffers);
  }

  press(event) {
    if (!this.widget.get("_keys").includes(event.key) || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    this.send({ kind: "key", key: event.key, shift: event.shiftKey });
  }

  // The first view on the page fetches Bokeh for all. If it goes away meanwhile, the next one asks.
  async open() {
    const version = this.widget.get("_bokeh_version");
    while (!this.Bokeh && !this.removed) {
      libraries[version] ??= new Promise((resolve) => {
        this.settleLibrary = (library) => {
          this.settleLibrary = null;
          if (!library) delete libraries[version];
          resolve(library);
        };
        this.send({ kind: "library" });
      });
      this.Bokeh = await libraries[version];
    }
    if (!this.removed) this.send({ kind: "open" });
  }

  receive(message, buffers) {
    if (message.to && message.to !== this.id) return;
    if (message.kind === "library") {
      this.settleLibrary?.(evaluate(buffers[0]));
    } else if (message.kind === "document" && this.Bokeh) {
      this.replace(message.edition, ...unpack(message, buffers));
    } else if (message.kind === "patch" && this.doc && message.origin !== this.id) {
      this.patch(...unpack(message, buffers));
    }
  }

  replace(edition, json, buffers) {
    this.el.style.minHeight = `${this.el.offsetHeight}px`; // the page must not jump meanwhile
    this.discard();
    const doc = this.Bokeh.require("document").Document.from_json(json, [], buffers);
    this.doc = doc;
    this.texts = doc.roots().find(({ name }) => name === "sheet");
    for (const place of this.places) place.bokehDocument = doc;
    this.edition = edition;
    this.adopt(doc.all_models);
    doc.on_change((event) => doc === this.doc && this.post(event));
    this.write();
    this.draw();
  }

  patch(json, buffers) {
    const before = this.doc.all_models;
    this.doc.apply_json_patch(json, buffers);
    const added = [...this.doc.all_models].filter((model) => !before.has(model));
    if (added.length) {
      // Bokeh would keep the replaced models until patches pause for half a minute.
      this.doc.freeze_all_models(() => {});
      this.adopt(added);
    }
    this.write();
    if (json.events.some(({ model }) => model?.id !== this.texts?.id)) this.countPaint();
  }

  // A Sheet's texts travel in its document.
  write() {
    for (const [name, [text]] of Object.entries(this.texts?.data ?? {})) {
      const place = this.el.querySelector(`[data-text="${name}"], [data-class="${name}"]`);
      if (place.written !== text) place[place.dataset.class ? "className" : "innerHTML"] = place.written = text;
    }
  }

  adopt(models) {
    applyTheme(models);
    this.doc.create_json_patch([]); // marks them as known to the kernel, so they are never sent back whole
  }

  retheme() {
    if (this.doc) applyTheme(this.doc.all_models);
  }

  post(event) {
    if (!event.sync || this.outbox.push(event) > 1) return;
    queueMicrotask(() => {
      const events = this.outbox.splice(0);
      if (!events.length) return;
      const [json, buffers] = pack(this.doc.create_json_patch(events));
      this.send({ kind: "patch", edition: this.edition, json }, buffers);
    });
  }

  // Bokeh measures as it builds, so a view in a hidden tab waits until it is shown.
  async draw() {
    const { doc, el } = this;
    if (!doc || this.views || !el.offsetWidth) return;
    this.views = this.Bokeh.require("embed/standalone").add_document_standalone(doc, el, this.places);
    const views = await this.views;
    if (doc !== this.doc) return;
    this.places.forEach((place, i) => (place.bokehView = views.get(doc.roots()[i])));
    await this.countPaint();
    el.style.minHeight = "";
  }

  async countPaint() {
    for (const { bokehView: view } of this.places) {
      if (!view) return;
      for (let ready; ready !== view.ready; ) await (ready = view.ready);
    }
    this.paints++;
    for (const place of this.places) place.dataset.paints = this.paints;
  }

  discard() {
    const { doc, views } = this;
    this.doc = this.views = this.texts = null;
    for (const place of this.places) place.bokehDocument = place.bokehView = null;
    this.outbox.length = 0;
    if (!doc) return;
    const { documents } = this.Bokeh.require("document");
    documents.splice(documents.indexOf(doc), 1);
    views?.then((manager) => manager.clear());
  }

  remove() {
    this.removed = true;
    this.settleLibrary?.(null);
    this.widget.off("msg:custom", this.listener);
    this.sizeObserver.disconnect();
    this.themeObserver.disconnect();
    this.discard();
  }
}

export default {
  initialize({ model }) {
    if (!model.get("_library")) return; // only a Preload has it
    libraries[model.get("_bokeh_version")] ??= evaluate(model.get("_library"));
    model.send({ kind: "loaded" });
  },

  render({ model, el, host }) {
    if (model.get("_markup")) {
      el.classList.add("dc-sheet", "tex2jax_ignore", "mathjax_ignore");
      el.innerHTML = model.get("_markup");
    }
    const inset = model.get("inset");
    if (inset) host.getWidget(inset).then(({ render }) => render({ el: el.querySelector("[data-inset]") }));
    const view = new HostView(model, el);
    return () => view.remove();
  },
};
