const crypto = require("crypto");
const fs = require("fs");

// Flows can read the environment, and have no use for these.
const env = { ...process.env };
for (const name of ["ADMIN_TOKEN", "CREDENTIAL_KEY", "OIDC_CLIENT_SECRET"]) delete process.env[name];

// A restart ends all sessions, which Node-RED has no other way to do for a member.
fs.rmSync("/data/.sessions.json", { force: true });

const sha256 = (text) => crypto.createHash("sha256").update(text).digest();
const admin = (username) => ({ username, permissions: "*" });

async function askIssuer(path, request) {
  const answer = await fetch(env.OIDC_ISSUER + path, request);
  if (!answer.ok) throw new Error(`the portal answered ${answer.status}`);
  return answer.json();
}

// The image has no strategy for OpenID Connect. This one is its code flow, with PKCE.
class Dodo {
  name = "dodo";

  constructor(_, verify) {
    this.verify = verify;
  }

  authenticate(req) {
    const client = { client_id: env.OIDC_CLIENT_ID, redirect_uri: `${env.SITE_URL}/auth/strategy/callback` };
    if (req.path.endsWith("/callback")) this.finish(req, client).catch((error) => this.error(error));
    else this.begin(req, client);
  }

  begin(req, client) {
    const [state, verifier] = [crypto.randomUUID(), crypto.randomBytes(32).toString("hex")];
    req.session.dodo = { state, verifier };
    const challenge = { code_challenge: sha256(verifier).toString("base64url"), code_challenge_method: "S256" };
    const query = new URLSearchParams({ ...client, ...challenge, state, response_type: "code", scope: "openid profile" });
    this.redirect(`${env.OIDC_ISSUER}/oidc/authorize?${query}`);
  }

  async finish(req, client) {
    const begun = req.session.dodo;
    delete req.session.dodo;
    if (!begun || begun.state !== req.query.state) throw new Error("this sign-in did not begin in this browser");
    const grant = { grant_type: "authorization_code", code: req.query.code, code_verifier: begun.verifier };
    const body = new URLSearchParams({ ...client, ...grant, client_secret: env.OIDC_CLIENT_SECRET });
    const token = await askIssuer("/oidc/token", { method: "POST", body });
    const member = await askIssuer("/oidc/userinfo", { headers: { Authorization: `Bearer ${token.access_token}` } });
    if (!member.groups?.includes(env.OIDC_ADMIN_GROUP)) throw new Error("only the admins of this environment may edit flows");
    this.verify({ username: member.preferred_username }, (error, user) => (error ? this.error(error) : this.success(user)));
  }
}

const signIn = {
  type: "strategy",
  strategy: { name: "dodo", label: "Sign in with dodo", strategy: Dodo, options: {} },
  // Node-RED asks this only about those whom the strategy has let in.
  users: async (username) => admin(username),
  authenticate: async (member) => (member.username ? admin(member.username) : null),
};

module.exports = {
  flowFile: "flows.json",
  flowFilePretty: true,
  credentialSecret: env.CREDENTIAL_KEY,
  functionExternalModules: true,
  contextStorage: { default: { module: "memory" }, file: { module: "localfilesystem" } },
  telemetry: { enabled: false },
  adminAuth: {
    ...(env.OIDC_ISSUER && signIn),
    tokens: async (token) => (crypto.timingSafeEqual(sha256(token), sha256(env.ADMIN_TOKEN)) ? admin("token") : null),
  },
};
