// What every view does in the browser. Lists and forms work without it.
(() => {
  "use strict";
  const root = document.documentElement;
  // Null in a window of its own. The page may only be framed by its own origin.
  const airflow = window.frameElement && window.parent;

  function followTheme() {
    const dark = airflow.document.documentElement.classList.contains("dark");
    root.style.colorScheme = dark ? "dark" : "light";
    dispatchEvent(new Event("themechange"));
  }

  // Airflow's frame may not load a page in the window around it, so Airflow's router is asked.
  function openInAirflow(event) {
    const link = event.target.closest("a[data-airflow]");
    if (!link) return;
    event.preventDefault();
    airflow.history.pushState(null, "", link.href);
    airflow.dispatchEvent(new airflow.PopStateEvent("popstate"));
  }

  // A calendar is one stop for the Tab key. The arrow keys move within it.
  function rove(calendar) {
    const days = [...calendar.querySelectorAll("a")];
    const choose = (day) => days.forEach((one) => (one.tabIndex = one === day ? 0 : -1));
    choose(calendar.querySelector("[aria-current]") ?? days.at(-1));
    calendar.addEventListener("keydown", (event) => {
      const step = { ArrowLeft: -1, ArrowUp: -1, ArrowRight: 1, ArrowDown: 1 }[event.key];
      const day = step && days[days.indexOf(event.target) + step];
      if (!day) return;
      event.preventDefault();
      choose(day);
      day.focus();
    });
  }

  // After an action, the page comes back where it was, with Undo one Tab away.
  function resume(notice) {
    const [path, top] = JSON.parse(sessionStorage.getItem("mihari-scroll") ?? "[]");
    if (path === location.pathname) scrollTo(0, top);
    notice.focus({ preventScroll: true });
    notice.querySelector("[data-dismiss]").addEventListener("click", () => notice.remove());
  }

  if (airflow) {
    root.classList.add("framed");
    followTheme();
    const observer = new MutationObserver(followTheme);
    observer.observe(airflow.document.documentElement, { attributeFilter: ["class"] });
    addEventListener("pagehide", () => observer.disconnect());
    addEventListener("click", openInAirflow);
  }
  matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () =>
    dispatchEvent(new Event("themechange")),
  );
  // A double click is one action.
  let posting = false;
  addEventListener("pageshow", () => (posting = false));
  addEventListener("submit", (event) => {
    if (event.target.method !== "post") return;
    if (posting) event.preventDefault();
    posting = true;
    sessionStorage.setItem("mihari-scroll", JSON.stringify([location.pathname, scrollY]));
  });
  addEventListener("DOMContentLoaded", () => {
    document.querySelectorAll("[data-roving]").forEach(rove);
    document.querySelectorAll(".notice").forEach(resume);
    document.querySelector("[data-back]")?.addEventListener("click", () => history.back());
  });
})();
