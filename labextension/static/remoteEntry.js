// The Launcher tile. Written by hand as a module-federation container (`init` and `get`), so it needs no build.
(() => {
  const COMMAND = "deepcover-lab:open";
  const FIRST_CELL = "import deepcover_lab as dc\n\ndc.lab()";
  const ICON = `<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 48 48">
    <path d="M11 9 37 15M11 9 37 33M11 24 37 15M11 39 37 15M11 39 37 33" stroke="#9e9e9e" stroke-width="1.5"/>
    <path d="M11 24 37 33" stroke="#e69f00" stroke-width="4"/>
    <g fill="#2b8cc9"><circle cx="11" cy="9" r="5"/><circle cx="11" cy="39" r="5"/><circle cx="37" cy="15" r="5"/></g>
    <g fill="#e69f00"><circle cx="11" cy="24" r="6"/><circle cx="37" cy="33" r="6"/></g>
  </svg>`;

  let sharedScope;

  async function sharedModule(name) {
    const [provider] = Object.values(sharedScope[name] ?? {});
    return provider && (await provider.get())();
  }

  async function openLab(commands, cwd) {
    const panel = await commands.execute("notebook:create-new", { cwd, kernelName: "python3" });
    await panel.context.ready;
    panel.content.model.cells.get(0).sharedModel.setSource(FIRST_CELL);
    await panel.sessionContext.ready;
    return panel;
  }

  async function plugins() {
    const names = ["launcher", "notebook"];
    const modules = await Promise.all(names.map((name) => sharedModule(`@jupyterlab/${name}`)));
    if (!modules.every(Boolean)) return []; // an application with no Launcher, such as Voila
    const [{ ILauncher }, { NotebookActions }] = modules;

    function activate({ commands }, launcher) {
      if (!launcher) return;
      commands.addCommand(COMMAND, {
        label: "DeepCover Lab",
        caption: "Explore the coverage of a neural network in a new notebook",
        async execute({ cwd }) {
          const panel = await openLab(commands, cwd);
          // Not awaited: the Launcher stays open until the command returns.
          NotebookActions.runAll(panel.content, panel.sessionContext);
          return panel;
        },
      });
      const kernelIconUrl = `data:image/svg+xml,${encodeURIComponent(ICON)}`;
      launcher.add({ command: COMMAND, category: "Notebook", rank: 10, kernelIconUrl });
    }
    return [{ id: "deepcover-lab:tile", autoStart: true, optional: [ILauncher], activate }];
  }

  (window._JUPYTERLAB ??= {})["deepcover-lab"] = {
    init(scope) {
      sharedScope = scope;
    },
    async get() {
      const extension = { __esModule: true, default: await plugins() };
      return () => extension;
    },
  };
})();
