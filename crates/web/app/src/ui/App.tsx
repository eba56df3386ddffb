// The page: the list of threads beside the panes, or else what keeps the user from them.

import { LoaderCircle, X } from "lucide-preact";
import { conversations } from "../state/conversations.js";
import { isListOpen } from "../state/route.js";
import { session } from "../state/session.js";
import { dismiss, toasts } from "../state/toasts.js";
import { IconButton } from "./controls.js";
import { NewThread } from "./NewThread.js";
import { Pane } from "./Pane.js";
import { Shortcuts } from "./Shortcuts.js";
import { Sidebar } from "./Sidebar.js";
import { SignIn, Unreachable } from "./SignIn.js";

export function App() {
  const now = session.value;
  if (now.state === "connecting") return null;
  if (now.state === "signedOut") return <SignIn cause={now.cause} />;
  if (now.state === "failed") return <Unreachable cause={now.cause} />;
  const panes = conversations.value.map((conversation) => <Pane key={conversation.id} conversation={conversation} />);
  return (
    <div class="app" data-list-open={isListOpen.value}>
      <Sidebar />
      <main class="panes" data-count={panes.length}>
        {panes.length > 0 ? panes : <NewThread />}
      </main>
      <Toasts outage={now.outage} />
      <Shortcuts />
    </div>
  );
}

function Toasts({ outage }: { outage: string | undefined }) {
  return (
    <div class="toasts">
      {outage && (
        <div class="toast" role="status" title={outage}>
          <LoaderCircle class="spin" /> Reconnecting…
        </div>
      )}
      {toasts.value.map((text) => (
        <div class="toast failure" role="alert" key={text}>
          <span>{text}</span>
          <IconButton icon={X} label="Dismiss" onClick={() => dismiss(text)} />
        </div>
      ))}
    </div>
  );
}
