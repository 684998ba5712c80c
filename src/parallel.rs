//! A fleet as a parallel map, streamed in order.

use rayon::prelude::*;

/// Per thread. Larger batches wait less for their slowest node; smaller ones stay in the CPU's cache.
const BATCH: usize = 32;

/// Applies `work` to each item on all cores, holding only one batch of results at a time.
///
/// The pool is this iterator's own: rayon's global one would not survive Salt forking a worker.
pub(crate) fn map_in_order<I: Send, T: Send>(
    items: Vec<I>,
    work: impl Fn(I) -> T + Sync,
) -> impl Iterator<Item = T> {
    let pool = (items.len() > 1).then(|| rayon::ThreadPoolBuilder::new().build().ok()).flatten();
    let mut items = items.into_iter();
    let next_batch = move || {
        let batch: Vec<T> = match &pool {
            Some(pool) => {
                let batch: Vec<I> =
                    items.by_ref().take(BATCH * pool.current_num_threads()).collect();
                let work = &work;
                pool.install(|| batch.into_par_iter().with_max_len(1).map(work).collect())
            }
            None => items.next().map(&work).into_iter().collect(),
        };
        (!batch.is_empty()).then_some(batch)
    };
    std::iter::from_fn(next_batch).flatten()
}
