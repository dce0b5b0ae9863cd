// Draws the frames of view/web.py with vtk.js, for the report and for the live page.
window.femwalkStage = (() => {
  const { h, inject, onMounted, ref, resolveComponent, toRaw, watch } = Vue;
  const TYPES = { "<f4": Float32Array, "<u2": Uint16Array, "<u4": Uint32Array };
  // A press that moves further than this many pixels is a drag, and no click.
  const STILL = 4;
  // The pixels under a saved picture, for its key.
  const FOOT = 66;
  const ZOOM = { button: 3, action: "Zoom", scrollEnabled: true };
  const SLIDING = [{ button: 1, action: "Pan" }, ZOOM];
  const TURNING = [
    { button: 1, action: "Rotate" },
    { button: 2, action: "Pan" },
    { button: 1, action: "Pan", shift: true },
    ZOOM,
  ];
  const TRIAL = document.createElement("canvas").getContext("webgl2");
  const DRIVER = TRIAL?.getExtension("WEBGL_debug_renderer_info")?.UNMASKED_RENDERER_WEBGL;
  if (DRIVER && /swiftshader|llvmpipe|software/i.test(TRIAL.getParameter(DRIVER))) {
    // Smooth edges are slow with no graphics card, and vtk-view has no setting for them.
    const { getContext } = HTMLCanvasElement.prototype;
    HTMLCanvasElement.prototype.getContext = function (kind, settings) {
      return getContext.call(this, kind, { ...settings, antialias: false });
    };
  }
  const css = (rgb) => `rgb(${rgb.map((x) => Math.round(255 * x))})`;

  function decoded([type, columns, text]) {
    const [letters, width] = [atob(text), TYPES[type].BYTES_PER_ELEMENT];
    const bytes = new Uint8Array(letters.length);
    for (let byte = 0, from = 0; byte < width; byte++)
      for (let column = 0; column < columns; column++)
        for (let to = column * width + byte; to < bytes.length; to += columns * width)
          bytes[to] = letters.charCodeAt(from++);
    return new TYPES[type](bytes.buffer);
  }

  // VTK lists each cell as the number of its corners, and then the corners.
  function counted(cells, corners) {
    const list = new Uint32Array((cells.length / corners) * (corners + 1));
    for (let from = 0, to = 0; from < cells.length; from++) {
      if (from % corners === 0) list[to++] = corners;
      list[to++] = cells[from];
    }
    return list;
  }

  function shares(tones, whole) {
    return new Float32Array(tones).map((tone) => (tone > whole ? NaN : tone / whole));
  }

  // Fills the actor, the polygons and the array that the components round it provide.
  const Filling = {
    props: ["layer", "frame", "find"],
    setup(props) {
      const [look, data] = [inject("representation"), inject("dataset")];
      const held = {};
      function renew(name, take) {
        if (held[name] === props.layer[name]) return;
        held[name] = props.layer[name];
        if (held[name]) take(decoded(props.find(held[name])));
        data.modified();
      }
      function fill() {
        const { layer, frame } = props;
        const cells = [data.getVerts(), data.getLines(), data.getPolys()][layer.corners - 1];
        renew("points", (points) => data.getPoints().setData(points, 3));
        renew("cells", (corners) => cells.setData(counted(corners, layer.corners)));
        renew("tones", (values) =>
          data.getPointData().getScalars().setData(shares(values, frame.tones), 1),
        );
        if (layer.tones && held.colours !== String(frame.colours)) {
          held.colours = String(frame.colours);
          const last = frame.colours.length - 1;
          look.lookupTable.removeAllPoints();
          frame.colours.forEach((rgb, i) => look.lookupTable.addRGBPoint(i / last, ...rgb));
          look.lookupTable.setNanColor(...frame.blank, 1);
        }
        look.mapper.set({ scalarVisibility: !!layer.tones, interpolateScalarsBeforeMapping: true });
        look.property.setColor(...(layer.tones ? [1, 1, 1] : layer.colour));
        look.property.set({
          opacity: layer.opacity,
          lighting: layer.ambient < 1,
          ambient: layer.ambient,
          diffuse: 1 - layer.ambient,
          edgeVisibility: layer.edges,
          lineWidth: layer.edges ? 1 : layer.width,
          pointSize: layer.width,
        });
        look.dataChanged();
      }
      onMounted(() => Vue.nextTick(fill)); // once those components have set their defaults
      watch(() => props.layer, fill);
      return () => null;
    },
  };

  // Hands the view, which only the children of vtk-view are given, to the stage.
  const Finder = {
    emits: ["found"],
    setup(_, { emit }) {
      const view = inject("view");
      onMounted(() => Vue.nextTick(() => emit("found", view)));
      return () => null;
    },
  };

  function legend(frame) {
    if (frame.key.length) {
      const swatch = ([background, words]) => h("span", [h("i", { style: { background } }), words]);
      return h("div", { class: "key" }, frame.key.map(swatch));
    }
    const tick = ([place, text]) => h("span", { style: { left: `${100 * place}%` } }, text);
    const background = `linear-gradient(to right, ${frame.colours.map(css)})`;
    const bar = h("div", { class: "bar", style: { background } }, frame.ticks.map(tick));
    return h("div", { class: "key" }, frame.ticks.length ? [frame.label, bar] : []);
  }

  // The same on a canvas, from the middle of its top.
  function drawKey(pen, frame, width, words) {
    const write = (text, x, y) => ((pen.fillStyle = "#303030"), pen.fillText(text, x, y, 1.25 * width));
    Object.assign(pen, { font: "13px system-ui, sans-serif", textAlign: "center" });
    frame.key.forEach(([colour, text], i) => {
      const x = width * ((i + 0.5) / frame.key.length - 0.5);
      pen.fillStyle = colour;
      pen.fillRect(x - 11, 6, 22, 12);
      write(text, x, 34);
    });
    if (frame.ticks.length) {
      pen.fillStyle = pen.createLinearGradient(-width / 2, 0, width / 2, 0);
      frame.colours.forEach((rgb, i) => pen.fillStyle.addColorStop(i / (frame.colours.length - 1), css(rgb)));
      pen.fillRect(-width / 2, 6, width, 12);
      for (const [place, text] of frame.ticks) write(text, width * (place - 0.5), 34);
    }
    write([frame.label, words].filter(Boolean).join(", "), 0, 56);
  }

  // `arrays` and the frame's own hold the arrays by hash. A click emits the two ends of its ray,
  // and a new view the direction towards the eye.
  const Stage = {
    props: ["frame", "arrays"],
    emits: ["pick", "turn"],
    setup(props, { emit, expose }) {
      const [spots, box] = [ref([]), ref(null)];
      const find = (key) => props.frame.arrays?.[key] ?? props.arrays[key];
      let view, pressed;
      let moved = false;
      const sizes = new ResizeObserver(() => moved || aim());
      Vue.onBeforeUnmount(() => (sizes.disconnect(), (view = null)));

      function aim() {
        if (!view) return;
        const { axes, middle, reach } = props.frame;
        const { width, height } = box.value.getBoundingClientRect();
        const camera = view.renderer.getActiveCamera();
        camera.setParallelProjection(true);
        camera.setFocalPoint(...middle);
        camera.setPosition(...middle.map((x, i) => x + 4 * axes[2][i]));
        camera.setViewUp(...axes[1]);
        camera.setParallelScale(Math.max(reach[1], (reach[0] * height) / width));
        camera.setClippingRange(2, 6);
        view.renderer.updateLightsGeometryToFollowCamera();
        view.style.setCenterOfRotation(...middle);
        view.render();
        turned();
      }

      function turned() {
        if (view) emit("turn", view.renderer.getActiveCamera().getDirectionOfProjection().map((x) => -x));
      }

      // A canvas with what is on the screen, and with some `words` and the key beneath.
      function picture(words) {
        const scene = box.value.querySelector("canvas");
        const { width, height } = box.value.getBoundingClientRect();
        const [page, factor] = [document.createElement("canvas"), scene.width / width];
        Object.assign(page, { width: scene.width, height: scene.height + FOOT * factor });
        const pen = page.getContext("2d");
        pen.scale(factor, factor);
        pen.fillStyle = "white";
        pen.fillRect(0, 0, width, height + FOOT);
        view.renderWindow.render(); // WebGL keeps its pixels only until the browser has shown them
        pen.drawImage(scene, 0, 0, width, height);
        for (const { left, bottom } of spots.value) {
          pen.beginPath();
          pen.arc((parseFloat(left) * width) / 100, height - (parseFloat(bottom) * height) / 100, 5.5, 0, 7);
          pen.fillStyle = getComputedStyle(box.value.querySelector(".source")).backgroundColor;
          pen.fill();
          pen.stroke();
        }
        pen.translate(width / 2, height);
        drawKey(pen, props.frame, Math.min(420, 0.8 * width), words);
        return page;
      }
      expose({ picture });

      // Sources are dots over the canvas, so that nothing can hide them.
      function mark() {
        if (!view) return;
        const [width, height] = view.openglRenderWindow.getSize();
        spots.value = props.frame.sources.map((source) => {
          const [x, y] = view.openglRenderWindow.worldToDisplay(...source, view.renderer);
          return { left: `${(100 * x) / width}%`, bottom: `${(100 * y) / height}%` };
        });
      }

      function found(given) {
        view = given;
        view.resetCamera = aim; // vtk-view would otherwise aim by itself
        view.renderer.getActiveCamera().onModified(mark);
        view.openglRenderWindow.onModified(mark);
        sizes.observe(box.value);
      }

      // vtk.js draws without pause while a button is down, so it hears of a press only once that
      // has become a drag. A click then costs one drawing.
      function press(event) {
        if (!event.isTrusted || event.pointerType === "touch") moved = true;
        else event.stopPropagation();
        pressed = event.isTrusted ? event : null;
      }

      function move(event) {
        if (!pressed) return;
        if (Math.hypot(event.clientX - pressed.clientX, event.clientY - pressed.clientY) <= STILL) return;
        const first = pressed;
        pressed = null;
        if (first.pointerType === "touch" || !event.buttons) return;
        first.target.dispatchEvent(new PointerEvent("pointerdown", first));
      }

      function release(event) {
        const clicked = pressed && view && !event.button;
        pressed = null;
        if (!clicked) return turned();
        const { left, bottom, width } = box.value.getBoundingClientRect();
        const factor = view.openglRenderWindow.getSize()[0] / width;
        const [x, y] = [factor * (event.clientX - left), factor * (bottom - event.clientY)];
        const end = (depth) => view.openglRenderWindow.displayToWorld(x, y, depth, view.renderer);
        emit("pick", [0, 1].map((depth) => Array.from(end(depth))));
      }

      function actor(layer, number) {
        const nested = (name, settings, child) => h(resolveComponent(name), settings, () => child);
        const filling = h(Filling, { layer, frame: toRaw(props.frame), find });
        const array = nested("vtk-data-array", { registration: "setScalars" }, null);
        return h(
          resolveComponent("vtk-geometry-representation"),
          { key: `${number} ${layer.corners} ${!!layer.tones}` },
          () => nested("vtk-polydata", null, nested("vtk-point-data", null, layer.tones ? [array, filling] : filling)),
        );
      }

      watch(() => props.frame, mark);
      return () => {
        const { frame } = props;
        if (!TRIAL) return h("p", "This browser has no WebGL, so the scene cannot be shown.");
        const scene = h(
          resolveComponent("vtk-view"),
          { background: [1, 1, 1], interactorSettings: frame.flat ? SLIDING : TURNING },
          () => [h(Finder, { onFound: found }), ...frame.layers.map(actor)],
        );
        const events = {
          onPointerdownCapture: press,
          onPointermoveCapture: move,
          onPointerupCapture: release,
          onWheelCapture: () => (moved = true),
        };
        const dots = spots.value.map((style) => h("b", { class: "source", style }));
        return h("div", { class: "stage" }, [
          h("div", { class: "canvas", ref: box, ...events }, [scene, ...dots]),
          h("button", { class: "home", onClick: () => ((moved = false), aim()) }, "Reset view"),
          legend(frame),
        ]);
      };
    },
  };

  return { install: (app) => app.component("femwalk-stage", Stage) };
})();
