// Speaks to the test as scripted.py describes. The SDK has no agent loop, so this is the loop.
const { createInterface } = require("node:readline");
const { Client } = require("@modelcontextprotocol/sdk/client/index.js");
const { StreamableHTTPClientTransport } = require("@modelcontextprotocol/sdk/client/streamableHttp.js");

const lines = createInterface({ input: process.stdin })[Symbol.asyncIterator]();
const read = async () => JSON.parse((await lines.next()).value ?? "null");

function nextCall(shown) {
  console.log(JSON.stringify(shown));
  return read();
}

async function runTask({ url, headers }) {
  const client = new Client({ name: "scripted", version: "1" });
  await client.connect(new StreamableHTTPClientTransport(new URL(url), { requestInit: { headers } }));
  await client.listTools(); // From here on it holds each result to the tool's output schema.
  for (let shown = "", call; (call = await nextCall(shown)); ) {
    const [name, args] = call;
    const result = await client.callTool({ name, arguments: args }, undefined, { timeout: 5000 });
    shown = result.content.map((block) => block.text).join("\n");
  }
  await client.close();
}

(async () => {
  for (let task; (task = await read()); ) await runTask(task);
})();
