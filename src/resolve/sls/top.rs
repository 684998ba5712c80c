//! Top files: which SLS names a minion gets, from which environment, in which order.

use foldhash::fast::RandomState;
use indexmap::IndexMap;
use smol_str::SmolStr;

use super::directives::bad_shape;
use crate::error::{Code, Error, Origin, Result, quoted};
use crate::target::{Minion, Target};
use crate::tree::Tree;
use crate::value::{Key, Kind, Map, Value};

pub(super) struct TopFile {
    pub entries: Vec<Entry>,
}

/// One target of one environment.
pub(super) struct Entry {
    pub environment: SmolStr,
    expression: Key,
    /// The parsed target. An error in it counts only if Salt would get as far as matching it.
    target: Result<Target>,
    order: i64,
    pub ignores_missing: bool,
    /// Whether a minion can meet the target by what it says of itself.
    pub rests_on_grains: bool,
    pub names: Vec<(SmolStr, Origin)>,
    /// Warnings of what Salt skips with no more than a line in its log.
    warnings: Vec<Error>,
}

/// A name that a minion gets, and the layer of the top file that gives it.
pub(super) struct Chosen {
    pub name: SmolStr,
    pub origin: Origin,
    pub from: usize,
}

impl TopFile {
    pub(super) fn read(top: &Map, tree: &Tree) -> Result<TopFile> {
        let (mut entries, nodegroups) = (Vec::new(), tree.settings.nodegroups());
        for (environment, targets) in top.iter() {
            let what = format!("the environment {}", quoted(&environment.to_step()));
            let targets = match targets.as_map() {
                Some(targets) => targets,
                None if targets.as_list() == Some(&[]) => continue,
                None => return Err(bad_shape(&what, "a map of targets", targets)),
            };
            for (expression, items) in targets.entries() {
                entries.push(Entry::read(environment, expression, items, &nodegroups, tree)?);
            }
        }
        Ok(TopFile { entries })
    }
}

impl Entry {
    fn read(
        environment: &Value,
        expression: &Key,
        items: &Value,
        nodegroups: &Map,
        tree: &Tree,
    ) -> Result<Entry> {
        let origin = items.origin;
        let items = match &items.kind {
            Kind::List(items) => items.to_vec(),
            Kind::Map(map) => map.iter().map(|(name, _)| name.clone()).collect(),
            _ => {
                return Err(bad_shape("what a target gets", "a list of names", items)
                    .help("start each name with `- `, or write `[]`"));
            }
        };
        let (mut matcher, mut order, mut ignores_missing) = ("compound".into(), 0, false);
        let (mut names, mut warnings) = (Vec::new(), Vec::new());
        let ignored = |what: String, origin| {
            Error::warning(Code::IgnoredTopEntry, format!("Salt ignores {what}")).at(origin)
        };
        for item in &items {
            let Some(options) = item.as_map() else {
                match item.as_str() {
                    Some(name) => names.push((name.into(), item.origin)),
                    None => warnings.push(
                        ignored(format!("this item, as it is {}", item.describe()), item.origin)
                            .help("put the name in quotes"),
                    ),
                }
                continue;
            };
            for (option, value) in options.iter() {
                match &*option.to_step() {
                    "match" => matcher = value.to_step().into_owned(),
                    "order" => order = order_of(value)?,
                    "ignore_missing" => {
                        ignores_missing |=
                            !value.is_empty() && *value != false.into() && *value != 0.into();
                    }
                    other => warnings.push(
                        ignored(format!("the option {}", quoted(other)), value.origin)
                            .help("the options are `match`, `order` and `ignore_missing`"),
                    ),
                }
            }
        }
        let target = Target::parse(&matcher, &expression.0, nodegroups, &tree.limits());
        if let Some(flaw) = target.as_ref().ok().and_then(Target::flaw) {
            warnings.push(ignored(format!("all or part of this target: {flaw}"), origin));
        }
        let is_of_grains =
            |text: &Value| ["G@", "P@", "S@"].iter().any(|prefix| text.to_json().contains(prefix));
        let group = nodegroups.get_key(expression).filter(|_| matcher == "nodegroup");
        Ok(Entry {
            rests_on_grains: matches!(&*matcher, "grain" | "grain_pcre" | "ipcidr")
                || is_of_grains(group.unwrap_or(&expression.0)),
            environment: environment.to_step().as_ref().into(),
            expression: Key(expression.0.clone().at(origin)),
            target,
            order,
            ignores_missing,
            names,
            warnings,
        })
    }

    fn matches(&self, minion: &dyn Minion) -> Result<bool> {
        let matches = self.target.as_ref().map_err(Error::clone).and_then(|it| it.matches(minion));
        matches.map_err(|error| error.at(self.expression.0.origin))
    }
}

/// Converts `order` as Python's `int` does, except that a word gives 0.
fn order_of(value: &Value) -> Result<i64> {
    match &value.kind {
        Kind::Int(order) => Ok(*order),
        Kind::Bool(order) => Ok((*order).into()),
        Kind::Float(order) => Ok(*order as i64),
        Kind::Str(text) => Ok(text.trim().parse().unwrap_or(0)),
        _ => Err(bad_shape("`order`", "a number", value)),
    }
}

/// Chooses the minion's SLS names for each environment. `tops` has each top file with its layer, in
/// Salt's order.
pub(super) fn choose<'a>(
    tops: impl Iterator<Item = (usize, &'a TopFile)>,
    pillarenv: Option<&str>,
    minion: &dyn Minion,
    warnings: &mut Vec<Error>,
) -> Result<Vec<(SmolStr, Vec<Chosen>)>> {
    // A target that a later file repeats keeps its place, and loses its names.
    let mut merged: IndexMap<&SmolStr, IndexMap<&Key, _, RandomState>, RandomState> =
        IndexMap::default();
    for (layer, top) in tops {
        for entry in &top.entries {
            merged.entry(&entry.environment).or_default().insert(&entry.expression, (layer, entry));
        }
    }
    let mut chosen = Vec::new();
    for (environment, mut targets) in merged {
        if pillarenv.is_some_and(|only| only != environment) {
            continue;
        }
        targets.sort_by(|_, (_, a), _, (_, b)| a.order.cmp(&b.order));
        let mut names: Option<IndexMap<&SmolStr, _, RandomState>> = None;
        for (from, entry) in targets.into_values() {
            warnings.extend_from_slice(&entry.warnings);
            if entry.matches(minion)? {
                let names = names.get_or_insert_default();
                for (name, origin) in &entry.names {
                    names.entry(name).or_insert(Chosen {
                        name: name.clone(),
                        origin: *origin,
                        from,
                    });
                }
            }
        }
        chosen.extend(names.map(|names| (environment.clone(), names.into_values().collect())));
    }
    Ok(chosen)
}
