//! The fleet's members, kept from one request to the next, and the answers that they have given.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use fixedbitset::FixedBitSet;
use foldhash::HashMap;
use smol_str::SmolStr;

use super::column::{Column, ComparedValue};
use super::member::Member;
use super::{Answer, QueryRules, select};
use crate::error::{NameIndex, Result};
use crate::parallel::map_apart;
use crate::resolve::{NodeInputs, Resolver};
use crate::tree::Basis;
use crate::value::{Query, Value};

/// Grains can choose what is asked, so minions could otherwise grow a cache without end.
const MOST_REMEMBERED_VALUES: usize = 1 << 20;

#[derive(Default)]
pub(in crate::resolve) struct FleetExports(Mutex<Option<CheckedIndex>>);

struct CheckedIndex {
    index: Arc<Index>,
    /// A basis that expires with the round in which the index was checked.
    round: Basis,
    /// The files that the list of ids was made from.
    ids: Arc<Basis>,
}

impl FleetExports {
    /// Returns the members as they are in this round, loading again only those that have changed.
    /// Their files are added to the basis of the node that asks.
    pub(super) fn index(&self, resolver: &Resolver, asker: &NodeInputs) -> Result<Arc<Index>> {
        // Other nodes wait for this lock, as they need the same index.
        let mut latest = lock(&self.0);
        let checked = match &mut *latest {
            Some(checked) if checked.round.holds() => checked,
            latest => {
                let checked =
                    CheckedIndex::new(latest.as_ref().map(|it| &it.index), resolver, asker)?;
                latest.insert(checked)
            }
        };
        asker.basis.record(|basis| {
            basis.rest_on(&checked.ids);
            basis.rest_on(&checked.index.basis);
        });
        Ok(checked.index.clone())
    }
}

impl CheckedIndex {
    fn new(
        old: Option<&Arc<Index>>,
        resolver: &Resolver,
        asker: &NodeInputs,
    ) -> Result<CheckedIndex> {
        let (mut round, mut listed) = (Basis::default(), Basis::default());
        round.end_with_round();
        let ids = (resolver.tree.fleet(&mut listed))
            .inspect_err(|_| asker.basis.record(|basis| basis.include(&listed)))?;
        let context = asker.context().for_members();
        let members = map_apart(&ids, |id| match old.and_then(|old| old.member(id)) {
            Some(member) if member.is_current(resolver, &context) => member.clone(),
            _ => Arc::new(Member::load(resolver, id, &context)),
        });
        let is_unchanged = |old: &&Arc<Index>| {
            old.members.iter().map(Arc::as_ptr).eq(members.iter().map(Arc::as_ptr))
        };
        let index = old.filter(is_unchanged).cloned().unwrap_or_else(|| {
            let mut basis = Basis::default();
            members.iter().for_each(|member| basis.rest_on(&member.basis));
            Arc::new(Index::new(members, basis.finish()))
        });
        Ok(CheckedIndex { index, round, ids: listed.finish() })
    }
}

pub(super) struct Index {
    /// The members, sorted by id.
    pub members: Vec<Arc<Member>>,
    /// The members whose templates read grains, of which none are stored.
    pub without_grains: FixedBitSet,
    basis: Arc<Basis>,
    columns: BoundedCache<SmolStr, Arc<Column>>,
    /// For suggestions, by the path above the names.
    names: BoundedCache<SmolStr, Arc<NameIndex>>,
    scopes: BoundedCache<Option<SmolStr>, Arc<FixedBitSet>>,
    answers: BoundedCache<QueryKey, Result<Arc<Answer>>>,
}

/// A query's text, the environment that it stays in, and the value of each `self:…`.
type QueryKey = (SmolStr, Option<SmolStr>, Vec<ComparedValue>);

impl Index {
    fn new(members: Vec<Arc<Member>>, basis: Arc<Basis>) -> Index {
        Index {
            without_grains: members_where(&members, |member| member.lacks_grains),
            members,
            basis,
            columns: BoundedCache::new(),
            names: BoundedCache::new(),
            scopes: BoundedCache::new(),
            answers: BoundedCache::new(),
        }
    }

    fn place(&self, id: &str) -> Result<usize, usize> {
        self.members.binary_search_by(|member| member.id.as_str().cmp(id))
    }

    pub(super) fn member(&self, id: &str) -> Option<&Arc<Member>> {
        self.place(id).ok().map(|place| &self.members[place])
    }

    /// Returns the same fleet with one member added, or replacing the one that has its id.
    pub(super) fn with(&self, member: Member) -> Index {
        let mut members = self.members.clone();
        match self.place(&member.id) {
            Ok(place) => members[place] = Arc::new(member),
            Err(place) => members.insert(place, Arc::new(member)),
        }
        Index::new(members, self.basis.clone())
    }

    pub(super) fn column(&self, path: &SmolStr) -> Arc<Column> {
        let make = |_: &_| (Arc::new(Column::new(&self.members, path)), self.members.len());
        self.columns.get(path.clone(), make)
    }

    pub(super) fn exported_names(&self, above: &str) -> Arc<NameIndex> {
        let make =
            |_: &_| (Arc::new(select::exported_names(&self.members, above)), self.members.len());
        self.names.get(above.into(), make)
    }

    /// Returns the members that are, or may be, in an environment. `None` selects all members.
    pub(super) fn scope(&self, environment: &Option<SmolStr>) -> Arc<FixedBitSet> {
        let is_inside = |member: &Member| {
            environment.is_none()
                || member.environment.is_none()
                || member.environment == *environment
        };
        let make =
            |_: &_| (Arc::new(members_where(&self.members, is_inside)), self.members.len() / 64);
        self.scopes.get(environment.clone(), make)
    }

    pub(super) fn answer(
        &self,
        query: &Query,
        typed: &SmolStr,
        environment: Option<SmolStr>,
        operands: Vec<Value>,
        rules: &QueryRules,
    ) -> Result<Arc<Answer>> {
        let asked: u64 =
            operands.iter().map(|it| it.summary().values + it.summary().bytes / 32).sum();
        let key = (typed.clone(), environment, operands.into_iter().map(ComparedValue).collect());
        self.answers.get(key, |(_, environment, operands)| {
            let answer = select::answer(self, query, environment, operands, rules);
            let size = asked as usize + answer.as_ref().map_or(0, |answer| answer.members.len());
            (answer.map(Arc::new), size)
        })
    }
}

fn members_where(members: &[Arc<Member>], is_chosen: impl Fn(&Member) -> bool) -> FixedBitSet {
    let mut chosen = FixedBitSet::with_capacity(members.len());
    members.iter().enumerate().for_each(|(place, member)| chosen.set(place, is_chosen(member)));
    chosen
}

/// A cache of results and their total size. It empties itself when that passes a bound.
struct BoundedCache<K, V>(Mutex<(HashMap<K, V>, usize)>);

impl<K: std::hash::Hash + Eq, V: Clone> BoundedCache<K, V> {
    /// The overhead of one entry, counted in values.
    const ENTRY_SIZE: usize = 16;

    fn new() -> Self {
        BoundedCache(Mutex::default())
    }

    /// Returns the cached result, or calls `make` for it and its size. No lock is held while that
    /// runs.
    fn get(&self, key: K, make: impl FnOnce(&K) -> (V, usize)) -> V {
        if let Some(known) = lock(&self.0).0.get(&key) {
            return known.clone();
        }
        let (result, size) = make(&key);
        let (results, total) = &mut *lock(&self.0);
        if *total > MOST_REMEMBERED_VALUES {
            (*results, *total) = Default::default();
        }
        *total += size + Self::ENTRY_SIZE;
        results.insert(key, result.clone());
        result
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
