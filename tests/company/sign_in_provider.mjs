// npm's oidc-provider as it comes: a person's groups are in userinfo, and not in the ID token.
import { createRequire } from "node:module";

const [peers, port, gateway] = process.argv.slice(2);
const { default: Provider } = await import(createRequire(`${peers}/`).resolve("oidc-provider"));
const redirect_uris = [`${gateway}/console/sign-in/callback`];

new Provider(`http://127.0.0.1:${port}`, {
  clients: [{ client_id: "console", client_secret: "a-secret", redirect_uris }],
  claims: { openid: ["sub"], profile: ["groups"] },
  findAccount: (_, sub) => ({ accountId: sub, claims: () => ({ sub, groups: ["oncall"] }) }),
}).listen(port, "127.0.0.1");
