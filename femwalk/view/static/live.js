// The live page. `shown` is the server's last answer, and the only copy of the state: the controls,
// the picture and the files all come from it. `changes` are what the user has asked for since.
Vue.createApp({
  setup() {
    const { computed, reactive, ref, shallowRef, toRaw } = Vue;
    // While a slider is dragged, an answer that comes within so many milliseconds is waited for.
    const PATIENCE = 400;
    const [shown, stage, faults] = [shallowRef(null), ref(null), ref([])];
    const [changes, open] = [reactive({}), reactive({})];
    let patience = null;

    // The answer to a request that stands under this `sign`, or null if a newer one replaces it.
    async function post(sign, address, request, read) {
      open[sign]?.abort();
      const own = (open[sign] = new AbortController());
      try {
        const answer = await fetch(address, { method: "POST", body: JSON.stringify(request), signal: own.signal });
        const content = await answer[answer.ok ? read : "text"]();
        return own.signal.aborted ? null : answer.ok ? { content } : { fault: content };
      } catch {
        return own.signal.aborted ? null : { fault: "The server does not answer. Is femwalk view still running?" };
      } finally {
        if (open[sign] === own) delete open[sign];
      }
    }

    // Asks for the page after some changes. Arrays that the tab holds are not sent again.
    async function ask(sign, asked, traced) {
      const held = shown.value?.frame.arrays ?? {};
      const request = { state: shown.value?.state ?? null, changes: asked, traced, held: Object.keys(held) };
      const answer = await post(sign, "shown", request, "json");
      if (answer?.content) {
        const { frame, arrays } = answer.content;
        const used = frame.layers.flatMap(({ points, cells, tones }) => [points, cells, tones]).filter(Boolean);
        frame.arrays = Object.fromEntries(used.map((key) => [key, arrays[key] ?? held[key]]));
      }
      return answer;
    }

    async function update() {
      const asked = { ...toRaw(changes) };
      clearTimeout(patience);
      patience = setTimeout(() => ((patience = null), differs(asked) && update()), PATIENCE);
      const answer = await ask("Solving…", asked, false);
      if (!answer) return;
      clearTimeout(patience);
      patience = null;
      for (const key in asked) if (toRaw(changes)[key] === asked[key]) delete changes[key];
      faults.value = answer.fault ? [answer.fault] : [];
      shown.value = answer.content ?? shown.value;
      if (Object.keys(changes).length) update();
      else if (answer.content?.state.paths && answer.content.acting.paths) trace();
    }

    async function trace() {
      const answer = await ask("Finding paths…", {}, true);
      if (answer?.fault) faults.value = [`There are no paths: ${answer.fault}`];
      else if (answer) shown.value = { ...shown.value, frame: answer.content.frame };
    }

    const differs = (asked) => Object.keys(changes).some((key) => toRaw(changes)[key] !== asked[key]);

    function change(more) {
      Object.assign(changes, more);
      open["Finding paths…"]?.abort();
      if (patience === null) update();
    }

    // A cut solid is opened anew only when the eye has gone to the other side of the cut.
    let eye = [];
    function turn(towards) {
      eye = towards;
      const { state, acting, frame } = shown.value;
      const across = "xyz".indexOf(state.axis);
      const before = state.eye.length ? state.eye : frame.axes[2];
      if (acting.cut && state.mode === "clip" && before[across] * eye[across] < 0) change({ eye });
    }

    function offer(blob, name) {
      const address = URL.createObjectURL(blob);
      Object.assign(document.createElement("a"), { href: address, download: name }).click();
      setTimeout(() => URL.revokeObjectURL(address), 60000);
    }

    async function saveField() {
      const { state, file } = shown.value;
      const answer = await post(`Saving ${file}…`, "field", { state }, "blob");
      if (answer?.fault) faults.value = [...faults.value, answer.fault];
      else if (answer) offer(answer.content, `${file}.vtu`);
    }

    function savePicture() {
      const { words, file } = shown.value;
      stage.value.picture(Object.values(words).join(", ")).toBlob((blob) => offer(blob, `${file}.png`));
    }

    update();
    return {
      shown, stage, turn, saveField, savePicture,
      change: (more) => change(eye.length ? { eye, ...more } : more),
      pick: (ray) => shown.value.acting.click && change({ ray }),
      wish: computed(() => ({ ...shown.value.state, ...shown.value.sliders, ...changes })),
      acting: computed(() => shown.value?.acting ?? {}),
      words: computed(() => shown.value.words),
      busy: computed(() => Object.keys(open)),
      notes: computed(() => [...faults.value, ...(shown.value?.notes ?? [])]),
    };
  },
}).use(vue_vtk).use(femwalkStage).mount("#page");
