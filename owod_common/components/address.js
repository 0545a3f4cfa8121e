// A page's state, kept after the # of its address so that Back, reloading and links all restore it.
// The state is an object of strings. `controls` show its keys, and `render` shows the rest.
function addressedState(controls, render) {
  let state = {};

  function show() {
    for (const [key, control] of Object.entries(controls)) {
      const value = state[key] ?? control.defaultValue ?? "";
      if (control.type === "checkbox") control.checked = key in state;
      else if (control.value !== value) control.value = value;
      if (control.selectedIndex < 0) {  // an address may name a choice that this page lacks
        control.value = "";
        delete state[key];
      }
    }
    render(state);
  }

  // An empty value removes its key. Back undoes a `step`; other changes amend the last one.
  function change(changes, step = true) {
    const entries = Object.entries({...state, ...changes}).filter(([, value]) => value !== "");
    state = Object.fromEntries(entries.map(([key, value]) => [key, String(value)]));
    history[step ? "pushState" : "replaceState"](null, "", `#${new URLSearchParams(state)}`);
    show();
  }

  // `resets` go with every change of a control.
  function start(resets = {}) {
    for (const [key, control] of Object.entries(controls)) {
      control.setAttribute("autocomplete", "off");  // or Back would refill it behind the state's back
      control.oninput = () => {
        const value = control.type === "checkbox" && !control.checked ? "" : control.value;
        const typing = control.tagName === "INPUT" && control.type !== "checkbox" && key in state;
        change({...resets, [key]: value}, !typing);
      };
    }
    const read = () => {
      state = Object.fromEntries(new URLSearchParams(location.hash.slice(1)));
      show();
    };
    addEventListener("popstate", read);
    read();
  }

  return {change, start};
}
