// AG-UI's schemas, and its client gathering a run's events into messages.
import { AbstractAgent } from "@ag-ui/client";
import { MessageSchema } from "@ag-ui/core/schemas";
import { from } from "rxjs";

export const validated = (messages) => MessageSchema.array().parse(messages);

// Every history that the client holds while these events arrive.
export async function histories(initialMessages, events) {
  class Scripted extends AbstractAgent {
    run({ threadId, runId }) {
      const ids = { threadId, runId };
      return from([{ type: "RUN_STARTED", ...ids }, ...events, { type: "RUN_FINISHED", ...ids }]);
    }
  }
  const seen = [];
  const onMessagesChanged = ({ messages }) => void seen.push(structuredClone(messages));
  const agent = new Scripted({ initialMessages: validated(initialMessages) });
  await agent.runAgent({}, { onMessagesChanged });
  return seen;
}
