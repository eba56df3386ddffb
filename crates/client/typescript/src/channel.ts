// A queue that turns pushed values into an async iterator.

/** For one reader. Once that stops reading, nothing more is kept. */
export class Channel<T> implements AsyncIterable<T> {
  #unread: T[] = [];
  #end: { failure?: { cause: unknown } } | undefined;
  #wake = (): void => {};

  push(value: T): void {
    if (this.#end) return;
    this.#unread.push(value);
    this.#wake();
  }

  /** The reader still gets what was pushed before. */
  end(failure?: { cause: unknown }): void {
    this.#end ??= { failure };
    this.#wake();
  }

  async *[Symbol.asyncIterator](): AsyncGenerator<T, void, undefined> {
    try {
      while (this.#unread.length > 0 || !this.#end) {
        if (this.#unread.length === 0) await new Promise<void>((wake) => (this.#wake = wake));
        yield* this.#unread.splice(0);
      }
      if (this.#end.failure) throw this.#end.failure.cause;
    } finally {
      this.end();
      this.#unread = [];
    }
  }
}
