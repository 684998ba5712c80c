//! The methods of `str`.

use minijinja::Value as Jinja;

use super::methods::no_such_method;
use super::{
    Arg, Args, Py, SeqKind, error, format, integer, items, keep_markup, sequence, text,
    unsupported, view,
};
use crate::error::Result;
use crate::render::jinja::run::{check_text_size, spend, spend_on_characters};
use crate::value::is_printable;

pub(in crate::render::jinja) fn is_space(character: char) -> bool {
    character.is_whitespace() || ('\x1c'..='\x1f').contains(&character)
}

/// Implements `splitlines`.
pub(in crate::render::jinja) fn lines(
    mut rest: &str,
    keeps_ends: bool,
) -> impl Iterator<Item = &str> {
    std::iter::from_fn(move || {
        let breaks =
            ['\n', '\r', '\x0b', '\x0c', '\x1c', '\x1d', '\x1e', '\u{85}', '\u{2028}', '\u{2029}'];
        let (end, ending) = rest.match_indices(breaks).next().unwrap_or((rest.len(), ""));
        let next = end + if rest[end..].starts_with("\r\n") { 2 } else { ending.len() };
        let line = (!rest.is_empty()).then(|| &rest[..if keeps_ends { next } else { end }]);
        rest = &rest[next..];
        line
    })
}

pub(in crate::render::jinja) fn join(separator: &str, parts: &[Jinja]) -> Result<String> {
    let parts = parts.iter().map(text).collect::<Result<Vec<_>>>()?;
    check_text_size(parts.iter().map(|part| part.len() + separator.len()).sum())?;
    Ok(parts.join(separator))
}

/// Implements `replace`. A negative count replaces all matches.
pub(in crate::render::jinja) fn replace(
    subject: &str,
    old: &str,
    new: &str,
    count: i64,
) -> Result<String> {
    let count = subject.matches(old).take(usize::try_from(count).unwrap_or(usize::MAX)).count();
    check_text_size(subject.len() - count * old.len() + count.saturating_mul(new.len()))?;
    Ok(subject.replacen(old, new, count))
}

pub(super) fn require_utf8(args: &Args<'_>) -> Result<()> {
    match &*args.bind(["encoding"], 0)?[0].text_or("utf-8")?.to_lowercase() {
        "utf-8" | "utf8" | "utf_8" => Ok(()),
        _ => Err(unsupported("an encoding other than UTF-8")),
    }
}

pub(super) fn method(receiver: &Jinja, args: &Args<'_>) -> Result<Jinja> {
    let (subject, name) = (text(receiver)?, args.callee);
    spend_on_characters(subject)?;
    let is_special = |value: &Jinja| {
        value.as_str().is_some_and(|text| text.contains(['&', '<', '>', '\'', '"']))
    };
    if receiver.is_safe() && (name == "join" || args.plain.iter().skip(1).any(is_special)) {
        return Err(unsupported(&format!("`{name}` on markup with these arguments"))
            .with_hint("add `~ ''` to make plain text of it"));
    }
    let changed = match name {
        "format" => return format::format(receiver, args),
        "split" | "rsplit" | "splitlines" | "partition" | "rpartition" => {
            return split(receiver, args);
        }
        "startswith" | "endswith" | "find" | "rfind" | "index" | "rindex" | "count" => {
            return search(subject, args);
        }
        "encode" => return require_utf8(args).map(|()| Jinja::from_bytes(subject.into())),
        _ if name.starts_with("is") => {
            args.bind([], 0)?;
            return classify(subject, name)
                .map(Jinja::from)
                .ok_or_else(|| no_such_method(receiver, args));
        }
        "lower" => args.bind([], 0).map(|_| subject.to_lowercase())?,
        "upper" => args.bind([], 0).map(|_| subject.to_uppercase())?,
        "casefold" if subject.is_ascii() => args.bind([], 0).map(|_| subject.to_lowercase())?,
        "capitalize" | "title" | "swapcase" => {
            args.bind([], 0).and_then(|_| recase(subject, name))?
        }
        "strip" | "lstrip" | "rstrip" => {
            let set = args.bind([""], 0)?[0].given().map(text).transpose()?;
            spend(subject.len() * set.map_or(0, str::len) / 1024)?;
            let strips = |character| set.map_or(is_space(character), |set| set.contains(character));
            let rest = if name == "rstrip" { subject } else { subject.trim_start_matches(strips) };
            if name == "lstrip" { rest } else { rest.trim_end_matches(strips) }.to_owned()
        }
        "removeprefix" => {
            subject.strip_prefix(args.bind([""], 1)?[0].text_or("")?).unwrap_or(subject).to_owned()
        }
        "removesuffix" => {
            subject.strip_suffix(args.bind([""], 1)?[0].text_or("")?).unwrap_or(subject).to_owned()
        }
        "replace" => {
            let [old, new, count] = args.bind(["", "", ""], 2)?;
            replace(subject, old.text_or("")?, new.text_or("")?, count.int_or(-1)?)?
        }
        "join" => join(subject, &items(args.bind([""], 1)?[0].value())?)?,
        "center" | "ljust" | "rjust" | "zfill" => pad(subject, args)?,
        _ => return Err(no_such_method(receiver, args)),
    };
    Ok(keep_markup(receiver, changed))
}

fn pad(subject: &str, args: &Args<'_>) -> Result<String> {
    let (width, fill) = match args.callee {
        "zfill" => (args.bind([""], 1)?[0], "0"),
        _ => args.bind(["", ""], 1).and_then(|[width, fill]| Ok((width, fill.text_or(" ")?)))?,
    };
    if fill.chars().count() != 1 {
        return Err(error("the filling must be one character"));
    }
    let width = width.size_or(0)?;
    let gap = width.saturating_sub(subject.chars().count());
    check_text_size(gap)?;
    let before = match args.callee {
        "ljust" => 0,
        "center" => gap / 2 + (gap & width & 1),
        _ => gap,
    };
    let (sign, rest) =
        subject.split_at(usize::from(args.callee == "zfill" && subject.starts_with(['+', '-'])));
    Ok([sign, &fill.repeat(before), rest, &fill.repeat(gap - before)].concat())
}

fn is_cased(character: char) -> bool {
    character.is_lowercase() || character.is_uppercase()
}

fn recase(subject: &str, name: &str) -> Result<String> {
    let (mut out, mut previous) = (String::new(), None);
    for character in subject.chars() {
        let is_raised = match name {
            "capitalize" => previous.is_none(),
            "title" => !previous.is_some_and(is_cased),
            _ => character.is_lowercase(),
        };
        // For these characters, title case is not upper case, or lower case depends on what
        // follows.
        let is_irregular = matches!(character, 'Ǆ'..='ǌ' | 'Ǳ'..='ǳ' | 'ა'..='ჿ')
            || character.to_uppercase().len() > 1;
        if is_raised && is_irregular || !is_raised && character == 'Σ' {
            return Err(unsupported(&format!("`{name}` on text with `{character}`")));
        }
        if is_raised {
            out.extend(character.to_uppercase())
        } else {
            out.extend(character.to_lowercase())
        }
        previous = Some(character);
    }
    Ok(out)
}

/// Implements tests such as `isalpha`. It returns `None` where Rust and Python may classify a
/// character differently.
fn classify(subject: &str, name: &str) -> Option<bool> {
    let all = |test: fn(char) -> bool| Some(!subject.is_empty() && subject.chars().all(test));
    let has = |test: fn(char) -> bool| subject.chars().any(test);
    let is_doubtful = has(|c| {
        !c.is_ascii()
            && (c.is_numeric() || c.is_alphabetic() && (!is_cased(c) || c > 'ӿ' || c == '\u{345}'))
    });
    match name {
        "isascii" => Some(subject.is_ascii()),
        "isspace" => all(is_space),
        "isprintable" => Some(subject.chars().all(is_printable)),
        "islower" => Some(has(char::is_lowercase) && !has(char::is_uppercase)),
        "isupper" => Some(has(char::is_uppercase) && !has(char::is_lowercase)),
        _ if is_doubtful => None,
        "isdigit" | "isdecimal" | "isnumeric" => all(|c| c.is_ascii_digit()),
        "isalpha" => all(char::is_alphabetic),
        "isalnum" => all(char::is_alphanumeric),
        "istitle" => Some(has(is_cased) && recase(subject, "title").ok()? == subject),
        _ if subject.is_ascii() => Some(
            all(|c| c.is_alphanumeric() || c == '_')? && !subject.starts_with(char::is_numeric),
        ),
        _ => None,
    }
}

fn split(receiver: &Jinja, args: &Args<'_>) -> Result<Jinja> {
    let (subject, from_end) = (text(receiver)?, args.callee.starts_with('r'));
    let collect = |kind, parts: &mut dyn Iterator<Item = &str>| {
        let parts = parts.map(|part| spend(1).map(|()| keep_markup(receiver, part.to_owned())));
        let mut parts = parts.collect::<Result<Vec<_>>>()?;
        if from_end {
            parts.reverse();
        }
        sequence(kind, parts)
    };
    if args.callee == "splitlines" {
        return collect(
            SeqKind::List,
            &mut lines(subject, args.bind(["keepends"], 0)?[0].int_or(0)? != 0),
        );
    }
    let (separator, most) = match args.callee {
        "split" | "rsplit" => {
            let [separator, most] = args.bind(["sep", "maxsplit"], 0)?;
            (
                separator.given().map(text).transpose()?,
                usize::try_from(most.int_or(-1)?).map_or(usize::MAX, |most| most + 1),
            )
        }
        _ => (Some(args.bind([""], 1)?[0].text_or("")?), 2),
    };
    match (args.callee, separator) {
        (_, None) => collect(SeqKind::List, &mut words(subject, most, from_end)),
        (_, Some("")) => Err(error("the separator is empty")),
        ("split", Some(separator)) => collect(SeqKind::List, &mut subject.splitn(most, separator)),
        ("rsplit", Some(separator)) => {
            collect(SeqKind::List, &mut subject.rsplitn(most, separator))
        }
        (_, Some(separator)) => {
            let halves = if from_end {
                subject.rsplit_once(separator).map(|(a, b)| (b, a))
            } else {
                subject.split_once(separator)
            };
            let parts = halves.map_or([subject, "", ""], |(near, far)| [near, separator, far]);
            collect(SeqKind::Tuple, &mut parts.into_iter())
        }
    }
}

fn words(mut rest: &str, most: usize, from_end: bool) -> impl Iterator<Item = &str> {
    (1..=most).map_while(move |number| {
        rest = if from_end {
            rest.trim_end_matches(is_space)
        } else {
            rest.trim_start_matches(is_space)
        };
        let halves = if from_end {
            rest.rsplit_once(is_space).map(|(a, b)| (b, a))
        } else {
            rest.split_once(is_space)
        };
        let word;
        (word, rest) = halves.filter(|_| number < most).unwrap_or((rest, ""));
        (!word.is_empty()).then_some(word)
    })
}

fn search(subject: &str, args: &Args<'_>) -> Result<Jinja> {
    let [wanted, start, stop] = args.bind(["", "", ""], 1)?;
    let length = subject.chars().count() as i128;
    let place = |bound: Arg<'_>, default| -> Result<i128> {
        let index = bound.given().map_or(Ok(default), integer)?;
        Ok(if index < 0 { (index + length).max(0) } else { index })
    };
    let (start, stop) = (place(start, 0)?, place(stop, length)?.min(length));
    let offset = |index: i128| {
        subject.char_indices().nth(index as usize).map_or(subject.len(), |(at, _)| at)
    };
    let window = (start <= stop).then(|| &subject[offset(start)..offset(stop)]);
    if let "startswith" | "endswith" = args.callee {
        let is_tuple = matches!(view(wanted.value()), Py::Seq(seq) if seq.is_tuple());
        for choice in if is_tuple { items(wanted.value())? } else { vec![wanted.value().clone()] } {
            let choice = text(&choice)?;
            spend(choice.len() / 64)?;
            if window.is_some_and(|it| {
                if args.callee == "endswith" {
                    it.ends_with(choice)
                } else {
                    it.starts_with(choice)
                }
            }) {
                return Ok(true.into());
            }
        }
        return Ok(false.into());
    }
    let wanted = wanted.text_or("")?;
    if args.callee == "count" {
        return Ok(window.map_or(0, |window| window.matches(wanted).count()).into());
    }
    let found = window.and_then(|window| {
        let at =
            if args.callee.starts_with('r') { window.rfind(wanted) } else { window.find(wanted) }?;
        Some(start as usize + window[..at].chars().count())
    });
    match found {
        None if args.callee.ends_with("index") => {
            Err(error(format!("`{}`: the text is not found", args.callee)))
        }
        _ => Ok(found.map_or(-1, |index| index as i64).into()),
    }
}
