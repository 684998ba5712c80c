//! HTTP requests with time-outs and bounded retries.
//!
//! Salt forks its workers, so no thread and no connection outlives a call. URLs, headers and bodies
//! may all hold credentials, so an error names the server and nothing else of a request or an answer.

use std::io::{self, Read};
use std::net::IpAddr;
use std::path::Path;
use std::sync::{Arc, LazyLock};
use std::time::{Duration, SystemTime};

use reqsign_core::time::Timestamp;
use ureq::config::Config;
use ureq::http::header::LOCATION;
pub(crate) use ureq::http::{HeaderMap, HeaderName, HeaderValue, Method, Request, StatusCode, Uri};
use ureq::tls::{Certificate, PemItem, RootCerts, TlsConfig, parse_pem};
use ureq::unversioned::resolver::{DefaultResolver, ResolvedSocketAddrs, Resolver};
use ureq::unversioned::transport::{DefaultConnector, NextTimeout, time};
use ureq::{Agent, Proxy};
use zeroize::Zeroizing;

use crate::error::{Code, Error, Result};
use crate::tree::{Basis, read_bytes};
use crate::value::Limits;

const MOST_REDIRECTS: usize = 5;
const FIRST_PAUSE: Duration = Duration::from_millis(250);
const LONGEST_PAUSE: Duration = Duration::from_secs(2);
/// A minion waits a minute for its pillar.
const LONGEST_PAUSE_ASKED: Duration = Duration::from_secs(10);

/// The authorities that a server's certificate may come from.
#[derive(Clone)]
pub(crate) struct Roots(Arc<Vec<Certificate<'static>>>);

impl Roots {
    /// The certificates in a PEM file.
    pub(crate) fn read(path: &Path, basis: &mut Basis) -> Result<Roots> {
        let named = |error: Error| error.context(format_args!("the CA file {}", path.display()));
        let bytes = read_bytes(path, &Limits::DEFAULT, basis).map_err(named)?;
        let certificates: Vec<_> = parse_pem(bytes.strip_prefix(b"\xef\xbb\xbf").unwrap_or(&bytes))
            .map_while(Result::ok)
            .filter_map(|item| match item {
                PemItem::Certificate(certificate) => Some(certificate),
                _ => None,
            })
            .collect();
        if certificates.is_empty() {
            return Err(named(Error::new(Code::BadSetting, "it holds no PEM certificate")));
        }
        Ok(Roots(certificates.into()))
    }

    fn of_system() -> Roots {
        static ROOTS: LazyLock<Roots> = LazyLock::new(|| {
            let found = rustls_native_certs::load_native_certs().certs;
            Roots(Arc::new(found.iter().map(|der| Certificate::from_der(der).to_owned()).collect()))
        });
        ROOTS.clone()
    }
}

/// How to make requests. It holds no connection, so it costs nothing to make.
#[derive(Clone)]
pub(crate) struct Client {
    /// The code of its errors.
    pub code: Code,
    /// For each exchange, from connecting to the last byte.
    pub timeout: Duration,
    /// Attempts after the first.
    pub retries: u32,
    /// Of a response's body.
    pub most_bytes: u64,
    /// `None` for the system's.
    pub roots: Option<Roots>,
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

    /// `Retry-After`, which is a number of seconds or a date.
    fn pause_asked(&self) -> Option<Duration> {
        let text = |name| self.headers.get(name)?.to_str().ok();
        let time = |name| Some(Timestamp::parse_rfc2822(text(name)?).ok()?.as_system_time());
        let pause = text("retry-after")?.parse().ok().map(Duration::from_secs).or_else(|| {
            // By the server's clock, if it tells that.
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
        let timeout = Duration::from_secs(10);
        Client { code, timeout, retries: 2, most_bytes: limits.file_bytes, roots: None }
    }

    /// Sends the request, and again after a time-out, a lost connection or an answer that
    /// `is_worth_retrying`. The last answer is returned whatever its status. A redirect is followed
    /// only on the same server.
    pub(crate) fn send(
        &self,
        request: &Request<impl AsRef<[u8]>>,
        is_worth_retrying: impl Fn(&Response) -> bool,
    ) -> Result<Response> {
        let uri = request.uri();
        if uri.host().is_none() || !matches!(uri.scheme_str(), Some("http" | "https")) {
            return Err(Error::new(self.code, "the URL must start with https:// or http://"));
        }
        let agent = self.agent(uri);
        let (mut attempts, mut pause) = (1, FIRST_PAUSE);
        let cause = loop {
            let is_last = attempts > self.retries;
            match self.follow(&agent, request) {
                Ok(response) if is_last || !is_worth_retrying(&response) => return Ok(response),
                Err(Failure::Lasting(cause)) => break cause,
                Err(Failure::Transient(cause)) if is_last && attempts == 1 => break cause,
                Err(Failure::Transient(cause)) if is_last => {
                    break format!("{cause} ({attempts} attempts)");
                }
                // With jitter, so that workers that were throttled together do not return together.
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

    fn agent(&self, uri: &Uri) -> Agent {
        let mut config = Config::builder()
            .http_status_as_error(false)
            .max_redirects(0)
            .max_idle_connections(0)
            .timeout_global(Some(self.timeout))
            .user_agent(concat!("saltclass/", env!("CARGO_PKG_VERSION")))
            // A proxy could read the credentials in a plain request.
            .proxy(None);
        if uri.scheme_str() == Some("https") {
            let roots = self.roots.clone().unwrap_or_else(Roots::of_system);
            // For its lack of post-quantum key exchange. The other provider is a large C library.
            #[allow(deprecated)]
            let provider = rustls::crypto::ring::default_provider();
            let tls = TlsConfig::builder()
                .root_certs(RootCerts::Specific(roots.0))
                .unversioned_rustls_crypto_provider(provider.into());
            config = config
                .tls_config(tls.build())
                .proxy(Proxy::try_from_env().filter(|_| !is_loopback(uri)));
        }
        Agent::with_parts(config.build(), DefaultConnector::new(), ThreadlessResolver)
    }

    fn follow(
        &self,
        agent: &Agent,
        request: &Request<impl AsRef<[u8]>>,
    ) -> Result<Response, Failure> {
        let mut uri = request.uri().clone();
        for _ in 0..=MOST_REDIRECTS {
            let response =
                self.exchange(agent, request, &uri).map_err(|error| self.explain(error))?;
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
                Some(location) if repeats => uri = redirect(&uri, location)?,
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

    /// Some of ureq's own messages quote the URL or a header.
    fn explain(&self, error: ureq::Error) -> Failure {
        use Failure::{Lasting, Transient};
        match error {
            ureq::Error::Timeout(_) => Transient(format!("no answer within {:?}", self.timeout)),
            ureq::Error::Io(error) if error.kind() == io::ErrorKind::InvalidData => {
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

fn is_loopback(uri: &Uri) -> bool {
    let host = uri.host().unwrap_or_default().trim_matches(['[', ']']);
    host == "localhost" || host.parse::<IpAddr>().is_ok_and(|address| address.is_loopback())
}

/// Any header or the body may be a credential, so no part of a request goes to another server.
fn redirect(from: &Uri, location: &HeaderValue) -> Result<Uri, Failure> {
    let invalid = || Failure::Lasting("it redirects to something that is no URL".into());
    let location = location.to_str().map_err(|_| invalid())?;
    let has_scheme = location.split(['/', '?']).next().is_some_and(|start| start.ends_with(':'));
    let absolute = if has_scheme {
        location.to_owned()
    } else if location.starts_with("//") {
        format!("{}:{location}", from.scheme_str().unwrap_or_default())
    } else if location.starts_with('/') {
        server(from) + location
    } else if location.starts_with('?') {
        server(from) + from.path() + location
    } else {
        server(from) + from.path().trim_end_matches(|it| it != '/') + location
    };
    let target: Uri = absolute.parse().map_err(|_| invalid())?;
    if server(&target) != server(from) {
        let cause = format!("it redirects to another server, {}", server(&target));
        return Err(Failure::Lasting(cause + "; name that one if you trust it"));
    }
    let mut parts = from.clone().into_parts();
    parts.path_and_query = target.into_parts().path_and_query;
    Uri::from_parts(parts).map_err(|_| invalid())
}

/// ureq times a name lookup by abandoning a thread. The system's resolver has time-outs of its own.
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
