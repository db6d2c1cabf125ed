// Stock chat clients on a real server. `useChat` is the AI SDK's `AbstractChat` with React's state.
import { randomUUID } from "node:crypto";
import { HttpAgent } from "@ag-ui/client";

let client;
let running;
// Every request's body and every byte that the server sent.
let wire;

async function overheard(url, options) {
  if (options.body) wire.sent.push(options.body);
  const response = await fetch(url, options);
  if (!response.body) return response;
  const decoder = new TextDecoder();
  const listener = new TransformStream({
    transform(bytes, stream) {
      wire.heard += decoder.decode(bytes, { stream: true });
      stream.enqueue(bytes);
    },
  });
  return new Response(response.body.pipeThrough(listener), response);
}

export async function openUseChat(version, api, headers, id) {
  const { AbstractChat, DefaultChatTransport, validateUIMessages } = await import(version);
  wire = { sent: [], heard: "" };
  const loaded = await (await overheard(`${api}/${encodeURIComponent(id)}`, { headers })).json();
  const { messages = [] } = loaded;
  const state = {
    status: "ready",
    messages: messages.length ? await validateUIMessages({ messages }) : [],
    pushMessage: (message) => (state.messages = [...state.messages, structuredClone(message)]),
    popMessage: () => state.messages.pop(),
    replaceMessage: (at, message) => (state.messages[at] = structuredClone(message)),
    snapshot: (value) => structuredClone(value),
  };
  let screen = loaded.state;
  const chat = new (class extends AbstractChat {})({
    id,
    state,
    transport: new DefaultChatTransport({ api, headers, fetch: overheard }),
    onData: ({ type, data }) => type === "data-state" && (screen = data),
  });
  const shown = (part) => (part.type === "file" ? "file" : `${part.type.slice(5)}: ${part.data.text}`);
  client = {
    say: (text, tutorlog, photo) => {
      const files = photo ? [{ type: "file", mediaType: "image/png", url: photo }] : [];
      return chat.sendMessage({ text, files, metadata: tutorlog && { tutorlog } });
    },
    command: (tutorlog) => chat.sendMessage(undefined, { body: { tutorlog } }),
    regenerate: () => chat.regenerate(),
    edit: (text, back) => {
      const { id: messageId } = chat.messages.filter(({ role }) => role === "user").at(-back);
      return chat.sendMessage({ text, messageId });
    },
    rejoin: () => chat.resumeStream(),
    leave: () => chat.stop(),
    view: () => ({
      lines: chat.messages.flatMap(({ role, parts }) =>
        parts
          .filter(({ data }) => !(data && role === "user"))
          .map((part) => (part.type === "text" ? `${role}: ${part.text}` : shown(part))),
      ),
      state: screen,
      error: chat.error?.message,
    }),
  };
  return view();
}

export async function openAgUi(url, headers, threadId) {
  wire = { sent: [], heard: "" };
  const agent = new HttpAgent({ url, headers, threadId, fetch: overheard });
  let error;
  const run = (tutorlog) => {
    error = undefined;
    const onRunErrorEvent = ({ event }) => void (error = event.message);
    const onRunFailed = (failed) => ((error = failed.error.message), { stopPropagation: true });
    return agent.runAgent({ forwardedProps: { tutorlog } }, { onRunErrorEvent, onRunFailed });
  };
  const backTo = (back) => {
    const message = agent.messages.filter(({ role }) => role === "user").at(-back);
    return [agent.messages.slice(0, agent.messages.indexOf(message)), message];
  };
  const shown = ({ role, content, activityType }) => {
    if (activityType) return [`${activityType}: ${content.text}`];
    if (!Array.isArray(content)) return [`${role}: ${content}`];
    return content.map(({ text }) => (text ? `${role}: ${text}` : "file"));
  };
  client = {
    say: (text, tutorlog, photo) => {
      const source = { type: "data", mimeType: "image/png", value: photo?.split(",")[1] };
      const content = photo ? [{ type: "image", source }, { type: "text", text }] : text;
      agent.addMessage({ id: randomUUID(), role: "user", content });
      return run(tutorlog);
    },
    command: run,
    regenerate: () => {
      agent.setMessages(backTo(1).flat());
      return run({ type: "regenerate" });
    },
    edit: (content, back) => {
      const [before, message] = backTo(back);
      agent.setMessages([...before, { ...message, content }]);
      return run();
    },
    rejoin: () => run(),
    leave: () => agent.abortRun(),
    view: () => ({ lines: agent.messages.flatMap(shown), state: agent.state, error }),
  };
  return view();
}

export const view = () => ({ ...client.view(), ...wire });

// Starts an action, and answers once the screen shows these words.
export async function until(words, action, ...given) {
  running = client[action](...given);
  for (let tries = 0; !client.view().lines.join().includes(words); tries++) {
    if (tries > 2000) throw new Error(`never shown: ${words}`);
    await new Promise((resolve) => setTimeout(resolve, 5));
  }
  return view();
}

export async function act(action, ...given) {
  await Promise.all([action && client[action](...given.map((each) => each ?? undefined)), running]);
  return view();
}
