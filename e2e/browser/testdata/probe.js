// What the tests ask of a page. A function returns null for "not yet".
(() => {
  const plain = (text) => text.replace(/\s+/g, " ").trim();
  const settled = () => document.readyState === "complete" && !document.querySelector("main[aria-busy]");
  const widgets = () => [...document.querySelectorAll("doorbuster-deal")].map((e) => e.shadowRoot?.firstChild).filter(Boolean);
  const roots = () => [[...document.querySelectorAll("dialog[open]")].at(-1) ?? document, ...widgets()];
  const all = (selector) => roots().flatMap((root) => [...root.querySelectorAll(selector)]).filter((e) => e.checkVisibility());
  const allText = () => plain([document.body, ...widgets()].map((e) => e.innerText).join(" "));
  const says = (text) => allText().includes(text);

  function control(words) {
    const usable = all("a, button, .check label").filter((e) => e.ariaDisabled !== "true" && e.ariaBusy !== "true" && !e.disabled);
    const exact = usable.findLast((e) => plain(e.textContent) === words);
    return settled() ? (exact ?? usable.find((e) => plain(e.textContent).startsWith(words))) : null;
  }

  return {
    allText,
    shows: (text) => (settled() && says(text)) || null,
    lacks: (text) => (settled() && !says(text)) || null,
    text: (selector) => document.querySelector(selector)?.textContent || null,
    value: (label) => all("label").find((e) => plain(e.textContent) === label)?.control.value ?? null,
    beside: (label) => all("label").find((e) => plain(e.textContent) === label)?.parentElement.querySelector(".blame")?.textContent ?? null,
    order: () => all(".deal h2").map((e) => e.textContent).join(),
    link: (words) => control(words)?.href ?? null,
    sends: (words) => control(words)?.type === "submit" || null,
    pictured: () => all("img").some((e) => e.src.startsWith("https:") && e.naturalWidth > 0) || null,
    address: () => location.href,
    height: () => document.documentElement.scrollHeight,

    place(words) {
      const element = control(words);
      if (!element) return null;
      element.scrollIntoView({ block: "center" });
      const box = element.getBoundingClientRect();
      // A notice that comes or goes moves the page. A click that misses for that reason is held back.
      window.missed = false;
      addEventListener("click", (event) => {
        window.missed = element.isConnected && element.getBoundingClientRect().y !== box.y && !event.composedPath().includes(element);
        if (!window.missed) return;
        event.preventDefault();
        event.stopImmediatePropagation();
      }, { capture: true, once: true });
      return { X: box.x + Math.min(box.width / 2, 20), Y: box.y + box.height / 2 };
    },

    missed: () => window.missed ?? false,

    focus(words) {
      const element = control(words);
      element?.focus();
      return element === document.activeElement || null;
    },

    fill(label, value) {
      const input = all("label").find((e) => plain(e.textContent) === label)?.control;
      if (!input || !settled()) return null;
      input.value = value;
      input.dispatchEvent(new Event("input", { bubbles: true }));
      return true;
    },

    drop(name, content) {
      const [zone] = all(".drop");
      if (!zone || !settled()) return null;
      const dataTransfer = new DataTransfer();
      dataTransfer.items.add(new File([content], name));
      zone.dispatchEvent(new DragEvent("drop", { dataTransfer }));
      return true;
    },

    download(words) {
      const request = new XMLHttpRequest();
      request.open("GET", control(words).href, false);
      request.send();
      return request.responseText;
    },

    async flaws(withAxe) {
      const { violations } = withAxe === "true" ? await axe.run({ resultTypes: ["violations"], preload: false }) : { violations: [] };
      const nameless = all("a, button, input, select, textarea").filter((e) => !plain(e.labels?.[0]?.textContent ?? e.textContent));
      return [
        document.documentElement.scrollWidth > document.documentElement.clientWidth && "the page scrolls sideways",
        document.body.innerText.match(/\b(undefined|null|NaN|Invalid Date)\b|\[object/)?.[0],
        ...nameless.map((e) => `no name: ${e.outerHTML}`),
        ...violations.filter((v) => ["serious", "critical"].includes(v.impact)).map((v) => `${v.id}: ${v.nodes[0].html} ${v.nodes[0].failureSummary}`),
        ...(document.body.matches(".console") ? [] : all("button, a.button").filter((e) => e.offsetHeight < 44 && !e.closest(".sign-in")).map((e) => `too small: ${e.outerHTML}`)),
        ...all(".shop button").filter((e) => e.scrollWidth > e.clientWidth).map((e) => `its words spill out: ${e.outerHTML}`),
        ...all(".points").filter((e) => e.getBoundingClientRect().right > innerWidth || e.scrollWidth > e.clientWidth + 1).map(() => "the points are cut off"),
      ].filter(Boolean);
    },
  };
})()
