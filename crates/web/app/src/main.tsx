// Starts the app, and hands what the server says to the parts that keep state.

import { render } from "preact";
import { hearAboutConversations, keepConversationsOpen } from "./state/conversations.js";
import { hearAboutParents, questionHandlers } from "./state/questions.js";
import { connect, takeToken } from "./state/session.js";
import { hearAboutThreads, keepListFresh } from "./state/threads.js";
import { App } from "./ui/App.js";

const token = takeToken();
render(<App />, document.body);

const isConnected = await connect(token, {
  ...questionHandlers,
  onNotification(notification) {
    hearAboutParents(notification);
    hearAboutThreads(notification);
    hearAboutConversations(notification);
  },
});
if (isConnected) {
  keepListFresh();
  keepConversationsOpen();
}
