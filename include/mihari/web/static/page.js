// What every view does in the browser. Lists and forms work without it.
"use strict";
const page = (() => {
  const root = document.documentElement;
  // Null in a window of its own. The page may only be framed by its own origin.
  const airflow = window.frameElement && window.parent;
  // Where Airflow's own address follows the frame's, it is this and then the frame's.
  const prefix = airflow && root.dataset.framed;
  const framed = (url) => prefix + url.pathname + url.search + url.hash;

  function followTheme() {
    const dark = airflow.document.documentElement.classList.contains("dark");
    root.style.colorScheme = dark ? "dark" : "light";
    dispatchEvent(new Event("themechange"));
  }

  // Airflow's frame may not load a page in the window around it, so Airflow's router is asked.
  function routeAirflow(address) {
    airflow.history.pushState(null, "", address);
    airflow.dispatchEvent(new airflow.PopStateEvent("popstate"));
  }

  // A reload gives Airflow a new frame, in which Back cannot retrace the old one's steps.
  // So each step is made in Airflow's own history, and Airflow moves the frame.
  function open(url) {
    if (!prefix) location.assign(url);
    else if (url.href === location.href) location.reload();
    else routeAirflow(framed(url));
  }

  // Change the address in place, for a reload and for the way back.
  function remember(url) {
    history.replaceState(null, "", url);
    if (prefix) airflow.history.replaceState(airflow.history.state, "", framed(url));
  }

  const isView = (url) => url.pathname.startsWith(root.dataset.home) && !url.pathname.endsWith(".csv");

  function follow(event) {
    const link = event.target.closest("a[href]:not(.skip)");
    if (!link) return;
    if ("airflow" in link.dataset) routeAirflow(link.href);
    else if (isView(link)) open(new URL(link.href));
    else return;
    event.preventDefault();
  }

  function search(event) {
    const url = new URL(event.submitter?.getAttribute("formaction") ?? event.target.action, location);
    if (!isView(url)) return;
    event.preventDefault();
    url.search = new URLSearchParams(new FormData(event.target));
    open(url);
  }

  // An action leaves no step in the history, and a double click is one action.
  let posting = "idle";
  async function act(event) {
    if (posting === "refused") return;
    event.preventDefault();
    if (posting === "busy") return;
    posting = "busy";
    const { target: form, submitter } = event;
    const body = new URLSearchParams(new FormData(form, submitter));
    const answer = await fetch(form.action, { method: "POST", body, redirect: "manual" }).catch(() => null);
    if (answer?.type !== "opaqueredirect") {
      // Sent the plain way, it gets the page that says what is wrong.
      posting = "refused";
      form.requestSubmit(submitter);
    } else if (new URL(body.get("back"), location).pathname === location.pathname) {
      sessionStorage.setItem("mihari-scroll", JSON.stringify([location.pathname, scrollY]));
      location.reload();
    } else {
      location.replace(body.get("back"));
    }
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
    addEventListener("click", follow);
  }
  matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () =>
    dispatchEvent(new Event("themechange")),
  );
  addEventListener("pageshow", () => (posting = "idle"));
  addEventListener("submit", (event) => (event.target.method === "post" ? act : search)(event));
  addEventListener("DOMContentLoaded", () => {
    document.querySelectorAll("[data-roving]").forEach(rove);
    document.querySelectorAll(".notice").forEach(resume);
    document.querySelector("[data-back]")?.addEventListener("click", () => history.back());
  });
  return { open, remember };
})();
