// Connects an official TypeScript client of either era to a URL or a command.

// The two eras come from two packages, which lay the same names out differently.
async function load(...modules) {
  return Object.assign({}, ...(await Promise.all(modules.map((name) => import(`@modelcontextprotocol/${name}`)))));
}

// `answer` is given the params of each elicitation, and returns its result.
export async function connect(era, [target, ...args], answer) {
  const sdk =
    era === "modern"
      ? await load("client", "client/stdio")
      : await load("sdk/client/index.js", "sdk/client/stdio.js", "sdk/client/streamableHttp.js", "sdk/types.js");

  const options = { capabilities: { elicitation: { form: {} } } };
  if (era === "modern") options.versionNegotiation = { mode: "auto" };
  const client = new sdk.Client({ name: "interop", version: "1" }, options);
  const elicitation = era === "modern" ? "elicitation/create" : sdk.ElicitRequestSchema;
  client.setRequestHandler(elicitation, async ({ params }) => answer(params));

  const token = process.env.BEARER_TOKEN;
  const requestInit = { headers: token ? { Authorization: `Bearer ${token}` } : {} };
  await client.connect(
    target.startsWith("http://")
      ? new sdk.StreamableHTTPClientTransport(new URL(target), { requestInit })
      : new sdk.StdioClientTransport({ command: target, args, env: process.env }),
  );
  return client;
}
