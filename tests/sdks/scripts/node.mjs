// Node's SDKs, used as their guides show. Leaves what each named case returned or threw in results.json.
import { writeFileSync } from "node:fs";

import { anthropic } from "@ai-sdk/anthropic";
import { createGoogleGenerativeAI } from "@ai-sdk/google";
import { openai } from "@ai-sdk/openai";
import Anthropic from "@anthropic-ai/sdk";
import { generateText, streamText } from "ai";
import OpenAI, { AzureOpenAI } from "openai";

const messages = [{ role: "user", content: "Hi" }];

async function plainLoop(client, model) {
  let text = "";
  for await (const chunk of await client.chat.completions.create({ model, messages, stream: true })) {
    text += chunk.choices[0].delta.content ?? "";
  }
  return text;
}

async function generated(model) {
  return (await generateText({ model, prompt: "Hi" })).text;
}

async function streamed(model) {
  let text = "";
  for await (const part of streamText({ model, prompt: "Hi", onError() {} }).fullStream) {
    if (part.type === "error") throw part.error;
    if (part.type === "text-delta") text += part.text;
  }
  return text;
}

const cases = {
  openai_chat: async (model) => (await new OpenAI().chat.completions.create({ model, messages })).choices[0].message.content,
  openai_stream: (model) => plainLoop(new OpenAI(), model),
  openai_responses: async (model) => (await new OpenAI().responses.create({ model, input: "Hi" })).output_text,
  anthropic: async (model) => (await new Anthropic().messages.create({ model, messages, max_tokens: 50 })).content[0].text,
  anthropic_stream: (model) => new Anthropic().messages.stream({ model, messages, max_tokens: 50 }).finalText(),
  vercel_responses: (model) => generated(openai(model)),
  vercel_responses_stream: (model) => streamed(openai(model)),
  vercel_chat_stream: (model) => streamed(openai.chat(model)),
  vercel_anthropic: (model) => generated(anthropic(model)),
  vercel_anthropic_stream: (model) => streamed(anthropic(model)),
  vercel_google: (model) =>
    streamed(createGoogleGenerativeAI({ apiKey: "made-up", baseURL: `${process.env.GOOGLE_GEMINI_BASE_URL}/v1` })(model)),
  azure: (model) => plainLoop(new AzureOpenAI(), model),
  azure_responses: async (model) => (await new AzureOpenAI().responses.create({ model, input: "Hi" })).output_text,
  azure_entra: (model) =>
    plainLoop(new AzureOpenAI({ apiKey: null, azureADTokenProvider: async () => "made-up-entra-token" }), model),
  azure_endpoint: async (model) => plainLoop(new AzureOpenAI({ endpoint: process.env.AZURE_OPENAI_ENDPOINT }), model),
};

const results = {};
for (const name of process.argv.slice(2)) {
  results[name] = [];
  for (const model of [`ok-${name}`, "banned"]) {
    results[name].push(await cases[name](model).catch(String));
  }
}
writeFileSync("results.json", JSON.stringify(results));
