// Sends the chosen file a piece at a time, each when the kernel asks for it.

const PIECE = 2 * 2 ** 20; // bytes; Jupyter drops the connection at a message of 10 MB

export default {
  render({ model, el }) {
    const input = Object.assign(document.createElement("input"), { type: "file", hidden: true });
    const button = Object.assign(document.createElement("button"), { textContent: "Upload…" });
    button.className = "jupyter-button";
    button.style.width = "100%";
    button.setAttribute("aria-label", model.get("description"));
    el.append(button, input);

    let file, id;
    button.onclick = () => input.click();
    input.onchange = () => {
      if (!input.files.length) return;
      [file] = input.files;
      id = crypto.getRandomValues(new Uint32Array(2)).join("-");
      model.send({ kind: "start", id, name: file.name, size: file.size });
      input.value = "";
    };
    const sendPiece = async (request) => {
      if (request.id !== id) return;
      try {
        const piece = await file.slice(request.offset, request.offset + PIECE).arrayBuffer();
        model.send({ kind: "piece", id: request.id }, undefined, [piece]);
      } catch (error) {
        model.send({ kind: "unreadable", id: request.id, reason: error.message });
      }
    };
    model.on("msg:custom", sendPiece);
    return () => model.off("msg:custom", sendPiece);
  },
};
