//! `list nodes`, `list classes` and `list states`. None needs a key.

use std::collections::BTreeSet;

use clap::{Args, Subcommand};

use super::options::{Format, assignment, typed_value};
use super::{Console, Options, Outcome, fleet};
use crate::error::{Code, Error, Result, did_you_mean, quoted};
use crate::report::explain::lookup::find;
use crate::tree::{Basis, class_name, pattern};
use crate::value::Value;
use crate::{Inventory, Node, yaml};

#[derive(Subcommand)]
pub(super) enum List {
    /// List the nodes, or those that meet every condition given
    Nodes(Filter),
    /// List the classes in the tree
    Classes,
    /// List the states that some node has
    States,
}

#[derive(Args)]
pub(super) struct Filter {
    /// Has this class, directly or not; may be a glob
    #[arg(long, value_name = "CLASS")]
    class: Vec<String>,
    /// Has this state; may be a glob
    #[arg(long, value_name = "STATE")]
    state: Vec<String>,
    /// Has this value in its pillar, or in the list there
    #[arg(long, value_name = "a:b=VALUE", value_parser = assignment)]
    pillar: Vec<(String, String)>,
}

pub(super) fn run(list: List, options: &Options, console: &mut Console) -> Outcome {
    let format = options.format(&[Format::Text, Format::Yaml, Format::Json])?;
    let inventory = options.open()?;
    let names: BTreeSet<String> = match list {
        List::Classes => inventory
            .resolver
            .cache
            .class_names(&mut Basis::default())?
            .iter()
            .map(|it| it.to_string())
            .collect(),
        List::States => gather(&inventory, options, console, |node| {
            Ok(node.states().map(str::to_owned).collect())
        })?,
        List::Nodes(filter)
            if filter.class.is_empty() && filter.state.is_empty() && filter.pillar.is_empty() =>
        {
            fleet::select(&inventory, None, console)?.into_iter().collect()
        }
        List::Nodes(filter) => {
            console.warn(&inventory.unless_strict((), filter.unknown_classes(&inventory)?)?.1);
            gather(&inventory, options, console, |node| {
                Ok(filter.accepts(node)?.then(|| node.id().to_owned()).into_iter().collect())
            })?
        }
    };
    console.print(match format {
        Format::Text => names.into_iter().map(|name| name + "\n").collect(),
        _ => format.document(&names.into_iter().collect()),
    })
}

fn gather(
    inventory: &Inventory,
    options: &Options,
    console: &mut Console,
    names_in: impl Fn(&Node) -> Result<Vec<String>> + Sync,
) -> Outcome<BTreeSet<String>> {
    let request = options.request();
    let resolve = |id: &str| {
        let node = inventory.sealed_node(id, &request)?;
        Ok((names_in(&node)?, node.warnings))
    };
    let mut all = BTreeSet::new();
    fleet::run(fleet::select(inventory, None, console)?, console, resolve, |names, _, _| {
        all.extend(names);
        Ok(())
    })?;
    Ok(all)
}

fn has<'a>(wanted: &str, mut names: impl Iterator<Item = &'a str>) -> bool {
    let glob = pattern(wanted);
    names.any(|name| name == wanted || glob.matches(name))
}

impl Filter {
    /// A typo would otherwise look like a class that no node has.
    fn unknown_classes(&self, inventory: &Inventory) -> Result<Vec<Error>> {
        let mut warnings = Vec::new();
        for typed in &self.class {
            let known = inventory.resolver.cache.class_names(&mut Basis::default())?;
            if !has(&class_name(typed, "".as_ref())?, known.iter().map(|name| &**name)) {
                let message = format!("there is no class {}", quoted(typed));
                let hint = did_you_mean(typed, known.iter());
                warnings.push(Error::warning(Code::MissingClass, message).with_hint(hint));
            }
        }
        Ok(warnings)
    }

    fn accepts(&self, node: &Node) -> Result<bool> {
        let mut accepted = self.state.iter().all(|state| has(state, node.states()));
        for class in &self.class {
            accepted &= has(&class_name(class, "".as_ref())?, node.classes());
        }
        for (path, text) in &self.pillar {
            accepted &=
                find(node.pillar(), path).map_or(Ok(false), |value| holds(value, path, text))?;
        }
        Ok(accepted)
    }
}

fn holds(value: &Value, path: &str, text: &str) -> Result<bool> {
    if value.summary().has_secrets && value.redacted() != *value {
        let message = format!("`{path}` is secret, and `list` opens no secrets");
        return Err(Error::new(Code::UnopenedSecret, message).at(value.origin));
    }
    // `0644` is text on a command line, and a number in a file.
    let typed = [Some(typed_value(text)), yaml::implicit(text)];
    let equals = |value: &Value| {
        typed.iter().flatten().any(|typed| value == typed)
            || value.to_text().is_some_and(|printed| printed == text)
    };
    Ok(equals(value) || value.as_list().is_some_and(|items| items.iter().any(equals)))
}
