// Uses Studio with an official TypeScript client, and prints what it got as JSON.
const [which, url, key, slug] = process.argv.slice(2);
const v1 = which === "v1";
const { Client } = await import(v1 ? "@modelcontextprotocol/sdk/client/index.js" : "@modelcontextprotocol/client");
const { StreamableHTTPClientTransport } = await import(
  v1 ? "@modelcontextprotocol/sdk/client/streamableHttp.js" : "@modelcontextprotocol/client"
);

const options = which === "v2-modern" ? { versionNegotiation: { mode: { pin: "2026-07-28" } } } : {};
const client = new Client({ name: "check", version: "1" }, options);
const headers = { Authorization: `Bearer ${key}` };
await client.connect(new StreamableHTTPClientTransport(new URL(url), { requestInit: { headers } }));

const names = (await client.listTools()).tools.map((tool) => tool.name);
const small = await client.callTool({ name: `${slug}__read`, arguments: { rows: ["one"] } });
const cut = await client.callTool({ name: `${slug}__read`, arguments: { rows: ["x".repeat(30000)] } });
const pending = await client.callTool({ name: `${slug}__write`, arguments: { rows: [] } });
console.log("waiting");
const allowed = await client.callTool({ name: `${slug}__write`, arguments: { rows: [] } });
console.log(JSON.stringify({ names, small, cut, pending, allowed }));
await client.close();
