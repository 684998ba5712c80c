//! The server, and the token for it.

use std::path::PathBuf;
use std::sync::{Mutex, MutexGuard, PoisonError};

use serde::Deserialize;
use zeroize::Zeroizing;

use crate::error::{Code, Result};
use crate::ext_pillar::network::{Credential, client, header_value, parse_url, trusting};
use crate::ext_pillar::text::Format;
use crate::ext_pillar::{PluginCall, bad_option, failure};
use crate::http::{Client, Method, Request, Response, StatusCode, server};
use crate::tree::{Basis, Timeout, Tree, deserialize, read_bytes, resolve_path};
use crate::value::{Value, View};

/// For one request. A token with few uses may be spent by other threads before this one has it.
const MOST_LOGINS: usize = 3;

type Hidden = Zeroizing<String>;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Options {
    url: Option<String>,
    verify: Option<Value>,
    namespace: Option<String>,
    #[serde(default)]
    auth: Auth,
    timeout: Option<Timeout>,
    retries: Option<u32>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Auth {
    method: AuthMethod,
    token: Option<Credential>,
    token_file: Option<PathBuf>,
    role_id: Option<Credential>,
    secret_id: Option<Credential>,
    secret_id_file: Option<PathBuf>,
}

#[derive(Default, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
enum AuthMethod {
    #[default]
    Token,
    AppRole,
}

impl Auth {
    fn check(&self) -> Result<()> {
        let tokens = usize::from(self.token.is_some()) + usize::from(self.token_file.is_some());
        let ids =
            usize::from(self.secret_id.is_some()) + usize::from(self.secret_id_file.is_some());
        match (&self.method, tokens, &self.role_id, ids) {
            (AuthMethod::Token, 0 | 1, None, 0) | (AuthMethod::AppRole, 0, Some(_), 0 | 1) => {
                Ok(())
            }
            _ => Err(bad_option("the options of `auth` do not fit its `method`").help(
                "`token` takes `token` or `token_file`; `approle` takes `role_id`, and \
                 `secret_id` or `secret_id_file`",
            )),
        }
    }
}

pub(in crate::ext_pillar) struct Session {
    url: Option<String>,
    ca_file: Option<PathBuf>,
    namespace: Option<String>,
    auth: Auth,
    client: Client,
    login: Mutex<Option<Login>>,
}

/// The outcome of an AppRole's login, kept until the credentials change.
struct Login {
    credentials: Hidden,
    /// A token lasts until Vault no longer takes it. A refusal lasts for the request, since Vault
    /// locks a role out after a few, and a fleet would bring one for each node.
    token: Result<Hidden>,
    basis: Basis,
}

impl Session {
    pub(super) fn new(options: &Value, tree: &Tree) -> Result<Self> {
        let Options { url, verify, namespace, auth, timeout, retries } = deserialize(options)?;
        let origin = |name| options.child(name).map(|value| value.origin).unwrap_or_default();
        auth.check().map_err(|error| error.at(origin("auth")))?;
        url.as_deref().map(parse_url).transpose().map_err(|error| error.at(origin("url")))?;
        let ca_file = match verify.as_ref().map(Value::view) {
            None | Some(View::Bool(true)) => None,
            Some(View::Str(path)) => Some(path.into()),
            Some(_) => {
                return Err(bad_option("`verify` must be a CA file: TLS is always verified")
                    .at(origin("verify")));
            }
        };
        let client = client(timeout, retries, &tree.limits())?;
        Ok(Session { url, ca_file, namespace, auth, client, login: Mutex::default() })
    }

    /// Reads the variables and files that the options leave open. Nothing is sent yet.
    pub(super) fn connect<'a>(&'a self, call: &'a PluginCall<'a>) -> Result<Connection<'a>> {
        let (tree, auth) = (&call.chain.tree, &self.auth);
        let url = self.url.clone().or_else(|| variable("VAULT_ADDR")).ok_or_else(|| {
            failure("no server is named")
                .help("set `vault: {url: …}` in saltclass.yml, or VAULT_ADDR")
        })?;
        let ca_file =
            (self.ca_file.clone()).or_else(|| std::path::absolute(variable("VAULT_CACERT")?).ok());
        let either = |text: &Option<Credential>, file: &Option<PathBuf>| match (text, file) {
            (Some(text), _) => text.open(call).map(Some),
            (None, Some(file)) => {
                let path = resolve_path(&tree.root, file);
                let bytes = read_bytes(&path, &tree.limits(), &mut Basis::default())
                    .map(Zeroizing::new)
                    .map_err(|error| error.context(path.display()))?;
                let text = String::from_utf8_lossy(&bytes);
                Ok(Some(text.trim_start_matches('\u{feff}').trim().to_owned().into()))
            }
            (None, None) => Ok(None),
        };
        let credentials = match &auth.role_id {
            None => (either(&auth.token, &auth.token_file)?)
                .or_else(|| variable("VAULT_TOKEN").map(Hidden::new))
                .ok_or_else(|| {
                    failure("there is no token")
                        .help("set `vault: {auth: …}` in saltclass.yml, or VAULT_TOKEN")
                })?,
            Some(role_id) => {
                let secret_id = either(&auth.secret_id, &auth.secret_id_file)?;
                let (role_id, secret_id) = (&*role_id.open(call)?, secret_id.as_deref());
                serde_json::json!({"role_id": role_id, "secret_id": secret_id}).to_string().into()
            }
        };
        Ok(Connection {
            session: self,
            tree,
            url: url.trim_end_matches('/').to_owned(),
            client: trusting(&self.client, ca_file.as_deref(), &tree.root)?,
            credentials,
        })
    }

    fn login(&self) -> MutexGuard<'_, Option<Login>> {
        self.login.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}

/// A session as one node uses it.
pub(super) struct Connection<'a> {
    session: &'a Session,
    tree: &'a Tree,
    url: String,
    client: Client,
    /// The token, or the body of an AppRole's login.
    credentials: Hidden,
}

pub(super) struct Answer {
    pub status: StatusCode,
    pub body: Value,
}

impl Answer {
    /// Whether one of Vault's errors or warnings has this phrase. They are never quoted.
    pub(super) fn says(&self, phrase: &str) -> bool {
        let notes = ["errors", "warnings"].into_iter().filter_map(|key| self.body.child(key));
        notes.flat_map(Value::children).filter_map(Value::as_str).any(|note| note.contains(phrase))
    }
}

impl Connection<'_> {
    /// `route` is what follows `/v1/`.
    pub(super) fn get(&self, route: &str) -> Result<Answer> {
        if self.session.auth.method == AuthMethod::Token {
            return self.send(route, Some(&self.credentials), "");
        }
        let mut logins = 1;
        loop {
            let token = self.approle_token()?;
            let answer = self.send(route, Some(&token), "")?;
            // An expired token and a missing right look alike, and a login may use up a secret id.
            if answer.status != StatusCode::FORBIDDEN
                || logins == MOST_LOGINS
                || self.send("auth/token/lookup-self", Some(&token), "")?.status.is_success()
            {
                return Ok(answer);
            }
            self.session.login().take_if(|login| login.token.as_ref().is_ok_and(|it| *it == token));
            logins += 1;
        }
    }

    fn approle_token(&self) -> Result<Hidden> {
        // Held while logging in, so that a fleet does that once.
        let mut login = self.session.login();
        let is_current =
            |login: &&Login| login.credentials == self.credentials && login.basis.holds();
        if let Some(login) = login.as_ref().filter(is_current) {
            return login.token.clone();
        }
        let token = self.send("auth/approle/login", None, &self.credentials).and_then(|answer| {
            let token = answer.body.get("auth:client_token").and_then(Value::as_str);
            token.map(|token| Hidden::new(token.to_owned())).ok_or_else(|| {
                failure(format!("Vault answered {} to the AppRole login", answer.status))
                    .help("check `role_id`, and that `secret_id` has not expired or been used up")
            })
        });
        // A failure is kept for this round, or each node would wait for its own time-out in turn.
        let mut basis = Basis::default();
        if token.is_err() {
            basis.end_with_round();
        }
        *login = Some(Login { credentials: self.credentials.clone(), token: token.clone(), basis });
        token
    }

    /// A request with a body is a POST.
    fn send(&self, route: &str, token: Option<&str>, body: &str) -> Result<Answer> {
        let mut request = Request::new(body);
        *request.method_mut() = if body.is_empty() { Method::GET } else { Method::POST };
        *request.uri_mut() = parse_url(&format!("{}/v1/{route}", self.url))?;
        let namespace = self.session.namespace.clone().or_else(|| variable("VAULT_NAMESPACE"));
        let headers = [
            ("x-vault-request", Some("true")),
            ("x-vault-token", token),
            ("x-vault-namespace", namespace.as_deref()),
        ];
        for (name, value) in headers.into_iter().filter_map(|(name, value)| Some((name, value?))) {
            request.headers_mut().insert(name, header_value(name, value)?);
        }
        // 412 is a standby that has not caught up yet.
        let response = self.client.send(&request, |response| {
            (response.is_transient() || response.status == 412) && !is_sealed(response)
        })?;
        let (server, status) = (server(request.uri()), response.status);
        if is_sealed(&response) {
            return Err(failure(format!("the Vault at {server} is sealed"))
                .help("unseal it with `vault operator unseal`"));
        }
        // The 404 of a proxy or of another service must not pass for a missing secret.
        let body = Format::Json.parse(&response.body, "Vault's answer", &self.tree.limits());
        let is_vaults =
            |body: &Value| ["errors", "request_id"].iter().any(|key| body.child(key).is_some());
        match body {
            Ok(body) if is_vaults(&body) => Ok(Answer { status, body }),
            Err(error) if error.kind() == Code::Limit => Err(error),
            _ => Err(failure(format!("{server} answered {status}, and not as Vault does"))),
        }
    }
}

fn is_sealed(response: &Response) -> bool {
    response.status == StatusCode::SERVICE_UNAVAILABLE
        && memchr::memmem::find(&response.body, b"Vault is sealed").is_some()
}
