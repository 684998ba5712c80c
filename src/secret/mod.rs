//! Opens sealed secrets: as late as possible, once each, and failing closed.

pub(crate) mod gpg;
mod once;
mod pillar;

use std::sync::Arc;

use crate::error::Result;
use crate::tree::{Basis, Memo, Tree};
use crate::value::{Scheme, Sealed, Value};
use gpg::Keyring;
use once::{IfBusy, Opened};

/// The keys of one tree, read when first needed.
pub(crate) struct Secrets {
    tree: Arc<Tree>,
    gpg: Memo<(), Arc<(Keyring, Opened)>>,
}

impl Secrets {
    pub(crate) fn new(tree: Arc<Tree>) -> Result<Self> {
        Ok(Secrets { tree, gpg: Memo::default() })
    }

    /// The plaintext, as an open secret. `basis` comes to rest on the keys. The error has no origin.
    pub(crate) fn open(&self, sealed: &Sealed, basis: &mut Basis) -> Result<Value> {
        self.try_open(sealed, IfBusy::Wait, basis).expect("only a caller that skips gets nothing")
    }

    fn try_open(
        &self,
        sealed: &Sealed,
        if_busy: IfBusy,
        basis: &mut Basis,
    ) -> Option<Result<Value>> {
        let limits = self.tree.limits();
        match sealed.scheme {
            Scheme::Gpg => {
                let keys = self.gpg.get_for(basis, &(), |basis| {
                    Ok(Arc::new((
                        Keyring::read(&gpg::keydir(&self.tree.settings), basis)?,
                        Opened::default(),
                    )))
                });
                match keys {
                    Ok(keys) => keys.1.get(&sealed.text, if_busy, |_| {
                        gpg::decrypt_armored(&keys.0, &sealed.text, &limits)
                    }),
                    Err(error) => Some(Err(gpg::with_recipients(error, &sealed.text))),
                }
            }
        }
    }
}
