// npm's oidc-provider, and an MCP server that takes its tokens and says whose they are.
import { createServer } from "node:http";
import { createRequire } from "node:module";

const [peers, providerPort, serverPort] = process.argv.slice(2);
const load = (name) => import(createRequire(`${peers}/`).resolve(name));
const { default: Provider } = await load("oidc-provider");
const issuer = `http://127.0.0.1:${providerPort}`;
const origin = `http://127.0.0.1:${serverPort}`;
const counts = { refreshes: 0, failures: 0, revocations: 0 };

const provider = new Provider(issuer, {
  scopes: ["openid", "offline_access", "notes"],
  features: {
    registration: { enabled: true },
    revocation: { enabled: true },
    resourceIndicators: {
      enabled: true,
      getResourceServerInfo: (_, audience) => ({ scope: "notes", audience, accessTokenTTL: 600 }),
    },
  },
});
provider.on("grant.success", (ctx) => {
  counts.refreshes += ctx.oidc.params.grant_type === "refresh_token";
});
provider.on("grant.error", () => (counts.failures += 1));
provider.on("grant.revoked", () => (counts.revocations += 1));
provider.listen(providerPort, "127.0.0.1");

createServer(async (request, response) => {
  const send = (status, body, headers = {}) =>
    response
      .writeHead(status, { "content-type": "application/json", ...headers })
      .end(JSON.stringify(body));
  const resource = `${origin}/mcp`;
  if (request.url === "/counts") return send(200, counts);
  if (request.url === "/about") {
    return send(200, { resource, authorization_servers: [issuer], scopes_supported: ["notes"] });
  }
  const token = await provider.AccessToken.find(request.headers.authorization?.slice(7) ?? "");
  if (token?.aud !== resource) {
    return send(401, {}, { "www-authenticate": `Bearer resource_metadata="${origin}/about"` });
  }
  const { id, method } = JSON.parse(Buffer.concat(await request.toArray()));
  const content = [{ type: "text", text: token.accountId }];
  const result = method === "tools/call" ? { content } : { supportedVersions: ["2026-07-28"] };
  send(200, { jsonrpc: "2.0", id, result });
}).listen(serverPort, "127.0.0.1");
