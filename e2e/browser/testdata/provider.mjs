// A company's login: oidc-provider, with a page that asks only for a name. It prints its port, and ends when its input does.
import { generateKeyPairSync } from "node:crypto";
import { createServer } from "node:http";
import { createRequire } from "node:module";
import { pathToFileURL } from "node:url";

const [folder, issuer, site, secret] = process.argv.slice(2);
const { default: Provider } = await import(pathToFileURL(createRequire(`${folder}/`).resolve("oidc-provider")));

const verified = (name, groups) => ({ email: `${name}@shop.example`, email_verified: true, groups });
const people = {
  ann: verified("ann", ["staff", "brand-a", "cashiers"]),
  bob: verified("bob", "it"),
  eve: { email: "bob@shop.example", email_verified: false, name: "<b>Eve</b>", groups: ["canteen"] },
};
const redirect_uris = [`${site}/admin/sso/callback`, `${site}/till/sso/callback`];

const provider = new Provider(issuer, {
  clients: ["doorbuster", "wiki"].map((client_id) => ({ client_id, client_secret: secret, redirect_uris })),
  claims: { email: ["email", "email_verified"], profile: ["name"], groups: ["groups"] },
  cookies: { keys: [secret] },
  features: { devInteractions: { enabled: false } },
  jwks: { keys: [generateKeyPairSync("rsa", { modulusLength: 2048 }).privateKey.export({ format: "jwk" })] },
  pkce: { required: () => true },
  findAccount: (_, sub) => ({ accountId: sub, claims: () => ({ sub, ...people[sub] }) }),
  renderError(ctx, out) {
    ctx.body = JSON.stringify(out);
  },
  // Staff are not asked for their consent.
  async loadExistingGrant({ oidc }) {
    const grant = new provider.Grant({ clientId: oidc.client.clientId, accountId: oidc.session.accountId });
    grant.addOIDCScope(oidc.params.scope);
    await grant.save();
    return grant;
  },
});

const page = `<!doctype html><title>Login</title><link rel="icon" href="data:,">
  <form><label for="name">Your name</label><input id="name" name="name"><button>Continue</button></form>`;
const serve = provider.callback();
const server = createServer((request, response) => {
  const { pathname, searchParams } = new URL(request.url, issuer);
  const name = searchParams.get("name");
  if (!pathname.startsWith("/interaction/")) return serve(request, response);
  if (name === null) return response.setHeader("Content-Type", "text/html").end(page);
  return provider.interactionFinished(request, response, people[name] ? { login: { accountId: name } } : { error: "access_denied" });
});
server.listen(0, "127.0.0.1", () => console.log(`port ${server.address().port}`));
process.stdin.on("end", () => process.exit()).resume();
