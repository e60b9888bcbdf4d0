// Gives a page a clock that stands still until the test moves it, and makes every random choice the middle one.
(() => {
  const [realFetch, realTimeout, born] = [fetch, setTimeout, Date.now()];
  const timers = new Map();
  let [now, lastID, underWay] = [0, 0, 0];

  const schedule = (repeats) => (run, delay = 0) => {
    timers.set(++lastID, { run, due: now + delay, every: repeats && delay });
    return lastID;
  };
  const cancel = (id) => timers.delete(id);
  Object.assign(window, { setTimeout: schedule(false), setInterval: schedule(true), clearTimeout: cancel, clearInterval: cancel });
  performance.now = () => now;
  Date.now = () => born + now;
  Math.random = () => 0.5;

  // A stream never ends, so it holds the clock for good, and the test fails.
  window.fetch = async (...request) => {
    underWay++;
    try {
      const response = await realFetch(...request);
      const body = await response.clone().text();
      response.text = async () => body;
      response.json = async () => JSON.parse(body);
      return response;
    } finally {
      underWay--;
    }
  };

  async function settle() {
    do await new Promise((wake) => realTimeout(wake));
    while (underWay > 0);
  }

  /** Runs the timers of the next seconds. No time passes while a request is under way. */
  window.passSeconds = async (seconds) => {
    const end = now + seconds * 1000;
    for (await settle(); ; await settle()) {
      const [id, timer] = [...timers].sort(([, a], [, b]) => a.due - b.due)[0] ?? [];
      if (!timer || timer.due > end) break;
      now = Math.max(now, timer.due);
      if (timer.every) timer.due += timer.every;
      else timers.delete(id);
      timer.run();
    }
    now = end;
    return true;
  };
})();
