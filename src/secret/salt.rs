//! What the Salt package needs of secrets, beyond resolving nodes.

use super::gpg;
use crate::Inventory;
use crate::error::{Code, Error, Result, quoted};
use crate::render::Sealer;
use crate::tree::Basis;
use crate::value::{Map, Scheme, Value};

impl Inventory {
    /// Runs one secret stage over data that Salt has rendered, and opens what it finds. Also returns
    /// the warnings. For the Salt package, which is built from the same source. Not stable.
    ///
    /// Nothing is known here about how the data came to be, so all of it is trusted.
    #[doc(hidden)]
    pub fn open_stage(&self, stage: &str, data: &Value) -> Result<(Value, Vec<Error>)> {
        let scheme = Scheme::ALL.into_iter().find(|scheme| scheme.name() == stage);
        let scheme = scheme.ok_or_else(|| {
            Error::new(Code::BadRenderer, format!("there is no secret stage {}", quoted(stage)))
        })?;
        self.tree().limits().check_size(data.summary())?;
        let mut warnings = Vec::new();
        let mut sealer = Sealer {
            secrets: &self.secrets,
            written: None,
            is_concealed: false,
            warnings: &mut warnings,
            basis: &mut Basis::default(),
        };
        let sealed = sealer.seal(data, scheme)?;
        let opened = self.secrets.open_all(&sealed, &mut warnings)?;
        self.unless_strict(opened, warnings)
    }

    /// The keys of the `gpg` stage, as `{keydir, readable, kind, secret_keys, error}`. `kind` is
    /// `gnupg-home` or `exported-keys`. For the Salt package. Not stable.
    #[doc(hidden)]
    pub fn key_report(&self) -> Value {
        let keys = self.secrets.keyring(Scheme::Gpg, &mut Basis::default());
        let kind = keys
            .as_ref()
            .ok()
            .map(|it| if it.0.is_home() { "gnupg-home" } else { "exported-keys" });
        let ids = (keys.map_err(|error| error.message().to_owned()))
            .and_then(|keys| keys.0.key_ids().map_err(|error| error.to_string()));
        let keydir = gpg::keydir(&self.tree().settings);
        Value::from(Map::from_iter([
            ("keydir", Value::from(&*keydir.to_string_lossy())),
            ("readable", ids.is_ok().into()),
            ("kind", kind.map(Value::from).unwrap_or_default()),
            ("secret_keys", ids.iter().flatten().map(String::as_str).collect()),
            ("error", ids.err().map(Value::from).unwrap_or_default()),
        ]))
    }
}
