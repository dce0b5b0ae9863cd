// Steps through a report's frames: on the stage if the page has one, or else as images.
(async () => {
  const element = (id) => document.getElementById(id);
  const [choice, step, play] = ["series", "step", "play"].map(element);
  const MILLISECONDS_A_FRAME = 600;
  const packed = Uint8Array.from(atob(element("packed").textContent), (letter) => letter.charCodeAt());
  const unpacked = new Blob([packed]).stream().pipeThrough(new DecompressionStream("gzip"));
  const code = await new Response(unpacked).text();
  document.body.appendChild(Object.assign(document.createElement("script"), { text: code }));
  const { series, arrays } = femwalkData;
  if (!series.length) return;
  element("steps").hidden = false;

  let present;
  if (window.femwalkStage) {
    const shown = Vue.shallowRef(series[0][1][0]);
    const page = () => Vue.h(Vue.resolveComponent("femwalk-stage"), { frame: shown.value, arrays });
    Vue.createApp({ render: page }).use(vue_vtk).use(femwalkStage).mount("#scene");
    present = (frame) => (shown.value = frame);
  } else {
    const image = element("scene").appendChild(new Image());
    present = (frame) => Object.assign(image, { src: frame.image, alt: frame.title });
  }

  function update() {
    const frames = series[choice.selectedIndex][1];
    step.max = frames.length - 1;
    step.hidden = play.hidden = frames.length < 2;
    present(frames[step.value]);
    element("caption").textContent = frames[step.value].title;
  }

  let timer = null;
  function advance() {
    step.value = (Number(step.value) + 1) % (Number(step.max) + 1);
    update();
  }
  play.onclick = () => {
    timer = timer === null ? setInterval(advance, MILLISECONDS_A_FRAME) : clearInterval(timer) ?? null;
    play.textContent = timer === null ? "Play" : "Pause";
  };
  for (const [name] of series) choice.add(new Option(name));
  choice.hidden = series.length < 2;
  choice.onchange = step.oninput = update;
  update();
})();
