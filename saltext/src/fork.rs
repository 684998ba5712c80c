//! Keeps a child that Python forks from inheriting a lock that another thread holds.
//!
//! Such a thread does not exist in the child, so the lock would never be released. A fork therefore
//! waits for the calls in other threads to end, and no new one starts meanwhile. A call that outlasts
//! the wait is most likely waiting itself, for a server or for the forking thread, with locks of its
//! own tree. The child then opens its trees anew.
//!
//! Only atomics are used here, since a lock of this module's could be inherited too.

use std::cell::Cell;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Mutex, PoisonError};
use std::thread::sleep;
use std::time::{Duration, Instant};

use pyo3::prelude::*;
use pyo3::types::PyDict;
use saltclass::Builder;
use saltclass::embed::LiveTree;

const LONGEST_WAIT: Duration = Duration::from_secs(2);
const POLL: Duration = Duration::from_micros(200);

static CALLS: AtomicUsize = AtomicUsize::new(0);
static PENDING_FORKS: AtomicUsize = AtomicUsize::new(0);
/// Counts the forks that led to this process while another thread was in a call.
static GENERATION: AtomicUsize = AtomicUsize::new(0);

thread_local! {
    /// The calls running on this thread. There are several if a template has called Salt, and Salt
    /// has called us.
    static OWN_CALLS: Cell<usize> = const { Cell::new(0) };
}

/// An inventory that threads share, and that a forked child can go on using.
pub struct SharedInventory {
    builder: Builder,
    /// The tree, with the generation that opened it. This lock is only taken with the GIL, which a
    /// fork holds too.
    current: Mutex<(usize, Arc<LiveTree>)>,
}

impl SharedInventory {
    pub fn new(builder: Builder) -> Self {
        let tree = Arc::new(LiveTree::new(builder.clone()));
        SharedInventory { builder, current: Mutex::new((GENERATION.load(SeqCst), tree)) }
    }

    /// Runs `action`, while other Python threads go on.
    pub fn with<T: Send>(&self, py: Python<'_>, action: impl FnOnce(&LiveTree) -> T + Send) -> T {
        let shared = {
            let mut current = self.current.lock().unwrap_or_else(PoisonError::into_inner);
            let generation = GENERATION.load(SeqCst);
            if current.0 != generation {
                *current = (generation, Arc::new(LiveTree::new(self.builder.clone())));
            }
            current.1.clone()
        };
        py.detach(|| {
            let _call = Call::start();
            action(&shared)
        })
    }
}

/// A guard that counts as a running call until it is dropped.
struct Call;

impl Call {
    fn start() -> Call {
        let must_wait = || OWN_CALLS.get() == 0 && PENDING_FORKS.load(SeqCst) > 0;
        loop {
            // The call is counted before the check, so that a fork either sees this call or is seen
            // by it.
            CALLS.fetch_add(1, SeqCst);
            if !must_wait() {
                OWN_CALLS.set(OWN_CALLS.get() + 1);
                return Call;
            }
            CALLS.fetch_sub(1, SeqCst);
            while must_wait() {
                sleep(POLL);
            }
        }
    }
}

impl Drop for Call {
    fn drop(&mut self) {
        OWN_CALLS.set(OWN_CALLS.get() - 1);
        CALLS.fetch_sub(1, SeqCst);
    }
}

#[pyfunction]
fn before(py: Python<'_>) {
    PENDING_FORKS.fetch_add(1, SeqCst);
    // If a template's call to Salt forks, the other calls may be waiting for that template.
    if OWN_CALLS.get() == 0 && CALLS.load(SeqCst) > 0 {
        let deadline = Instant::now() + LONGEST_WAIT;
        py.detach(|| {
            while CALLS.load(SeqCst) > 0 && Instant::now() < deadline {
                sleep(POLL);
            }
        });
    }
}

#[pyfunction]
fn after_in_parent() {
    // A fork that began before this module was loaded was not counted.
    PENDING_FORKS.fetch_update(SeqCst, SeqCst, |forks| forks.checked_sub(1)).ok();
}

#[pyfunction]
fn after_in_child() {
    PENDING_FORKS.store(0, SeqCst);
    if CALLS.swap(OWN_CALLS.get(), SeqCst) > OWN_CALLS.get() {
        GENERATION.fetch_add(1, SeqCst);
    }
}

pub fn register_hooks(py: Python<'_>) -> PyResult<()> {
    let hooks = PyDict::new(py);
    hooks.set_item("before", wrap_pyfunction!(before, py)?)?;
    hooks.set_item("after_in_parent", wrap_pyfunction!(after_in_parent, py)?)?;
    hooks.set_item("after_in_child", wrap_pyfunction!(after_in_child, py)?)?;
    py.import("os")?.call_method("register_at_fork", (), Some(&hooks)).map(drop)
}
