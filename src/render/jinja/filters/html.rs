//! Jinja2's `striptags` and `urlize`.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use minijinja::Value as Jinja;
use regex::Regex;

use crate::error::{Result, quoted};
use crate::render::jinja::python::{self, Args, error, is_space, unsupported};
use crate::render::jinja::run::{check_text_size, spend};
use crate::render::jinja::taint;

/// The names of the entities for U+00A0 to U+00FF.
const LATIN_1: &str = "nbsp iexcl cent pound curren yen brvbar sect uml copy ordf laquo not shy reg \
    macr deg plusmn sup2 sup3 acute micro para middot cedil sup1 ordm raquo frac14 frac12 frac34 \
    iquest Agrave Aacute Acirc Atilde Auml Aring AElig Ccedil Egrave Eacute Ecirc Euml Igrave Iacute \
    Icirc Iuml ETH Ntilde Ograve Oacute Ocirc Otilde Ouml times Oslash Ugrave Uacute Ucirc Uuml \
    Yacute THORN szlig agrave aacute acirc atilde auml aring aelig ccedil egrave eacute ecirc euml \
    igrave iacute icirc iuml eth ntilde ograve oacute ocirc otilde ouml divide oslash ugrave uacute \
    ucirc uuml yacute thorn yuml";
/// These and the names above are all the entities that HTML also reads without a `;`.
const OLD_NAMES: (&str, &str) = ("amp AMP lt LT gt GT quot QUOT COPY REG", "&&<<>>\"\"©®");
const NEWER_NAMES: (&str, &str) =
    ("apos bull euro hellip larr rarr ldquo rdquo lsquo rsquo mdash ndash trade", "'•€…←→“”‘’—–™");

pub(super) fn strip_tags(value: &Jinja, args: &Args<'_>) -> Result<Jinja> {
    let text = args.bind([], 0).and_then(|_| python::to_string(value))?;
    spend(text.len() / 2)?;
    let (mut kept, mut rest) = (String::new(), &*text);
    while let Some((before, tag)) = rest.split_once('<') {
        let end =
            tag.strip_prefix("!--").map_or_else(|| tag.split_once('>'), |it| it.split_once("-->"));
        let Some((_, after)) = end else { break };
        kept.push_str(before);
        rest = after;
    }
    kept.push_str(rest);
    let kept = Vec::from_iter(kept.split(is_space).filter(|word| !word.is_empty())).join(" ");
    let mut pieces = kept.split('&');
    let mut out = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        let (character, rest) = spend(32).and_then(|()| entity(piece))?.unwrap_or(('&', piece));
        out.push(character);
        out.push_str(rest);
    }
    if out == kept { Ok(out.into()) } else { taint::decoded(value, out.into()) }
}

/// The character that the text after a `&` names, and the rest of that text.
fn entity(text: &str) -> Result<Option<(char, &str)>> {
    let unknown = |name: &str| unsupported(&format!("the entity {}", quoted(&format!("&{name};"))));
    if let Some(number) = text.strip_prefix('#') {
        let (digits, radix) = number.strip_prefix(['x', 'X']).map_or((number, 10), |it| (it, 16));
        let rest = digits.trim_start_matches(|c: char| c.is_digit(radix));
        if rest.len() == digits.len() {
            return Ok(None);
        }
        let code = u32::from_str_radix(&digits[..digits.len() - rest.len()], radix).ok();
        let is_usual = |c: &char| match *c as u32 {
            0xfdd0..=0xfdef => false,
            code => code & 0xfffe != 0xfffe && (!c.is_control() || "\t\n\r".contains(*c)),
        };
        let character = code.and_then(char::from_u32).filter(is_usual);
        let character = character.ok_or_else(|| unknown(&text[..text.len() - rest.len()]))?;
        return Ok(Some((character, rest.strip_prefix(';').unwrap_or(rest))));
    }
    let table = |(names, characters): (&'static str, &'static str)| {
        names.split(' ').zip(characters.chars())
    };
    let old = || LATIN_1.split_whitespace().zip('\u{a0}'..).chain(table(OLD_NAMES));
    match text.split_once(';') {
        Some((name, rest)) if name.len() > 1 && name.chars().all(|c| c.is_ascii_alphanumeric()) => {
            let found = old().chain(table(NEWER_NAMES)).find(|(known, _)| *known == name);
            found.map(|(_, character)| Some((character, rest))).ok_or_else(|| unknown(name))
        }
        _ => Ok(old().find_map(|(name, character)| Some((character, text.strip_prefix(name)?)))),
    }
}

pub(super) fn link_urls(value: &Jinja, args: &Args<'_>) -> Result<Jinja> {
    let [limit, is_nofollow, target, rel, schemes] =
        args.bind(["trim_url_limit", "nofollow", "target", "rel", "extra_schemes"], 0)?;
    let mut relations = BTreeSet::from(["noopener"]);
    relations.extend(is_nofollow.flag().then_some("nofollow"));
    relations.extend(rel.given().map_or(Ok(""), python::text)?.split(is_space));
    relations.remove("");
    let rel = python::escape(&Vec::from_iter(relations).join(" ").into())?;
    let mut attributes = format!(" rel=\"{rel}\"");
    if target.flag() {
        attributes += &format!(" target=\"{}\"", python::escape(target.value())?);
    }
    let limit = limit.given().map_or(Ok(usize::MAX), |limit| {
        usize::try_from(python::integer(limit)?).map_err(|_| unsupported("a negative limit"))
    })?;
    let schemes = schemes.given().map_or(Ok(Vec::new()), python::items)?;
    let schemes = schemes.iter().map(scheme).collect::<Result<Vec<_>>>()?;

    let (escaped, mut out) = (python::escape(value)?, String::new());
    for piece in python::text(&escaped)?.split_inclusive(is_space) {
        spend(4 + piece.len() + schemes.len())?;
        let (before, word, after) = without_punctuation(piece);
        let is_mail = !word.starts_with("www.") && !word.starts_with('@') && !word.contains(':');
        let link = if is_url(word) {
            let has_scheme = word.starts_with("https://") || word.starts_with("http://");
            let shown =
                word.char_indices().nth(limit).map(|(end, _)| format!("{}...", &word[..end]));
            let (scheme, shown) = (if has_scheme { "" } else { "https://" }, shown.as_deref());
            format!("<a href=\"{scheme}{word}\"{attributes}>{}</a>", shown.unwrap_or(word))
        } else if let Some(address) = word
            .strip_prefix("mailto:")
            .or(is_mail.then_some(word))
            .filter(|it| is_mail_address(it))
        {
            format!("<a href=\"mailto:{address}\">{address}</a>")
        } else if schemes.iter().any(|scheme| word != *scheme && word.starts_with(scheme)) {
            format!("<a href=\"{word}\"{attributes}>{word}</a>")
        } else {
            word.to_owned()
        };
        out.extend([before, &link, after]);
        check_text_size(out.len())?;
    }
    Ok(out.into())
}

/// Whether each character matches Python's `\w` or is one of `others`.
fn has_only(text: &str, others: &str) -> bool {
    text.chars().all(|c| c.is_alphanumeric() || c == '_' || others.contains(c))
}

fn scheme(value: &Jinja) -> Result<&str> {
    let text = python::text(value)?;
    match text.split_once(':') {
        Some((name, "" | "/" | "//")) if name.chars().count() > 1 && has_only(name, ".+-") => {
            Ok(text)
        }
        _ => Err(error(format!("{} is not the start of a URI, such as `ftp://`", quoted(text)))),
    }
}

/// Splits off opening brackets, and the signs at the end that close no bracket inside the word.
fn without_punctuation(piece: &str) -> (&str, &str, &str) {
    let whole = piece.trim_end_matches(is_space);
    let mut word = whole;
    while let Some(rest) = word.strip_prefix(['(', '<']).or(word.strip_prefix("&lt;")) {
        word = rest;
    }
    let start = whole.len() - word.len();
    while let Some(rest) = word.strip_suffix([')', '>', '.', ',']).or(word.strip_suffix("&gt;")) {
        word = rest;
    }
    let mut end = start + word.len();
    for (opening, closing) in [("(", ")"), ("<", ">"), ("&lt;", "&gt;")] {
        let opened = whole[start..end].matches(opening).count();
        if opened > whole[start..end].matches(closing).count() {
            let last = whole[end..].match_indices(closing).take(opened).last();
            end += last.map_or(0, |(at, _)| at + closing.len());
        }
    }
    (&piece[..start], &piece[start..end], &piece[end..])
}

fn is_mail_address(text: &str) -> bool {
    let Some((user, domain)) = text.rsplit_once('@') else { return false };
    let Some((host, ending)) = domain.rsplit_once('.') else { return false };
    [user, host, ending].iter().all(|part| !part.is_empty())
        && !host.starts_with(['.', '-'])
        && has_only(host, ".-")
        && has_only(ending, "")
}

fn is_url(word: &str) -> bool {
    static NUMERIC_HOST: LazyLock<Regex> = LazyLock::new(|| {
        let (v4, group) = (r"([0-9]{1,3}\.){3}[0-9]{1,3}", "[0-9a-f]{0,4}");
        let pattern = format!(r"^({v4}|\[{group}:{group}:({group}:?){{1,6}}\])$");
        Regex::new(&pattern).expect("the pattern is fixed")
    });
    let word = word.to_ascii_lowercase();
    let after_scheme = word.strip_prefix("https://").or(word.strip_prefix("http://"));
    let authority = after_scheme.unwrap_or(&word).split(['/', '?', '#']).next().unwrap_or_default();
    let is_port =
        |port: &str| (1..=5).contains(&port.len()) && port.bytes().all(|it| it.is_ascii_digit());
    let host = authority.rsplit_once(':').filter(|(_, port)| is_port(port));
    let host = host.map_or(authority, |(host, _)| host);
    let mut labels = Vec::from_iter(host.split('.'));
    let ending = labels.pop().unwrap_or_default();
    let is_label = |text: &str, sizes: std::ops::RangeInclusive<usize>, others: &str| {
        sizes.contains(&text.chars().count()) && has_only(text, others)
    };
    let is_any_ending = is_label(ending, 2..=63, "")
        && ending.bytes().all(|it| it.is_ascii_lowercase())
        || ending.strip_prefix("xn--").is_some_and(|rest| is_label(rest, 2..=59, "%"));
    let is_named =
        is_any_ending && labels.iter().all(|label| is_label(label, 1..=usize::MAX, "%-"));
    match after_scheme {
        Some(_) => is_named || NUMERIC_HOST.is_match(host),
        None if host.starts_with("www.") => is_named,
        None => {
            ["com", "net", "int", "edu", "gov", "org", "info", "mil"].contains(&ending)
                && !labels.is_empty()
                && labels.iter().all(|label| is_label(label, 2..=63, "%-"))
        }
    }
}
