//! `http_json`: data from a web service.

use std::collections::BTreeMap;
use std::path::PathBuf;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::Deserialize;
use zeroize::Zeroizing;

use super::network::{Credential, client, header_value, parse_url, url_step};
use super::text::Format;
use super::{Entry, Plugin, PluginCall, bad_option, failure};
use crate::error::{Error, Result, quoted};
use crate::http::{Client, HeaderName, Request, Response, Roots, StatusCode, Uri, server};
use crate::tree::{Timeout, resolve_path};
use crate::value::{Limits, Map, Value};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Options {
    url: String,
    #[serde(default)]
    with_grains: bool,
    header_dict: Option<BTreeMap<String, Value>>,
    auth: Option<(Credential, Credential)>,
    username: Option<Credential>,
    password: Option<Credential>,
    namespace: Option<String>,
    ca_bundle: Option<PathBuf>,
    timeout: Option<Timeout>,
    retries: Option<u32>,
}

pub(super) struct HttpJson {
    url: String,
    with_grains: bool,
    headers: Vec<(HeaderName, Credential)>,
    login: Option<(Credential, Credential)>,
    namespace: Option<String>,
    ca_bundle: Option<PathBuf>,
    client: Client,
}

impl HttpJson {
    pub(super) fn new(entry: &Entry, limits: &Limits) -> Result<Self> {
        let options: Options = entry.parse(&["url", "with_grains"])?;
        let login = match (options.auth, options.username, options.password) {
            (auth, None, None) => auth,
            (None, Some(username), Some(password)) => Some((username, password)),
            _ => return Err(bad_option("give both `username` and `password`, or `auth` alone")),
        };
        let header = |(name, value): (String, Value)| {
            let name = (name.parse())
                .map_err(|_| bad_option("a key of `header_dict` is not the name of a header"))?;
            let text = value.to_text().map_or_else(Value::default, |text| Value::from(&*text));
            Ok((name, Credential::try_from(text).map_err(bad_option)?))
        };
        let plugin = HttpJson {
            url: options.url.trim().to_owned(),
            with_grains: options.with_grains,
            headers: options
                .header_dict
                .into_iter()
                .flatten()
                .map(header)
                .collect::<Result<_>>()?,
            login,
            namespace: options.namespace.filter(|name| !name.is_empty()),
            ca_bundle: options.ca_bundle,
            client: client(options.timeout, options.retries, limits)?,
        };
        if plugin.url.contains('<') && !plugin.with_grains {
            return Err(bad_option("`<grain>` in `url` needs `with_grains: true`"));
        }
        let sample = |grain: &str| plugin.url("id", |_| Ok(grain.into()));
        if sample("1")?.authority() != sample("2")?.authority() {
            return Err(bad_option("a grain cannot choose the server").with_hint(
                "a minion writes its own grains; use them in the path or the query only",
            ));
        }
        Ok(plugin)
    }

    /// Fills in the URL. What is put in is percent-encoded, so it is never taken for a placeholder.
    fn url(&self, id: &str, grain: impl Fn(&str) -> Result<String>) -> Result<Uri> {
        let step = |text: &str, what: &str| {
            url_step(text).ok_or_else(|| failure(format!("{what} cannot stand in a URL")))
        };
        let template = self.url.replace("%s", &step(id, "the id")?);
        let (mut url, mut rest) = (String::new(), template.as_str());
        while let Some((before, after)) = rest.split_once('<')
            && let Some((name, after)) = after.split_once('>')
        {
            url += before;
            url += &step(&grain(name)?, &format!("the value of the grain {}", quoted(name)))?;
            rest = after;
        }
        parse_url(&(url + rest))
    }

    fn request(&self, call: &PluginCall<'_>) -> Result<Request<[u8; 0]>> {
        let mut request = Request::new([]);
        *request.uri_mut() = self.url(call.id, |name| {
            let grains = Value::from(call.grains()?);
            let text = grains.get(name).and_then(Value::to_text).map(String::from);
            text.ok_or_else(|| {
                failure(format!("the node has no grain {} with one value", quoted(name)))
            })
        })?;
        let headers = request.headers_mut();
        headers.insert("accept", header_value("Accept", "application/json")?);
        if let Some((username, password)) = &self.login {
            let pair =
                Zeroizing::new(format!("{}:{}", *username.open(call)?, *password.open(call)?));
            let basic = format!("Basic {}", BASE64_STANDARD.encode(&*pair));
            headers.insert("authorization", header_value("Authorization", &basic)?);
        }
        for (name, value) in &self.headers {
            headers.insert(name, header_value(name.as_str(), &value.open(call)?)?);
        }
        Ok(request)
    }
}

impl Plugin for HttpJson {
    fn run(&self, call: &PluginCall<'_>, _: &mut Vec<Error>) -> Result<Value> {
        let (tree, request) = (&call.chain.tree, self.request(call)?);
        let roots = self.ca_bundle.as_ref().map(|it| Roots::read(&resolve_path(&tree.root, it)));
        let client = Client { roots: roots.transpose()?, ..self.client.clone() };
        let response = client.send(&request, Response::is_transient)?;
        let server = server(request.uri());
        if response.status == StatusCode::NO_CONTENT {
            return Ok(Map::default().into());
        }
        if !response.status.is_success() {
            return Err(failure(format!("{server} answered {}", response.status)));
        }
        let what = format!("the answer of {server}");
        let data = Format::Json.parse(&response.body, &what, &tree.limits())?;
        // Many services answer `null` for a record that they do not have.
        if data == Value::default() {
            return Err(failure(format!("{what} is `null`")).with_hint("`{}` stands for no data"));
        }
        Ok(match &self.namespace {
            Some(key) => Map::from_iter([(key, data)]).into(),
            None => data,
        })
    }
}
