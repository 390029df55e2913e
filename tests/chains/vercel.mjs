// A streamed tool loop in the Vercel AI SDK, with its defaults. Arguments: the base URL, the task, the most steps.
import { createOpenAI } from "@ai-sdk/openai";
import { stepCountIs, streamText, tool } from "ai";
import { z } from "zod";

const [baseURL, prompt, steps] = process.argv.slice(2);
const page = (number) => Array.from({ length: 44 }, (_, n) => `page${number} ${n} holds nothing of any note`).join("\n");
const result = streamText({
  model: createOpenAI({ baseURL, apiKey: "none" })("model"),
  prompt,
  temperature: 1,
  maxRetries: 0,
  stopWhen: stepCountIs(Number(steps)),
  tools: { read: tool({ inputSchema: z.object({ page: z.number() }), execute: async (input) => page(input.page) }) },
  onError: ({ error }) => {
    throw error;
  },
});
process.stdout.write(await result.text);
