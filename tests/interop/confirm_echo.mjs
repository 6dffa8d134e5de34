// Finishes `confirm_echo` with an official TypeScript client, and prints what it saw as JSON.
//
//     node confirm_echo.mjs (modern | legacy) (URL | COMMAND...)

import { connect } from "./sdk.mjs";

const [era, ...target] = process.argv.slice(2);

const forms = [];
const client = await connect(era, target, (params) => {
  forms.push(Object.keys(params.requestedSchema.properties));
  return { action: "accept", content: { confirm: "CONFIRM" } };
});
const { tools } = await client.listTools();
const health = await client.callTool({ name: "health", arguments: {} });
const echoed = await client.callTool({ name: "confirm_echo", arguments: { message: "from TypeScript" } });
await client.close();

const { protocol } = health.structuredContent;
console.log(JSON.stringify({ tools: tools.map((tool) => tool.name), protocol, forms, text: echoed.content[0].text }));
