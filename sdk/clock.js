// The server's clock, as the client has come to know it.

export class Clock {
  #offset = -Infinity;

  /** The time in milliseconds. The device's own clock is used only until the first answer. */
  now() {
    return this.#offset > -Infinity ? performance.now() + this.#offset : Date.now();
  }

  /** A reading can only be late, by the network or a cache, so the furthest ahead is the best. @param {string | null} time */
  set(time) {
    this.#offset = Math.max(this.#offset, Date.parse(time ?? "") - performance.now() || -Infinity);
  }
}
