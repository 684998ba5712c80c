//! Caches that know which files they rest on.
//!
//! A Salt worker lives for days, and yet its next request must see every edit. So whatever is cached
//! keeps a [`Basis`]: the files read and the folders searched to make it. [`expire`] starts a new
//! round, in which each of those is looked at once more, but only when something needs it. The
//! command line never starts a second round and pays nothing.

use std::borrow::Borrow;
use std::fs::Metadata;
use std::hash::Hash;
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};
use std::sync::{Arc, OnceLock, PoisonError, RwLock};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use foldhash::HashMap;

use crate::error::Result;

/// Timestamps are coarse: a file this young can change again and keep its stamp.
const SETTLING_TIME: Duration = Duration::from_secs(2);

/// Grains can name classes, so minions could otherwise grow a cache without end.
const MOST_ENTRIES: usize = 20_000;

static ROUND: AtomicU64 = AtomicU64::new(0);

/// From now on, nothing cached is used before its basis is checked again.
pub(crate) fn expire() {
    ROUND.fetch_add(1, SeqCst);
}

/// Device, inode, size, mtime and ctime; or why there are none.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Stamp(Result<(u64, u64, u64, [i64; 4]), io::ErrorKind>);

impl Stamp {
    pub(super) fn of(path: &Path) -> Stamp {
        Stamp::new(&path.metadata())
    }

    fn new(metadata: &io::Result<Metadata>) -> Stamp {
        Stamp(metadata.as_ref().map_err(io::Error::kind).map(|it| {
            let times = [it.mtime(), it.mtime_nsec(), it.ctime(), it.ctime_nsec()];
            (it.dev(), it.ino(), it.size(), times)
        }))
    }
}

fn is_settled(metadata: &Metadata) -> bool {
    let changed =
        UNIX_EPOCH + Duration::new(metadata.ctime().max(0) as u64, metadata.ctime_nsec() as u32);
    SystemTime::now().duration_since(changed).is_ok_and(|age| age > SETTLING_TIME)
}

struct Watch {
    path: PathBuf,
    /// `None` if it cannot be trusted.
    stamp: Option<Stamp>,
    held_in: AtomicU64,
}

impl Watch {
    fn holds(&self, round: u64) -> bool {
        confirm(&self.held_in, round, || self.stamp.is_some_and(|old| old == Stamp::of(&self.path)))
    }
}

/// Runs `check` unless it has passed in this round.
fn confirm(held_in: &AtomicU64, round: u64, check: impl FnOnce() -> bool) -> bool {
    if held_in.load(SeqCst) >= round {
        return true;
    }
    let holds = check();
    if holds {
        held_in.fetch_max(round, SeqCst);
    }
    holds
}

/// What a result was made from.
pub(crate) struct Basis {
    watches: Vec<Arc<Watch>>,
    outlives_round: bool,
    held_in: AtomicU64,
}

impl Default for Basis {
    fn default() -> Self {
        Basis { watches: Vec::new(), outlives_round: true, held_in: ROUND.load(SeqCst).into() }
    }
}

impl Basis {
    /// Looks at `path`, following links, and depends on what it finds there, even if that is nothing.
    /// Call it before reading, so that a change in between is noticed.
    pub(crate) fn watch(&mut self, path: &Path) -> io::Result<Metadata> {
        let held_in = ROUND.load(SeqCst).into();
        let metadata = path.metadata();
        let stamp = metadata.as_ref().map_or(true, is_settled).then(|| Stamp::new(&metadata));
        self.watches.push(Arc::new(Watch { path: path.to_owned(), stamp, held_in }));
        metadata
    }

    /// Also depends on all that `other` does.
    pub(crate) fn include(&mut self, other: &Basis) {
        self.watches.extend_from_slice(&other.watches);
        self.outlives_round &= other.outlives_round;
    }

    /// For failures, whose cause can pass without any file changing.
    pub(crate) fn end_with_round(&mut self) {
        self.outlives_round = false;
    }

    #[inline]
    pub(crate) fn holds(&self) -> bool {
        let round = ROUND.load(SeqCst);
        confirm(&self.held_in, round, || {
            self.outlives_round && self.watches.iter().all(|watch| watch.holds(round))
        })
    }
}

type Slot<V> = Arc<OnceLock<(Result<V>, Basis)>>;

/// Results by key. Each is made once, by one thread, and again only when its basis has changed.
pub(crate) struct Memo<K, V>(RwLock<HashMap<K, Slot<V>>>);

impl<K, V> Default for Memo<K, V> {
    fn default() -> Self {
        Memo(RwLock::default())
    }
}

impl<K: Hash + Eq, V: Clone> Memo<K, V> {
    pub(crate) fn get<Q>(&self, key: &Q, make: impl FnOnce(&mut Basis) -> Result<V>) -> Result<V>
    where
        Q: Hash + Eq + ToOwned<Owned = K> + ?Sized,
        K: Borrow<Q>,
    {
        self.lookup(key, None, make)
    }

    /// Like `get`, for a caller whose own result will be cached.
    pub(crate) fn get_for<Q>(
        &self,
        user: &mut Basis,
        key: &Q,
        make: impl FnOnce(&mut Basis) -> Result<V>,
    ) -> Result<V>
    where
        Q: Hash + Eq + ToOwned<Owned = K> + ?Sized,
        K: Borrow<Q>,
    {
        self.lookup(key, Some(user), make)
    }

    fn lookup<Q>(
        &self,
        key: &Q,
        user: Option<&mut Basis>,
        make: impl FnOnce(&mut Basis) -> Result<V>,
    ) -> Result<V>
    where
        Q: Hash + Eq + ToOwned<Owned = K> + ?Sized,
        K: Borrow<Q>,
    {
        let hand_over = |(result, basis): &(Result<V>, Basis)| {
            if let Some(user) = user {
                user.include(basis);
            }
            result.clone()
        };
        let slots = self.0.read().unwrap_or_else(PoisonError::into_inner);
        if let Some(made) = slots.get(key).and_then(|slot| slot.get()).filter(|made| made.1.holds())
        {
            return hand_over(made);
        }
        drop(slots);
        let mut make = Some(make);
        loop {
            let slot = self.usable_slot(key.to_owned());
            let made = slot.get_or_init(|| {
                let mut basis = Basis::default();
                let result = make.take().expect("the loop ends after one call")(&mut basis);
                if result.is_err() {
                    basis.end_with_round();
                }
                (result, basis)
            });
            // Another thread's result may have been begun before this round.
            if make.is_none() || made.1.holds() {
                return hand_over(made);
            }
        }
    }

    /// The key's slot if it is current or still being filled, else a new one in its place.
    fn usable_slot(&self, key: K) -> Slot<V> {
        let mut slots = self.0.write().unwrap_or_else(PoisonError::into_inner);
        if slots.len() >= MOST_ENTRIES {
            slots.clear();
        }
        let slot = slots.entry(key).or_default();
        if slot.get().is_some_and(|made| !made.1.holds()) {
            *slot = Slot::default();
        }
        slot.clone()
    }
}
