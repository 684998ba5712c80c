//! Where a redirect may lead. Any header or the body may be a credential, so no part of a request
//! goes to a server that the settings do not name.

use serde::Deserialize;
use ureq::http::uri::Authority;

use super::{HeaderValue, Uri, server};

/// `host`, `host:port` or `*.domain`, from a setting.
#[derive(Clone, Deserialize)]
#[serde(try_from = "String")]
pub(crate) struct HostPattern {
    host: String,
    /// The port, or `None` for any.
    port: Option<u16>,
}

impl TryFrom<String> for HostPattern {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        const EXPECTED: &str = "expected `host`, `host:port` or `*.domain`, without a scheme";
        let text = text.trim().to_lowercase();
        let authority: Authority = text.parse().map_err(|_| EXPECTED)?;
        let (host, port) = (authority.host(), authority.port_u16());
        let respelt = port.map_or(host.to_owned(), |port| format!("{host}:{port}"));
        let name = host.strip_prefix("*.").unwrap_or(host);
        if respelt != text || name.is_empty() || name.contains('*') {
            return Err(EXPECTED);
        }
        Ok(HostPattern { host: host.to_owned(), port })
    }
}

impl HostPattern {
    fn matches(&self, uri: &Uri) -> bool {
        let host = uri.host().unwrap_or_default().to_lowercase();
        let port = uri.port_u16().unwrap_or(if is_https(uri) { 443 } else { 80 });
        self.port.is_none_or(|own| own == port)
            && self.host.strip_prefix('*').map_or(host == self.host, |end| host.ends_with(end))
    }
}

fn is_https(uri: &Uri) -> bool {
    uri.scheme_str() == Some("https")
}

/// Returns the URL to ask next, or why the redirect is refused. `trusted` is `None` if the caller
/// has no `redirect_hosts`.
pub(super) fn target(
    from: &Uri,
    location: &HeaderValue,
    trusted: Option<&[HostPattern]>,
) -> Result<Uri, String> {
    let invalid = || "it redirects to something that is no URL".to_owned();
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
    if server(&target) == server(from) {
        // A login in the URL is kept.
        let mut parts = from.clone().into_parts();
        parts.path_and_query = target.into_parts().path_and_query;
        return Uri::from_parts(parts).map_err(|_| invalid());
    }
    let advice = match trusted {
        None => "name that one if you trust it",
        Some(_) if is_https(from) && !is_https(&target) => "TLS is never given up",
        Some(hosts) if hosts.iter().any(|host| host.matches(&target)) => return Ok(target),
        Some(_) => "list it in `redirect_hosts` if you trust it",
    };
    Err(format!("it redirects to another server, {}; {advice}", server(&target)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn another_server_must_be_listed_and_keep_tls() {
        let from = Uri::from_static("https://a.example:8200/v1/x");
        for (listed, location, is_followed) in [
            ("B.example", "https://b.example:8200/v1/x", true),
            ("b.example:443", "https://b.example/v1/x", true),
            ("b.example:8200", "https://b.example:8201/v1/x", false),
            ("b.example", "http://b.example/v1/x", false),
            ("b.example", "https://ab.example/v1/x", false),
            ("b.example", "https://b.example@c.example/v1/x", false),
            ("*.b.example", "https://one.b.example/v1/x", true),
            ("*.b.example", "https://ab.example/v1/x", false),
            ("[2001:db8::1]:8200", "https://[2001:db8::1]:8200/v1/x", true),
        ] {
            let hosts = [HostPattern::try_from(listed.to_owned()).unwrap()];
            let next = target(&from, &HeaderValue::from_static(location), Some(&hosts));
            assert_eq!(next.ok(), is_followed.then(|| Uri::from_static(location)), "{location}");
        }
        for bad in ["", "*", "*.", "a*", "https://b.example", "b.example:x", "me@b.example"] {
            assert!(HostPattern::try_from(bad.to_owned()).is_err(), "{bad}");
        }
    }
}
