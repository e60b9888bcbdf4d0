// Solves a proof of work in ALTCHA's first format. It works in short slices on the page's own thread, and has its own
// SHA-256, because a shop's Content-Security-Policy may forbid workers, and a page on plain http has no crypto.subtle.

/** @typedef {{algorithm: string, challenge: string, maxNumber: number, salt: string, signature: string}} Challenge */

const slice = 10; // milliseconds of work between two pauses

/** @type {number[]} */
const primes = [];
for (let n = 2; primes.length < 64; n++) if (primes.every((prime) => n % prime)) primes.push(n);

// The constants of FIPS 180-4 are the first 32 bits of the fractions of the primes' roots.
const initial = Int32Array.from(primes.slice(0, 8), (prime) => (Math.sqrt(prime) % 1) * 2 ** 32);
const constants = Int32Array.from(primes, (prime) => (Math.cbrt(prime) % 1) * 2 ** 32);
const [state, schedule] = [new Int32Array(8), new Int32Array(64)];

/** @param {number} word @param {number} bits */
const rotate = (word, bits) => (word >>> bits) | (word << (32 - bits));

/** Mixes the block at the start of the schedule into the state. */
function compress() {
  let a = state[0], b = state[1], c = state[2], d = state[3], e = state[4], f = state[5], g = state[6], h = state[7];
  for (let i = 0; i < 64; i++) {
    if (i >= 16) {
      const x = schedule[i - 15], y = schedule[i - 2];
      schedule[i] = schedule[i - 16] + (rotate(x, 7) ^ rotate(x, 18) ^ (x >>> 3)) + schedule[i - 7] + (rotate(y, 17) ^ rotate(y, 19) ^ (y >>> 10));
    }
    const first = (h + (rotate(e, 6) ^ rotate(e, 11) ^ rotate(e, 25)) + ((e & f) ^ (~e & g)) + constants[i] + schedule[i]) | 0;
    const second = ((rotate(a, 2) ^ rotate(a, 13) ^ rotate(a, 22)) + ((a & b) ^ (a & c) ^ (b & c))) | 0;
    h = g, g = f, f = e, e = (d + first) | 0, d = c, c = b, b = a, a = (first + second) | 0;
  }
  state[0] += a, state[1] += b, state[2] += c, state[3] += d, state[4] += e, state[5] += f, state[6] += g, state[7] += h;
}

/** Returns the SHA-256 of an ASCII text as eight words, which the next call overwrites. @param {string} text */
function hash(text) {
  state.set(initial);
  for (let start = 0; start <= text.length + 8; start += 64) {
    schedule.fill(0, 0, 16);
    for (let at = start; at < start + 64 && at <= text.length; at++) {
      schedule[(at - start) >> 2] |= (at < text.length ? text.charCodeAt(at) : 0x80) << (24 - 8 * (at % 4));
    }
    if (start + 64 > text.length + 8) schedule[15] = text.length * 8;
    compress();
  }
  return state;
}

/** Lets the page draw and take input. A timer would be slowed to one a second in a hidden tab. */
function pause() {
  const { port1, port2 } = new MessageChannel();
  return new Promise((resume) => {
    port1.onmessage = () => resume(port1.close());
    port2.postMessage(null);
  });
}

/** Resolves to the proof, or to "" if the challenge has no solution. @param {Challenge} challenge */
export async function solve({ algorithm, challenge, maxNumber, salt, signature }) {
  const wanted = Int32Array.from(challenge.match(/.{8}/g) ?? [], (word) => parseInt(word, 16));
  let pauseAt = performance.now() + slice;
  for (let number = 0; number <= maxNumber; number++) {
    if (hash(salt + number).every((word, i) => word === wanted[i])) return btoa(JSON.stringify({ algorithm, challenge, number, salt, signature }));
    if (number % 100 === 0 && performance.now() > pauseAt) {
      await pause();
      pauseAt = performance.now() + slice;
    }
  }
  return "";
}
