// Finishes `confirm_echo` with an official TypeScript client, and prints what it saw as JSON.
//
//     node confirm_echo.mjs (modern | legacy) (URL | COMMAND...)

const [era, target, ...args] = process.argv.slice(2);

// The two eras come from two packages, which lay the same names out differently.
async function load(...modules) {
  return Object.assign({}, ...(await Promise.all(modules.map((name) => import(`@modelcontextprotocol/${name}`)))));
}
const sdk =
  era === "modern"
    ? await load("client", "client/stdio")
    : await load("sdk/client/index.js", "sdk/client/stdio.js", "sdk/client/streamableHttp.js", "sdk/types.js");

const options = { capabilities: { elicitation: { form: {} } } };
if (era === "modern") options.versionNegotiation = { mode: "auto" };
const client = new sdk.Client({ name: "interop", version: "1" }, options);

const forms = [];
client.setRequestHandler(era === "modern" ? "elicitation/create" : sdk.ElicitRequestSchema, async ({ params }) => {
  forms.push(Object.keys(params.requestedSchema.properties));
  return { action: "accept", content: { confirm: "CONFIRM" } };
});

await client.connect(
  target.startsWith("http://")
    ? new sdk.StreamableHTTPClientTransport(new URL(target))
    : new sdk.StdioClientTransport({ command: target, args, env: process.env }),
);
const { tools } = await client.listTools();
const health = await client.callTool({ name: "health", arguments: {} });
const echoed = await client.callTool({ name: "confirm_echo", arguments: { message: "from TypeScript" } });
await client.close();

const { protocol } = health.structuredContent;
console.log(JSON.stringify({ tools: tools.map((tool) => tool.name), protocol, forms, text: echoed.content[0].text }));
