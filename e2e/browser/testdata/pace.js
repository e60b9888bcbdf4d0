// Tries the rules of sdk/pace.js, and resolves to the cases that fail. Times are in seconds after the last reading.

(async () => {
  const { Pace, nextLook, nextLookAtDraw } = await import(new URL("sdk/pace.js", location.href));
  const { refusedAs } = await import(new URL("sdk/state.js", location.href));
  const last = Date.UTC(2030, 0);
  const at = (seconds) => new Date(last + 1000 * seconds).toISOString();
  const status = (state, more) => ({ state, allocation: "first_come", held: 0, starts_at: null, now: at(0), ...more });
  const opensIn = (seconds, more) => status("upcoming", { starts_at: at(seconds), ...more });
  const lost = (more) => refusedAs(opensIn(-5, more), "sold_out", last + 1000);
  const line = { allocation: "line" };
  const [quick, slow] = [[4, 6], [15, 22.5]];

  const cases = [
    ["an open sale", status("open"), quick],
    ["a pause", status("paused"), quick],
    ["a long countdown", opensIn(3600), slow],
    ["the last look", opensIn(14), [4, 12]],
    ["the opening", opensIn(7), [11, 13]],
    ["a stale countdown", opensIn(-1), quick],
    ["a sell-out", status("sold_out"), slow],
    ["unpaid orders", status("sold_out", { held: 1 }), quick],
    ["the next round", status("sold_out", { next_round_at: at(7) }), [11, 13]],
    ["a loser", lost(), [16, 23.5]],
    ["a loser, with holds", lost({ hold_seconds: 60 }), [5, 7]],
    ["a loser, with rounds", lost({ next_round_at: at(-5) }), [5, 7]],
    ["a waiting list to join", status("sold_out", { allocation: "waitlist" }), quick],
    ["a line to join", opensIn(3600, line), quick],
    ["a line that takes entries soon", opensIn(3600, { ...line, entries_open_at: at(14) }), [4, 12]],
    ["a line that was joined", opensIn(3600, line), slow, { status: "entered" }],
    ["the end", status("ended"), [Infinity, Infinity]],
    ["a draw", opensIn(7, line), [9, 11], undefined, nextLookAtDraw],
    ["a draw that is late", opensIn(-1, line), quick, undefined, nextLookAtDraw],
    ["a draw that waits for its value", opensIn(-3600, line), [30, 45], undefined, nextLookAtDraw],
  ];
  return cases.flatMap(([name, coupon, [from, to], entry, rule = nextLook]) => {
    const times = Array.from({ length: 200 }, () => {
      const pace = new Pace();
      pace.answered(last);
      return (rule(pace, coupon, entry) - last) / 1000;
    });
    const stray = times.find((time) => !(time >= from && time <= to));
    return stray === undefined ? [] : `${name}: read after ${stray} s, want ${from} to ${to}`;
  });
})()
