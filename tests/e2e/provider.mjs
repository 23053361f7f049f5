// An OpenID Connect provider on loopback, which prints its URL. Any password will do, and a login is NAME.GROUP.GROUP.
import { createServer } from "node:http";
import Provider from "oidc-provider";

const server = createServer().listen(0, "127.0.0.1", () => {
  const issuer = `http://127.0.0.1:${server.address().port}`;
  const provider = new Provider(issuer, {
    clients: [{ client_id: "scoregate", client_secret: "what the provider gave you", redirect_uris: [process.argv[2]] }],
    claims: { profile: ["name", "groups"], email: ["email"] },
    pkce: { required: () => true },
    findAccount(_, sub) {
      const [name, ...groups] = sub.split(".");
      return { accountId: sub, claims: () => ({ sub, name, email: `${name}@example.com`, groups }) };
    },
  });
  // Its pages would fetch a font from the internet.
  provider.use(async (context, next) => {
    await next();
    if (typeof context.body === "string") context.body = context.body.replace(/@import url\(.*?\);/g, "");
  });
  server.on("request", provider.callback());
  console.log(`issuer ${issuer}`);
});
