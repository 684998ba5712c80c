//! The keys of one map, in order.
//!
//! Most maps have a handful. Searching those in a row is faster than hashing, and needs no table.

use std::hash::Hash;

use indexmap::{Equivalent, IndexSet};

use super::Key;

const MOST_UNHASHED: usize = 8;

#[derive(Clone)]
pub(super) enum Keys {
    Few(Vec<Key>),
    Many(IndexSet<Key, foldhash::fast::RandomState>),
}

impl Keys {
    pub(super) fn with_capacity(capacity: usize) -> Self {
        match capacity {
            ..=MOST_UNHASHED => Keys::Few(Vec::with_capacity(capacity)),
            _ => Keys::Many(IndexSet::with_capacity_and_hasher(capacity, Default::default())),
        }
    }

    #[inline]
    pub(super) fn get(&self, index: usize) -> &Key {
        match self {
            Keys::Few(keys) => &keys[index],
            Keys::Many(keys) => &keys[index],
        }
    }

    #[inline(always)]
    pub(super) fn position<Q: Hash + Equivalent<Key> + ?Sized>(&self, wanted: &Q) -> Option<usize> {
        match self {
            Keys::Few(keys) => keys.iter().position(|key| wanted.equivalent(key)),
            Keys::Many(keys) => keys.get_index_of(wanted),
        }
    }

    /// `key` must be new.
    pub(super) fn push(&mut self, key: Key) {
        match self {
            Keys::Few(keys) if keys.len() < MOST_UNHASHED => keys.push(key),
            Keys::Few(keys) => {
                let mut many = Keys::with_capacity(8 * MOST_UNHASHED);
                keys.drain(..).chain([key]).for_each(|key| many.push(key));
                *self = many;
            }
            Keys::Many(keys) => assert!(keys.insert(key), "the key is in the map already"),
        }
    }
}
