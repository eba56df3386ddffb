// The token that lets a client in, and where it may be sent.

const LOOPBACK = ["localhost", "127.0.0.1", "[::1]"];

export interface TokenOptions {
  token: string;
  /** Lets the token go unencrypted to another machine, for a network that encrypts by itself. */
  allowPlaintext?: boolean;
}

/** A page may reach the host that it came from, since whoever could read the token could have changed the page. */
export function expectConfidential({ protocol, hostname, host }: URL, { allowPlaintext }: TokenOptions): void {
  const page = (globalThis as { location?: { host: string } }).location;
  const isEncrypted = protocol === "https:" || protocol === "wss:";
  if (isEncrypted || allowPlaintext || LOOPBACK.includes(hostname) || host === page?.host) return;
  throw new Error(`the token would travel unencrypted to ${host}; use TLS or a tunnel, or set allowPlaintext`);
}
