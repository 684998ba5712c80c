//! Opens each distinct secret once, however many nodes and threads ask for it.

use std::sync::{Arc, Mutex, PoisonError, TryLockError};

use foldhash::HashMap;
use zeroize::Zeroizing;

use crate::error::Result;
use crate::tree::Basis;
use crate::value::{Plaintext, Secret, Value};

/// This bounds the memory of a worker whose tree is re-encrypted again and again.
const MOST_PLAINTEXTS: usize = 50_000;

type Slot = Arc<Mutex<Option<(Result<Value>, Basis)>>>;

/// The plaintexts by their ciphertext. The cache is dropped with the keys that opened them.
#[derive(Default)]
pub(super) struct Opened(Mutex<HashMap<Arc<str>, Slot>>);

/// What to do about a secret that another thread is opening.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum IfBusy {
    Wait,
    Skip,
}

impl Opened {
    /// Returns the cached plaintext, or calls `open`, which notes in the basis what else it read.
    /// The result is `None` only if the secret was skipped.
    pub(super) fn get(
        &self,
        ciphertext: &Arc<str>,
        if_busy: IfBusy,
        user: &mut Basis,
        open: impl FnOnce(&mut Basis) -> Result<Zeroizing<Vec<u8>>>,
    ) -> Option<Result<Value>> {
        let slot = {
            let mut slots = self.0.lock().unwrap_or_else(PoisonError::into_inner);
            if slots.len() >= MOST_PLAINTEXTS {
                slots.clear();
            }
            slots.entry(ciphertext.clone()).or_default().clone()
        };
        let mut slot = match slot.try_lock() {
            Err(TryLockError::WouldBlock) if if_busy == IfBusy::Skip => return None,
            Ok(slot) => slot,
            Err(TryLockError::Poisoned(slot)) => slot.into_inner(),
            Err(TryLockError::WouldBlock) => slot.lock().unwrap_or_else(PoisonError::into_inner),
        };
        slot.take_if(|(_, basis)| !basis.holds());
        let (result, basis) = slot.get_or_insert_with(|| {
            let mut basis = Basis::default();
            let result = open(&mut basis)
                .map(|bytes| Secret::Open(Plaintext::new(bytes)).at(Default::default()));
            if result.is_err() {
                basis.end_with_round();
            }
            (result, basis)
        });
        user.include(basis);
        Some(result.clone())
    }
}
