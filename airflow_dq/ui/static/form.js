// Shows only the inputs of the chosen metric and rule. The others are disabled, so they are neither required nor sent.
(() => {
  const form = document.getElementById("check");
  const update = () => {
    for (const group of form.querySelectorAll("fieldset")) {
      const { part, choice, unless } = group.dataset;
      const wanted = unless
        ? !JSON.parse(unless).includes(form.elements["check.metric"].value)
        : form.elements[part].value === choice;
      group.hidden = group.disabled = !wanted;
    }
  };
  form.addEventListener("change", update);
  update();
})();
