// Does a day's chores through the gateway as a model would, and prints what it saw as JSON.
//
//     node gateway_work.mjs (modern | legacy) FOLDER (URL | COMMAND...)

import { connect } from "./sdk.mjs";

const [era, folder, ...target] = process.argv.slice(2);
const seen = { questions: [], progress: [] };

const client = await connect(era, target, ({ message, requestedSchema }) => {
  seen.questions.push(message);
  return { action: "accept", content: requestedSchema.properties.name ? { name: "Ada Lovelace" } : { allow: true } };
});
const names = async () => (await client.listTools()).tools.map((tool) => tool.name);
const textOf = (result) => result.content.map((block) => block.text ?? "").join("\n");

let handle;

// Search in plain words until the tool turns up: on a first start its server may still be pending.
async function find(query, name) {
  for (let attempt = 0; attempt < 300; attempt++) {
    const found = JSON.parse(textOf(await client.callTool({ name: "request_tools", arguments: { query, handle, limit: 5 } })));
    handle = found.handle;
    if (found.tools.some((tool) => tool.name === name)) return;
    if (!found.pending) throw new Error(`"${query}" did not find ${name}: ${JSON.stringify(found)}`);
    await new Promise((resolve) => setTimeout(resolve, 200));
  }
  throw new Error(`${name} is still pending`);
}

function run(calls, options) {
  const request = { name: "batch_call", arguments: { handle, calls } };
  return era === "modern" ? client.callTool(request, options) : client.callTool(request, undefined, options);
}

async function use(query, tool, args = {}, options = {}) {
  await find(query, tool);
  return run([{ tool, args }], options);
}

seen.listedFirst = await names();

const path = `${folder}/notes.txt`;
await find("write a new file", "fs__write_file");
await find("edit lines of a text file", "fs__edit_file");
await find("read a text file", "fs__read_text_file");
seen.batch = await run([
  { tool: "fs__write_file", args: { path, content: "Tea at four ☕\n" } },
  { tool: "fs__edit_file", args: { path, edits: [{ oldText: "four", newText: "five" }] } },
  { tool: "fs__read_text_file", args: { path } },
]);
seen.outside = await run([{ tool: "fs__read_text_file", args: { path: `${folder}/../config.json` } }]);

const entities = [{ name: "Ada", entityType: "person", observations: ["takes tea at five"] }];
await use("create entities in the knowledge graph", "memory__create_entities", { entities });
seen.recalled = await use("search the knowledge graph", "memory__search_nodes", { query: "tea" });

const thought = { thought: "Boil water", thoughtNumber: 1, totalThoughts: 2, nextThoughtNeeded: true };
seen.thought = await use("think through a problem step by step", "thinking__sequentialthinking", thought);

seen.image = await use("get a tiny image", "everything__get-tiny-image");
const onprogress = ({ progress }) => seen.progress.push(progress);
const operation = "everything__trigger-long-running-operation";
await use("long running operation with progress", operation, { duration: 0.6, steps: 3 }, { onprogress });
seen.elicited = textOf(await use("trigger an elicitation request", "everything__trigger-elicitation-request"));
seen.environment = textOf(await use("get environment variables", "everything__get-env"));

const { resources } = await client.listResources();
const document = resources.find((resource) => resource.uri.endsWith(".md"));
seen.resource = (await client.readResource({ uri: document.uri })).contents[0].text;
seen.prompt = await client.getPrompt({ name: "everything__args-prompt", arguments: { city: "Turin" } });

seen.listedLast = await names();
await client.close();
console.log(JSON.stringify(seen));
