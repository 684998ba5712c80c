//! A tree that is asked while it is being deployed, as by a Salt master.

use std::path::Path;
use std::sync::{Arc, Mutex, PoisonError};

use crate::error::Result;
use crate::tree::{Attempt, on_one_version};
use crate::{Builder, Inventory};

/// A tree whose every answer rests on one version of its files, the current one.
pub struct LiveTree {
    builder: Builder,
    inventory: Mutex<Option<Inventory>>,
}

impl LiveTree {
    /// Reads nothing yet.
    pub fn new(builder: Builder) -> LiveTree {
        LiveTree { builder, inventory: Mutex::default() }
    }

    /// Runs `action` on the tree as it is now, and again if the tree changed meanwhile.
    ///
    /// # Errors
    /// Those of `action` and of opening the tree, and `tree-changing` if it does not stand still.
    pub fn answer<T>(&self, action: impl Fn(&Inventory) -> Result<T>) -> Result<T> {
        on_one_version(|attempt| {
            let inventory = self.current(&self.builder.location.path, attempt)?;
            attempt.uses(inventory.tree())?;
            action(&inventory.within(attempt))
        })
    }

    fn current(&self, path: &Path, attempt: &Arc<Attempt>) -> Result<Inventory> {
        let mut kept = self.inventory.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(inventory) = kept.as_ref().filter(|it| it.tree().is_current()) {
            return Ok(inventory.clone());
        }
        match self.builder.clone().open() {
            Ok(inventory) => Ok(kept.insert(inventory).clone()),
            Err(error) => attempt.fails_to_open(path).and(Err(error)),
        }
    }
}
