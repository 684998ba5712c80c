//! Checks each message's recipients against `secret_rules`. A message names its keys in clear, so
//! this needs no secret key.

use std::path::PathBuf;
use std::time::SystemTime;

use crate::Inventory;
use crate::error::{Code, Error, FileId};
use crate::parallel::map_in_order;
use crate::secret::gpg::{KnownKeys, Mismatch, Rule, Rules, blocks, search};

const DAY: u64 = 24 * 60 * 60;
const DAYS_OF_NOTICE: u64 = 30;

pub(super) fn problems(inventory: &Inventory) -> Vec<Error> {
    let rules = match Rules::new(inventory.tree()) {
        Ok(rules) if rules.are_set() => rules,
        other => return Vec::from_iter(other.err()),
    };
    let mut problems = Vec::from_iter(rules.all().flat_map(of_keys));
    let (found, known) = (search::files(&inventory.secrets, &[], &[]), rules.known_keys());
    problems.extend(found.problems.into_iter().map(unchecked));
    let of_file = |name: PathBuf| {
        let (rule, file) = (rules.for_file(&name), FileId::of(&name));
        let problems = match search::text_of(inventory.tree(), &name) {
            Ok(text) => of_messages(&text.unwrap_or_default(), file, rule, &known),
            Err(error) => vec![unchecked(error)],
        };
        (rule, problems)
    };
    let mut unused = Vec::from_iter(&rules.rules);
    for (rule, more) in map_in_order(found.names, of_file) {
        unused.retain(|it| !rule.is_some_and(|rule| std::ptr::eq(rule, *it)));
        problems.extend(more);
    }
    for rule in unused {
        let warning = Error::warning(Code::EmptyGlob, "no file falls under this rule");
        problems.push(warning.at(rule.origin).with_hint(
            "`files` starts at the tree's root, and a file takes the first rule that matches it",
        ));
    }
    problems
}

fn unchecked(error: Error) -> Error {
    error.context("its recipients are not checked").as_warning(true)
}

fn of_keys(rule: &Rule) -> Vec<Error> {
    let keys = match rule.keys() {
        Ok(keys) => keys,
        Err(error) => return vec![error],
    };
    let mut problems = keys.warnings.clone();
    problems.extend(rule.recipients().err());
    let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs();
    for (file, key) in &keys.all {
        let left = key.expires().and_then(|end| end.checked_sub(now));
        let when = match left.map(|seconds| seconds.div_ceil(DAY)) {
            Some(1) => "within a day".to_owned(),
            Some(days @ 2..=DAYS_OF_NOTICE) => format!("in {days} days"),
            _ => continue,
        };
        let message = format!("the key of {} ({}) expires {when}", key.name(), key.id());
        problems.push(Error::warning(Code::ExpiringKey, message).at(*file).with_hint(
            "nothing can be encrypted to it after that; ask its owner to extend it and export it again",
        ));
    }
    problems
}

fn of_messages(text: &[u8], file: FileId, rule: Option<&Rule>, known: &KnownKeys) -> Vec<Error> {
    let mut problems = Vec::new();
    // Damaged armor has no recipients to judge, and fails the nodes that need it.
    for block in blocks::scan(text).iter().filter(|block| block.packets().is_some()) {
        let (message, hint) = match rule.map(|rule| (rule, rule.keys())) {
            None => (
                "no rule says who may read this message".to_owned(),
                "add a rule for this file to `secret_rules`, or set `gpg_recipients`".to_owned(),
            ),
            Some((_, Err(_))) => break,
            Some((rule, Ok(keys))) => {
                let mismatch = Mismatch::between(keys.infos(), &block.recipients());
                let Some(mismatch) = mismatch else { continue };
                let title = rule.title();
                (
                    format!("the message {}", mismatch.describe(known)),
                    format!("`saltclass secret rekey` gives it the keys of {title}"),
                )
            }
        };
        let problem = Error::warning(Code::WrongRecipients, message);
        problems.push(problem.at(file.line(block.line)).with_hint(hint));
    }
    problems
}
