// The AI SDK writes histories with a mock model, and carries on from those that it is given.
import * as ai from "ai";
import { convertArrayToReadableStream, MockLanguageModelV4 } from "ai/test";
import * as ai4 from "ai-4";
import { z } from "zod";

globalThis.AI_SDK_LOG_WARNINGS = false;

const inputSchema = z.object({ x: z.number() });
const usage = { inputTokens: { total: 1 }, outputTokens: { total: 1 } };
const finish = (unified) => ({ type: "finish", finishReason: { unified }, usage });
const refuse = async () => {
  throw new Error("The plotter is off.");
};

const tools = {
  plot: ai.tool({ inputSchema, execute: async ({ x }) => ({ plotted: x }) }),
  broken: ai.tool({ inputSchema, execute: refuse }),
  lookup: ai.dynamicTool({ inputSchema, execute: async () => "Found." }),
  erase: ai.tool({ inputSchema, needsApproval: true, execute: async () => "Erased." }),
  count: ai.tool({
    inputSchema,
    async *execute() {
      yield "Counting.";
      yield "Counted.";
    },
  }),
};

const saying = (delta) => [
  { type: "text-start", id: "t" },
  { type: "text-delta", id: "t", delta },
  { type: "text-end", id: "t" },
];

function calling(toolName, id) {
  if (toolName === "search") {
    const own = { toolCallId: id, toolName, providerExecuted: true, dynamic: true };
    return [
      { type: "tool-call", ...own, input: "{}" },
      { type: "tool-result", ...own, result: { hits: 1 } },
    ];
  }
  return [
    { type: "tool-input-start", id, toolName },
    { type: "tool-input-delta", id, delta: '{"x":' },
    { type: "tool-input-delta", id, delta: "1}" },
    { type: "tool-input-end", id },
    { type: "tool-call", toolCallId: id, toolName, input: '{"x":1}' },
  ];
}

// Each step names the tools that it calls. After the last, the model says "Done."
function modelOf(steps) {
  let step = 0;
  const doStream = async () => {
    const calls = (steps[step++] ?? []).flatMap((name, n) => calling(name, `c${step}_${n}`));
    const chunks = calls.length
      ? [...saying(`Step ${step}.`), ...calls, finish("tool-calls")]
      : [...saying("Done."), finish("stop")];
    return { stream: convertArrayToReadableStream(chunks) };
  };
  return new MockLanguageModelV4({ doStream, supportedUrls: { "*/*": [/.*/] } });
}

const run = (model, messages, onError) =>
  ai.streamText({
    model,
    messages,
    tools,
    onError,
    stopWhen: ai.stepCountIs(9),
    allowSystemInMessages: true,
  });

// Every history that `useChat` holds during one turn, and so every one that a cut can leave.
export async function turn(steps) {
  const asked = { id: "u1", role: "user", parts: [{ type: "text", text: "Plot it." }] };
  const prompt = await ai.convertToModelMessages([asked]);
  const result = run(modelOf(steps), prompt);
  const stream = result.toUIMessageStream({ onError: (error) => error.message });
  const ui = [];
  for await (const reply of ai.readUIMessageStream({ stream })) {
    ui.push([asked, { ...structuredClone(reply), id: "a1" }]);
  }
  return { ui, model: [...prompt, ...(await result.responseMessages)] };
}

export async function converted(messages) {
  return ai.convertToModelMessages(await ai.validateUIMessages({ messages }));
}

// What the model is sent when the history runs again.
export async function resume(history) {
  const messages = history[0].parts ? await converted(history) : history;
  const model = modelOf([]);
  let failure;
  await run(model, messages, ({ error }) => (failure ??= error)).consumeStream();
  if (failure) throw failure;
  return model.doStreamCalls[0].prompt;
}

// Version 4. `ask` has no `execute`, so its call waits for the browser.
function run4(messages, steps) {
  const prompts = [];
  const doGenerate = async ({ prompt }) => {
    const step = prompts.push(prompt);
    const toolCalls = (steps[step - 1] ?? []).map((toolName, n) => ({
      toolCallType: "function",
      toolCallId: `c${step}_${n}`,
      toolName,
      args: '{"x":1}',
    }));
    const finishReason = toolCalls.length ? "tool-calls" : "stop";
    const usage = { promptTokens: 1, completionTokens: 1 };
    return { text: `Step ${step}.`, toolCalls, finishReason, usage, rawCall: {} };
  };
  const tools = {
    plot: ai4.tool({ parameters: inputSchema, execute: async () => "Plotted." }),
    broken: ai4.tool({ parameters: inputSchema, execute: async () => ({ error: "It is off." }) }),
    ask: ai4.tool({ parameters: inputSchema }),
  };
  const model = { specificationVersion: "v1", provider: "mock", modelId: "mock", doGenerate };
  return ai4.generateText({ model, messages, tools, maxSteps: 9 }).then(({ response }) => ({
    responseMessages: response.messages,
    prompts,
  }));
}

export async function turn4(steps) {
  const messages = [{ id: "u1", role: "user", content: "Plot it." }];
  const { responseMessages } = await run4(messages, steps);
  return {
    ui: ai4.appendResponseMessages({ messages, responseMessages }),
    model: [...messages, ...responseMessages],
  };
}

export async function resume4(history) {
  return (await run4(history, [])).prompts[0];
}
