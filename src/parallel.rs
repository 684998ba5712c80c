//! Runs work for a whole fleet on all cores, and gives the results in order.
//!
//! Each call has a pool of its own, because rayon's global one would not survive Salt forking a
//! worker.

use rayon::ThreadPool;
use rayon::prelude::*;

/// The most results per thread that wait for an earlier one, or for the caller.
const WINDOW: usize = 64;

fn pool_for(items: usize) -> Option<ThreadPool> {
    (items > 1).then(|| rayon::ThreadPoolBuilder::new().build().ok()).flatten()
}

/// Applies `work` to each item on all cores, a batch at a time.
pub(crate) fn map_in_order<I: Send, T: Send>(
    items: Vec<I>,
    work: impl Fn(I) -> T + Sync,
) -> impl Iterator<Item = T> {
    let pool = pool_for(items.len());
    let mut items = items.into_iter();
    let next_batch = move || {
        let batch: Vec<T> = match &pool {
            Some(pool) => {
                let batch: Vec<I> =
                    items.by_ref().take(WINDOW * pool.current_num_threads()).collect();
                let work = &work;
                pool.install(|| batch.into_par_iter().with_max_len(1).map(work).collect())
            }
            None => items.next().map(&work).into_iter().collect(),
        };
        (!batch.is_empty()).then_some(batch)
    };
    std::iter::from_fn(next_batch).flatten()
}

/// Applies `work` to each item on all cores, for a caller that holds a lock which other nodes need.
///
/// A worker of one pool that waits for another takes up more nodes meanwhile, and would then wait for
/// its own lock. So a thread that is in no pool does the waiting.
pub(crate) fn map_apart<I: Sync, T: Send>(items: &[I], work: impl Fn(&I) -> T + Sync) -> Vec<T> {
    /// With fewer items than this, starting the threads takes longer than the work.
    const FEWEST_SHARED: usize = 32;
    let shared = || Some(pool_for(items.len())?.install(|| items.par_iter().map(&work).collect()));
    let results = (items.len() >= FEWEST_SHARED).then(|| {
        std::thread::scope(|scope| {
            let waiter = std::thread::Builder::new().spawn_scoped(scope, shared).ok()?;
            waiter.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
        })
    });
    results.flatten().unwrap_or_else(|| items.iter().map(work).collect())
}

/// Like [`map_in_order`], but the workers themselves hand each result to `take` as soon as it is
/// next. So output is written while it is still in the CPU's cache, and while others compute.
#[cfg(feature = "cli")]
pub(crate) fn stream_in_order<I: Sync, T: Send, E: Send>(
    items: &[I],
    work: impl Fn(&I) -> T + Sync,
    mut take: impl FnMut(&I, T) -> Result<(), E> + Send,
) -> Result<(), E> {
    use std::collections::BTreeMap;
    use std::sync::{Mutex, PoisonError};

    let Some(pool) = pool_for(items.len()) else {
        return items.iter().try_for_each(|item| take(item, work(item)));
    };
    items.chunks(WINDOW * pool.current_num_threads()).try_for_each(|batch| {
        let queue = Mutex::new((0, BTreeMap::new(), &mut take));
        let finish = |(index, item)| {
            let result = work(item);
            let (next, waiting, take) = &mut *queue.lock().unwrap_or_else(PoisonError::into_inner);
            waiting.insert(index, result);
            while let Some(result) = waiting.remove(next) {
                take(&batch[*next], result)?;
                *next += 1;
            }
            Ok(())
        };
        pool.install(|| batch.iter().enumerate().par_bridge().try_for_each(finish))
    })
}
