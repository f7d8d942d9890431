// oidc-provider, with the paths and habits that Microsoft documents for Entra ID's v2.0 endpoints:
// https://learn.microsoft.com/entra/identity-platform/v2-oauth2-auth-code-flow
// Anyone can sign in, with any password.
import Provider, { errors, interactionPolicy } from "oidc-provider";

const { PORT, TENANT, CLIENT_ID, CLIENT_SECRET, API_ID, REDIRECT_URI } = process.env;
const api = `api://${API_ID}`;
const mustSignInAgain = new Set();

// The quick-start pages have no account picker, so the sign-in page stands for it.
const policy = interactionPolicy.base();
policy.add(new interactionPolicy.Prompt({ name: "select_account", requestable: true }));
policy.get("select_account").checks.clear();

const provider = new Provider(`http://127.0.0.1:${PORT}/${TENANT}/v2.0`, {
  routes: {
    authorization: `/${TENANT}/oauth2/v2.0/authorize`,
    token: `/${TENANT}/oauth2/v2.0/token`,
    jwks: `/${TENANT}/discovery/v2.0/keys`,
  },
  clients: [
    {
      client_id: CLIENT_ID,
      client_secret: CLIENT_SECRET,
      token_endpoint_auth_method: "client_secret_post",
      grant_types: ["authorization_code", "refresh_token"],
      redirect_uris: [REDIRECT_URI],
    },
  ],
  interactions: { policy },
  pkce: { required: () => true },
  findAccount: (context, accountId) => {
    // As when a Conditional Access policy comes to ask for a second factor.
    if (context.oidc.params?.grant_type === "refresh_token" && mustSignInAgain.delete(accountId)) {
      throw new errors.InteractionRequired("AADSTS50076: Use multi-factor authentication.");
    }
    return { accountId, claims: () => ({ sub: accountId }) };
  },
  // Entra ID grants offline_access without prompt=consent, so it is put back after the checks.
  extraParams: {
    domain_hint: ({ query, oidc: { params } }) => {
      const asked = query.scope.split(" ").includes("offline_access");
      if (asked && !params.scope?.includes("offline_access")) params.scope += " offline_access";
    },
  },
  rotateRefreshToken: true,
  formats: {
    customizers: {
      jwt: (_, token, { payload }) => {
        const scp = payload.scope?.replaceAll(`${api}/`, "");
        Object.assign(payload, { ver: "2.0", tid: TENANT, azp: token.clientId, scp });
        delete payload.client_id;
        delete payload.scope;
      },
    },
  },
  features: {
    // The scope says which API a token is for, and a resource parameter is refused.
    resourceIndicators: {
      enabled: true,
      defaultResource: () => api,
      useGrantedResource: () => true,
      getResourceServerInfo: (context) => {
        if (context.query.resource || context.oidc.body?.resource) {
          throw new errors.InvalidRequest("AADSTS901002: The resource parameter is not supported.");
        }
        return { scope: `${api}/access_as_user`, audience: API_ID, accessTokenFormat: "jwt" };
      },
    },
  },
});

provider.use(async (context, next) => {
  if (context.path === "/require-sign-in") {
    mustSignInAgain.add(context.query.account);
    context.status = 204;
    return;
  }
  await next();
  // An answer has only the code and the state, without the issuer.
  if (context.response.get("location")?.startsWith(REDIRECT_URI)) {
    const back = new URL(context.response.get("location"));
    back.searchParams.delete("iss");
    context.set("location", back.href);
  }
});
provider.listen(PORT, () => console.log("listening"));
