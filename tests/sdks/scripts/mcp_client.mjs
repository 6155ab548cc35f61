// Usage: MODE CALLS SERVER... Lists the tools, makes the calls, and prints what it saw, as mcp_client.py does.
// The mode `auto` is version 2 of the SDK, and `legacy` is version 1.
import { pathToFileURL } from "node:url";

const [mode, calls, command, ...args] = process.argv.slice(2);
const legacy = mode === "legacy";
const [{ Client }, { StdioClientTransport }, schemas] = await Promise.all(
  (legacy ? ["sdk/client/index.js", "sdk/client/stdio.js", "sdk/types.js"] : ["client", "client/stdio"]).map(
    (name) => import(`@modelcontextprotocol/${name}`),
  ),
);

const client = new Client(
  { name: "tests", version: "1" },
  { capabilities: { roots: {}, elicitation: {} }, ...(legacy ? {} : { versionNegotiation: { mode } }) },
);
client.setRequestHandler(legacy ? schemas.ListRootsRequestSchema : "roots/list", () => ({
  roots: [{ uri: pathToFileURL(process.cwd()).href, name: "project" }],
}));
client.setRequestHandler(legacy ? schemas.ElicitRequestSchema : "elicitation/create", () => ({
  action: "accept",
  content: { name: "Ada" },
}));

const transport = new StdioClientTransport({ command, args });
let revision;
if (legacy) transport.setProtocolVersion = (version) => (revision = version);
await client.connect(transport);
revision ??= client.getNegotiatedProtocolVersion();

// Read off the transport, since the SDK drops progress that arrives in the same read as its result.
let progress;
const deliver = transport.onmessage;
transport.onmessage = (message, ...rest) => {
  if (message.method === "notifications/progress") progress.push(message.params.progress);
  deliver(message, ...rest);
};

const tools = (await client.listTools()).tools.map((tool) => tool.name);
const results = [];
for (const [name, given] of JSON.parse(calls)) {
  progress = [];
  const result = await client.callTool({ name, arguments: given }, ...(legacy ? [undefined] : []), { onprogress() {} });
  const structured = result.structuredContent ?? null;
  results.push({ text: result.content[0].text, failed: result.isError ?? false, structured, progress });
}
await client.close();
console.log(JSON.stringify({ revision, tools, results }));
