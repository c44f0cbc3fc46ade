// Makes the page a part of the Airflow window that frames it.
(() => {
  const root = document.documentElement;
  const framed = window.parent !== window;
  const outer = window.parent.document.documentElement;
  const { root: ours, method } = document.currentScript.dataset;
  // A tab of a DAG, a run or a task, and not the entry in Airflow's navigation.
  const inTab = framed && /\/plugin\/[\w-]+-quality\/?$/.test(window.parent.location.pathname);
  const system = matchMedia("(prefers-color-scheme: dark)");

  // Airflow's theme is a class on its root element, whatever the system prefers.
  const followTheme = () => {
    root.classList.toggle("dark", framed ? outer.classList.contains("dark") : system.matches);
    document.dispatchEvent(new Event("dq:theme"));
  };
  root.classList.toggle("in-tab", inTab);
  followTheme();
  if (framed) new MutationObserver(followTheme).observe(outer, { attributeFilter: ["class"] });
  else system.addEventListener("change", followTheme);

  // A framed page cannot target the top window, so links to Airflow's own pages go through Airflow's router.
  document.addEventListener("click", (event) => {
    const link = event.target.closest("a[data-airflow]");
    if (!link || !framed || event.ctrlKey || event.metaKey || event.shiftKey) return;
    event.preventDefault();
    const go = () => {
      window.parent.history.pushState(null, "", link.href);
      window.parent.dispatchEvent(new PopStateEvent("popstate"));
    };
    // When a frame has loaded, Airflow moves to the frame's address, which would undo an earlier click.
    if (document.readyState === "complete") go();
    else window.frameElement.addEventListener("load", go, { once: true });
  });

  // Airflow's address is made to name the framed page, so that a link or a reload comes to it. A tab has it in the
  // fragment. The entry in the navigation has it after the route, where Airflow itself reads it only from 3.3.2.
  const route = framed && window.parent.location.pathname.match(/^.*?\/plugin\/quality(?=\/|$)/)?.[0];
  if ((inTab || route) && method === "GET") {
    const frame = window.frameElement;
    const { location: outside, history } = window.parent;
    const here = location.pathname + location.search;
    const kept = inTab ? outside.hash.slice(1) : outside.pathname.slice(route.length) + outside.search;
    const first = frame.dataset.opened !== frame.src;
    frame.dataset.opened = frame.src;
    if (first && kept !== here && kept.startsWith(ours) && new URL(kept, location.href).pathname.startsWith(ours)) {
      location.replace(kept);
    } else if (inTab) {
      const place = location.href === frame.src ? "" : `#${here}`;
      history.replaceState(history.state, "", outside.pathname + outside.search + place);
    } else {
      history.replaceState(history.state, "", route + here + location.hash);
    }
  }

  // Airflow does not ask again about a task that has failed, so its header stays on Failed until its window is reloaded.
  document.addEventListener("DOMContentLoaded", () => {
    const now = document.querySelector("[data-task]")?.dataset;
    if (!inTab || !now || method !== "GET") return;
    if (decodeURIComponent(now.task) !== decodeURIComponent(window.parent.location.pathname)) return;
    const seen = window.frameElement.dataset;
    const failed = now.state === "failed" ? `${now.task} ${now.try}` : "";
    const changed = seen.failed?.startsWith(`${now.task} `) && seen.failed !== failed;
    seen.failed = failed;
    if (changed) window.parent.location.reload();
  });

  // Back must not bring a page out of the browser's memory: its reader may have signed out since.
  window.addEventListener("pageshow", (event) => event.persisted && location.reload());

  // A page that waits for a task follows it, unless the reader has opened something on it.
  const following = setInterval(() => {
    if (document.querySelector("[data-reload]") && !document.hidden && !document.querySelector("details[open]")) {
      clearInterval(following); // Or a server that takes longer than this to answer would be interrupted for ever.
      window.location.replace(document.querySelector("[data-reload]").dataset.reload);
    }
  }, 5000);
  // Nor must it interrupt a page that the reader has asked for.
  window.addEventListener("beforeunload", () => clearInterval(following));

  // On a phone a table's rows are stacked, and each cell shows its column's heading.
  document.addEventListener("DOMContentLoaded", () => {
    for (const cell of document.querySelectorAll(".records > tbody > tr > td")) {
      const heading = cell.closest("table").tHead.rows[0].cells[cell.cellIndex];
      if (heading && !heading.querySelector(".unseen")) cell.dataset.label = heading.textContent;
      if (!cell.innerHTML.trim()) cell.replaceChildren();
    }
  });

  document.addEventListener("change", (event) => {
    if (event.target.matches(".filters select")) event.target.form.requestSubmit();
  });
})();
