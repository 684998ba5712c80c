//! reclass's `class_mappings`: lines of `PATTERN CLASS…` that give classes to nodes by their names.

use fancy_regex::{Expander, Regex};
use glob::Pattern;

use crate::error::{Code, Error, Origin, Result, quoted};
use crate::tree::pattern;
use crate::value::{Budget, Value, steps_to_keep};

pub(super) struct ClassMapping {
    matcher: Matcher,
    classes: Vec<String>,
    pub origin: Origin,
}

enum Matcher {
    Glob(Pattern),
    Regex(Regex),
}

impl ClassMapping {
    pub(super) fn parse(line: &Value, budget: &Budget) -> Result<ClassMapping> {
        let (text, origin) = (line.as_str().unwrap_or_default(), line.origin);
        let has_slashes = text.starts_with('/');
        let mut classes =
            words(text, has_slashes).filter(|it| !it.is_empty()).ok_or_else(|| {
                Error::new(
                    Code::BadSetting,
                    "this class mapping is empty, or a quote or `/` stays open",
                )
                .at(origin)
                .with_hint("write `GLOB CLASS…` or `/REGEXP/ CLASS…`")
            })?;
        let first = classes.remove(0);
        let between_slashes = first.strip_prefix('/').and_then(|it| it.strip_suffix('/'));
        let matcher = match if has_slashes { Some(&*first) } else { between_slashes } {
            Some(text) => Matcher::Regex(regex(text, budget).map_err(|error| error.at(origin))?),
            None => Matcher::Glob(pattern(&first)),
        };
        if let Matcher::Regex(regex) = &matcher
            && let Some(class) =
                classes.iter().find(|it| Expander::python().check(it, regex).is_err())
        {
            let message = format!("{} names a group that the regexp does not have", quoted(class));
            return Err(Error::new(Code::BadSetting, message).at(origin));
        }
        Ok(ClassMapping { matcher, classes, origin })
    }

    /// The classes that this line gives to a node.
    pub(super) fn classes(&self, node: &str) -> Result<Vec<String>> {
        match &self.matcher {
            Matcher::Glob(glob) if glob.matches(node) => Ok(self.classes.clone()),
            Matcher::Glob(_) => Ok(Vec::new()),
            Matcher::Regex(regex) => {
                let groups = regex.captures(node).map_err(|it| bad_regex(it).at(self.origin))?;
                let Some(groups) = groups else { return Ok(Vec::new()) };
                Ok(self
                    .classes
                    .iter()
                    .map(|it| Expander::python().expansion(it, &groups))
                    .collect())
            }
        }
    }
}

pub(super) fn regex(text: &str, budget: &Budget) -> Result<Regex> {
    budget.spend(steps_to_keep(text) as u64)?;
    Regex::new(text).map_err(bad_regex)
}

fn bad_regex(error: fancy_regex::Error) -> Error {
    Error::new(Code::BadSetting, format!("this regexp cannot be used: {error}"))
}

/// Splits as Python's `shlex` does. The crate of that name cannot take `/` for a quote.
fn words(text: &str, slash_quotes: bool) -> Option<Vec<String>> {
    let (mut words, mut word, mut quote) = (Vec::new(), None::<String>, None);
    let mut characters = text.chars();
    while let Some(character) = characters.next() {
        if quote.is_none() && character.is_ascii_whitespace() {
            words.extend(word.take());
            continue;
        }
        let word = word.get_or_insert_default();
        match (character, quote) {
            (_, Some(open)) if character == open => quote = None,
            ('\'' | '"', None) => quote = Some(character),
            ('/', None) if slash_quotes => quote = Some(character),
            ('\\', None) => word.push(characters.next()?),
            ('\\', Some(open @ ('"' | '/'))) => match characters.next()? {
                escaped if escaped == open || escaped == '\\' => word.push(escaped),
                other => word.extend(['\\', other]),
            },
            _ => word.push(character),
        }
    }
    words.extend(word);
    quote.is_none().then_some(words)
}
