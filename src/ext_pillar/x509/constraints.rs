//! An authority's name constraints (RFC 5280, 4.2.1.10). Clients reject a certificate that breaks them.

use std::net::IpAddr;

use x509_parser::prelude::{GeneralName, GeneralSubtree, X509Name};

use super::certificate::Certificate;
use super::names::Name;
use super::request::Request;
use crate::error::Result;
use crate::ext_pillar::failure;

/// Fails unless the authority may vouch for every name in the request.
pub(super) fn check(request: &Request<'_>, authority: &Certificate) -> Result<()> {
    let parsed = authority.parsed();
    let constraints = parsed.name_constraints().map_err(|_| {
        failure(format!("the name constraints of {} are damaged", authority.subject()))
    })?;
    let Some(constraints) = constraints.map(|extension| extension.value) else { return Ok(()) };
    // `covers` gives `None` for a constraint on another kind of name.
    let admits = |covers: &dyn Fn(&GeneralName<'_>) -> Option<bool>| {
        let verdicts = |subtrees: &Option<Vec<GeneralSubtree<'_>>>| {
            Vec::from_iter(subtrees.iter().flatten().filter_map(|subtree| covers(&subtree.base)))
        };
        let permitted = verdicts(&constraints.permitted_subtrees);
        (permitted.is_empty() || permitted.contains(&true))
            && !verdicts(&constraints.excluded_subtrees).contains(&true)
    };
    let refuse = |what: &str, name: &str| {
        let (name, authority) = (request.quote(name), authority.subject());
        let cause = format!("the name constraints of {authority} do not admit the {what} {name}");
        Err(request.blame(failure(cause)).with_hint(
            "clients would reject it; ask for names that the authority admits, or use another",
        ))
    };
    let common_name = &request.common_name;
    // Without a host among the alternative names, OpenSSL takes a common name with a dot for one.
    let has_host = request.alternative_names.iter().any(|name| matches!(name, Name::Dns(_)));
    let implied = (!has_host && common_name.contains('.'))
        .then(|| Name::of_host(common_name).filter(|name| matches!(name, Name::Dns(_))))
        .flatten();
    for name in request.alternative_names.iter().chain(&implied) {
        if !admits(&|base| covers(base, name)) {
            return refuse("name", &name.to_text());
        }
    }
    let covers_subject = |base: &GeneralName<'_>| match base {
        GeneralName::DirectoryName(base) => Some(starts_subject(base, common_name)),
        _ => None,
    };
    if admits(&covers_subject) { Ok(()) } else { refuse("subject", &format!("CN={common_name}")) }
}

fn covers(base: &GeneralName<'_>, name: &Name) -> Option<bool> {
    match (base, name) {
        (GeneralName::DNSName(domain), Name::Dns(host)) => {
            Some(host.strip_suffix(&domain.to_lowercase()).is_some_and(|rest| {
                rest.is_empty()
                    || rest.ends_with('.')
                    || domain.is_empty()
                    || domain.starts_with('.')
            }))
        }
        (GeneralName::IPAddress(range), Name::Ip(address)) => {
            let address = match address {
                IpAddr::V4(address) => address.octets().to_vec(),
                IpAddr::V6(address) => address.octets().to_vec(),
            };
            let (network, mask) = range.split_at(range.len() / 2);
            let mut bytes = address.iter().zip(network).zip(mask);
            Some(network.len() == address.len() && bytes.all(|((a, b), mask)| (a ^ b) & mask == 0))
        }
        _ => None,
    }
}

/// Whether `base` is the start of a subject that consists of this common name.
fn starts_subject(base: &X509Name<'_>, common_name: &str) -> bool {
    let mut names = base.iter_common_name().filter_map(|name| name.as_str().ok());
    match base.iter_attributes().count() {
        0 => true,
        1 => names.any(|name| name.eq_ignore_ascii_case(common_name)),
        _ => false,
    }
}
