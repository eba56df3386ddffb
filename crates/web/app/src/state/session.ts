// The token, and the connection to the server that this page came from.

import { AccessError, type ClientOptions, httpTransport, Latigo } from "@latigo/sdk";
import { signal } from "@preact/signals";
import { messageOf } from "../text/format.js";

/** Storage belongs to one origin. A cookie would be sent to every port of this host, whatever listens there. */
const TOKEN_KEY = "latigo.token";

export type Session =
  | { state: "connecting" }
  | { state: "signedOut"; cause?: string }
  | { state: "failed"; cause: string }
  | { state: "connected"; outage?: string };

export const session = signal<Session>({ state: "connecting" });
let client: Latigo | undefined;

/** The token of a sign-in link, which is then taken out of the address bar, or else the stored one. */
export function takeToken(): string | null {
  const linked = () => location.hash.match(/^#token=(.+)/)?.[1];
  // Opening the link in a tab that already shows the app loads nothing by itself.
  addEventListener("hashchange", () => linked() && location.reload());
  const token = linked();
  if (token) history.replaceState(null, "", location.pathname);
  return token ? decodeURIComponent(token) : localStorage.getItem(TOKEN_KEY);
}

export async function connect(token: string | null, options: ClientOptions): Promise<boolean> {
  if (!token) {
    session.value = { state: "signedOut" };
    return false;
  }
  try {
    client = await Latigo.connect(httpTransport(new URL(".", location.href), { token }), {
      ...options,
      leaveUnhandled: true,
      onNotification(notification) {
        const { method, params } = notification;
        if (method === "latigo/connection") session.value = { state: "connected", outage: params.cause ?? undefined };
        options.onNotification?.(notification);
      },
    });
  } catch (error) {
    end(error);
    return false;
  }
  localStorage.setItem(TOKEN_KEY, token);
  session.value = { state: "connected" };
  void client.closed.then(end);
  return true;
}

export const request: Latigo["request"] = (method, ...params) => {
  if (!client) throw new Error("not connected yet");
  return client.request(method, ...params);
};

export function signOut(): void {
  localStorage.removeItem(TOKEN_KEY);
  location.replace(location.pathname);
}

function end(error: unknown): void {
  const cause = error instanceof Error ? error.cause : undefined;
  session.value =
    cause instanceof AccessError
      ? { state: "signedOut", cause: cause.message }
      : { state: "failed", cause: messageOf(error) };
}
