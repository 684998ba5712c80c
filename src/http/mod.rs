//! HTTP requests with time-outs and bounded retries.
//!
//! Salt forks its workers, so no thread and no connection outlives a call. URLs, headers and bodies
//! may all hold credentials, so an error names the server and nothing else of a request or an answer.

mod certificates;
mod crypto;
mod proxy;
mod redirect;
mod tls;

use std::io::Read;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use reqsign_core::time::Timestamp;
use ureq::config::Config;
use ureq::http::header::LOCATION;
pub(crate) use ureq::http::{HeaderMap, HeaderName, HeaderValue, Method, Request, StatusCode, Uri};
use ureq::unversioned::resolver::{DefaultResolver, ResolvedSocketAddrs, Resolver};
use ureq::unversioned::transport::{
    ConnectProxyConnector, Connector, NextTimeout, SocksConnector, TcpConnector, time,
};
use ureq::{Agent, Proxy};
use zeroize::Zeroizing;

use crate::error::{Code, Error, Result};
use crate::value::Limits;
pub(crate) use certificates::{Identity, Roots};
pub(crate) use redirect::HostPattern;
use tls::TlsConnector;

const MOST_REDIRECTS: usize = 5;
const FIRST_PAUSE: Duration = Duration::from_millis(250);
const LONGEST_PAUSE: Duration = Duration::from_secs(2);
/// A longer pause is cut to this, since a minion waits only a minute for its pillar.
const LONGEST_PAUSE_ASKED: Duration = Duration::from_secs(10);

/// How to make requests. It holds no connection, so it costs nothing to make.
#[derive(Clone)]
pub(crate) struct Client {
    /// The code of its errors.
    pub code: Code,
    /// The time allowed for each exchange, from connecting to the last byte.
    pub timeout: Duration,
    /// How many attempts may follow the first.
    pub retries: u32,
    /// The largest size of a response's body.
    pub most_bytes: u64,
    /// The trusted authorities, or `None` for the system's.
    pub roots: Option<Arc<Roots>>,
    pub identity: Option<Identity>,
    /// The other servers that a redirect may lead to, if the caller has a setting for them.
    pub redirect_hosts: Option<Vec<HostPattern>>,
}

/// An answer with any status. There is no `Debug`, as it may hold secrets.
pub(crate) struct Response {
    pub status: StatusCode,
    pub headers: HeaderMap,
    pub body: Zeroizing<Vec<u8>>,
}

impl Response {
    /// Whether the status says that the same request may succeed later.
    pub(crate) fn is_transient(&self) -> bool {
        matches!(self.status.as_u16(), 408 | 429 | 500 | 502 | 503 | 504)
    }

    /// Reads `Retry-After`, which is a number of seconds or a date.
    fn pause_asked(&self) -> Option<Duration> {
        let text = |name| self.headers.get(name)?.to_str().ok();
        let time = |name| Some(Timestamp::parse_rfc2822(text(name)?).ok()?.as_system_time());
        let pause = text("retry-after")?.parse().ok().map(Duration::from_secs).or_else(|| {
            // A date is measured against the server's clock, if the response gives that.
            time("retry-after")?.duration_since(time("date").unwrap_or_else(SystemTime::now)).ok()
        });
        Some(pause?.min(LONGEST_PAUSE_ASKED))
    }
}

/// Why there is no answer.
enum Failure {
    Transient(String),
    Lasting(String),
}

impl Client {
    pub(crate) fn new(code: Code, limits: &Limits) -> Self {
        Client {
            code,
            timeout: Duration::from_secs(10),
            retries: 2,
            most_bytes: limits.file_bytes,
            roots: None,
            identity: None,
            redirect_hosts: None,
        }
    }

    /// Sends the request, and again after a time-out, a lost connection or an answer that
    /// `is_worth_retrying`. The last answer is returned whatever its status. A redirect is followed
    /// only on the same server and to `redirect_hosts`.
    pub(crate) fn send(
        &self,
        request: &Request<impl AsRef<[u8]>>,
        is_worth_retrying: impl Fn(&Response) -> bool,
    ) -> Result<Response> {
        let uri = request.uri();
        if uri.host().is_none() || !matches!(uri.scheme_str(), Some("http" | "https")) {
            return Err(Error::new(self.code, "the URL must start with https:// or http://"));
        }
        let (mut attempts, mut pause) = (1, FIRST_PAUSE);
        let cause = loop {
            let is_last = attempts > self.retries;
            match self.follow(request) {
                Ok(response) if is_last || !is_worth_retrying(&response) => return Ok(response),
                Err(Failure::Lasting(cause)) => break cause,
                Err(Failure::Transient(cause)) if is_last && attempts == 1 => break cause,
                Err(Failure::Transient(cause)) if is_last => {
                    break format!("{cause} ({attempts} attempts)");
                }
                // The pause gets jitter, so that workers that were throttled together do not return
                // together.
                outcome => {
                    let pause =
                        outcome.ok().and_then(|it| it.pause_asked()).unwrap_or_default().max(pause);
                    std::thread::sleep(pause.mul_f64(1.0 + rand::random::<f64>() / 2.0));
                }
            }
            (attempts, pause) = (attempts + 1, (pause * 2).min(LONGEST_PAUSE));
        };
        Err(Error::new(self.code, format!("{}: {cause}", server(uri))))
    }

    fn agent(&self, proxy: Option<Proxy>) -> Agent {
        let config = Config::builder()
            .http_status_as_error(false)
            .max_redirects(0)
            .max_idle_connections(0)
            .timeout_global(Some(self.timeout))
            .user_agent(concat!("saltclass/", env!("CARGO_PKG_VERSION")))
            .proxy(proxy);
        let connector = ()
            .chain(SocksConnector::default())
            .chain(ConnectProxyConnector::default())
            .chain(TcpConnector::default())
            .chain(TlsConnector { roots: self.roots.clone(), identity: self.identity.clone() });
        Agent::with_parts(config.build(), connector, ThreadlessResolver)
    }

    fn follow(&self, request: &Request<impl AsRef<[u8]>>) -> Result<Response, Failure> {
        let mut uri = request.uri().clone();
        for _ in 0..=MOST_REDIRECTS {
            let (proxy, named_by) =
                proxy::choose(&uri, variable).map_err(Failure::Lasting)?.unzip();
            let response = self.exchange(&self.agent(proxy), request, &uri).map_err(|error| {
                let mut way = String::new();
                if server(&uri) != server(request.uri()) {
                    way += &format!("after its redirect to {}: ", server(&uri));
                }
                if let Some(name) = named_by {
                    way += &format!("through the proxy in `{name}`: ");
                }
                match self.explain(error) {
                    Failure::Transient(cause) => Failure::Transient(way + &cause),
                    Failure::Lasting(cause) => Failure::Lasting(way + &cause),
                }
            })?;
            if response.body.len() as u64 > self.most_bytes {
                return Err(Failure::Lasting(format!(
                    "its answer is over the limit of {} bytes (`max_file_bytes`)",
                    self.most_bytes
                )));
            }
            let repeats = match response.status.as_u16() {
                301..=303 => request.method() == Method::GET,
                status => matches!(status, 307 | 308),
            };
            match response.headers.get(LOCATION) {
                Some(location) if repeats => {
                    uri = redirect::target(&uri, location, self.redirect_hosts.as_deref())
                        .map_err(Failure::Lasting)?;
                }
                _ => return Ok(response),
            }
        }
        Err(Failure::Lasting(format!("it redirects more than {MOST_REDIRECTS} times")))
    }

    fn exchange(
        &self,
        agent: &Agent,
        request: &Request<impl AsRef<[u8]>>,
        uri: &Uri,
    ) -> Result<Response, ureq::Error> {
        let mut head = Request::builder().method(request.method()).uri(uri).body(())?;
        *head.headers_mut() = request.headers().clone();
        let answer = match (request.method(), request.body().as_ref()) {
            (&Method::GET | &Method::HEAD | &Method::DELETE, []) => agent.run(head),
            (_, body) => agent.run(head.map(|()| body)),
        };
        let (head, content) = answer?.into_parts();
        let mut body = Zeroizing::new(Vec::new());
        content.into_reader().take(self.most_bytes.saturating_add(1)).read_to_end(&mut body)?;
        Ok(Response { status: head.status, headers: head.headers, body })
    }

    /// Puts an error into our own words, because some of ureq's messages quote the URL or a header.
    fn explain(&self, error: ureq::Error) -> Failure {
        use Failure::{Lasting, Transient};
        match error {
            ureq::Error::Timeout(_) => Transient(format!("no answer within {:?}", self.timeout)),
            ureq::Error::Io(error)
                if error.get_ref().is_some_and(|it| it.is::<rustls::Error>()) =>
            {
                Lasting(format!("TLS failed: {error}"))
            }
            ureq::Error::Rustls(error) => Lasting(format!("TLS failed: {error}")),
            ureq::Error::Io(error) => Transient(error.to_string()),
            ureq::Error::HostNotFound
            | ureq::Error::ConnectionFailed
            | ureq::Error::ConnectProxyFailed(_) => Transient(error.to_string()),
            ureq::Error::Http(_) | ureq::Error::BadUri(_) => Lasting("the URL is not valid".into()),
            _ => Lasting("it does not answer in HTTP".into()),
        }
    }
}

/// Scheme, host and port: all of a URL that a message may show.
pub(crate) fn server(uri: &Uri) -> String {
    let scheme = uri.scheme_str().unwrap_or_default();
    let usual = if scheme == "https" { 443 } else { 80 };
    let port = uri.port_u16().filter(|port| *port != usual).map(|port| format!(":{port}"));
    let host = uri.host().unwrap_or_default().to_lowercase();
    format!("{scheme}://{host}{}", port.unwrap_or_default())
}

/// Reads an environment variable. An empty one counts as unset, as it does for curl, Vault and
/// AWS's tools.
pub(crate) fn variable(name: &str) -> Option<String> {
    let value = std::env::var_os(name).filter(|value| !value.is_empty())?;
    Some(value.to_string_lossy().into_owned())
}

/// Looks names up on the calling thread. ureq's own resolver would abandon a thread at a time-out,
/// and the system's has time-outs of its own.
#[derive(Debug)]
struct ThreadlessResolver;

impl Resolver for ThreadlessResolver {
    fn resolve(
        &self,
        uri: &Uri,
        config: &Config,
        mut timeout: NextTimeout,
    ) -> Result<ResolvedSocketAddrs, ureq::Error> {
        timeout.after = time::Duration::NotHappening;
        DefaultResolver::default().resolve(uri, config, timeout)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn retry_after_is_seconds_or_a_date_and_is_bounded() {
        for (asked, seconds) in [
            ("3", Some(3)),
            ("86400", Some(10)),
            ("Sun, 06 Nov 1994 08:49:41 GMT", Some(4)),
            ("Sun, 06 Nov 1994 08:00:00 GMT", None),
            ("-1", None),
            ("soon", None),
        ] {
            let mut headers = HeaderMap::new();
            headers.insert("date", HeaderValue::from_static("Sun, 06 Nov 1994 08:49:37 GMT"));
            headers.insert("retry-after", HeaderValue::from_static(asked));
            let status = StatusCode::TOO_MANY_REQUESTS;
            let response = Response { status, headers, body: Zeroizing::default() };
            assert_eq!(response.pause_asked(), seconds.map(Duration::from_secs), "{asked}");
        }
    }
}
