// The waits between tries to reach a server.

const [FIRST_WAIT_MS, LONGEST_WAIT_MS] = [20, 3000];

export class Backoff {
  #failures = 0;

  /** Longer each time. It ends early if `signal` is aborted. */
  wait(signal: AbortSignal): Promise<void> {
    const longest = Math.min(FIRST_WAIT_MS * 2 ** this.#failures, LONGEST_WAIT_MS);
    this.#failures += 1;
    return new Promise((resolve) => {
      const end = (): void => {
        clearTimeout(timer);
        signal.removeEventListener("abort", end);
        resolve();
      };
      // Clients that lost a server together should not all come back together.
      const timer = setTimeout(end, signal.aborted ? 0 : longest * (0.5 + Math.random() / 2));
      signal.addEventListener("abort", end);
    });
  }

  reset(): void {
    this.#failures = 0;
  }
}
