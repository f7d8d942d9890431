// A certified OpenID provider that we did not write. Anyone can sign in, with any password.
import Provider from "oidc-provider";

const port = process.env.PORT;
const provider = new Provider(`http://127.0.0.1:${port}`, {
  clients: [
    {
      client_id: "studio",
      client_secret: "the-client-secret",
      grant_types: ["client_credentials"],
      redirect_uris: [],
      response_types: [],
    },
    {
      client_id: "registered",
      client_secret: "the-apps-secret",
      grant_types: ["authorization_code", "refresh_token"],
      redirect_uris: [`${process.env.STUDIO_URL}/connections/callback/`],
    },
    {
      client_id: "sign-in",
      client_secret: "canary-oidc-secret",
      redirect_uris: [`${process.env.STUDIO_URL}/login/sso/callback/`],
    },
  ],
  claims: { email: ["email", "email_verified"], profile: ["preferred_username", "groups"] },
  // A login of "ana+it+money" is ana, in those two groups.
  findAccount: (_, login) => {
    const [name, ...groups] = login.split("+");
    const claims = { sub: login, preferred_username: name, email: `${name}@example.com`, email_verified: true, groups };
    return { accountId: login, claims: () => claims };
  },
  scopes: ["openid", "offline_access", "crm"],
  pkce: { required: () => true },
  features: {
    registration: { enabled: true },
    revocation: { enabled: true },
    clientCredentials: { enabled: true },
    resourceIndicators: {
      enabled: true,
      defaultResource: (context) => (context.oidc.params.grant_type ? "urn:crm" : undefined),
      getResourceServerInfo: () => ({ scope: "crm", accessTokenFormat: "jwt" }),
    },
  },
});
provider.listen(port, () => console.log("listening"));
