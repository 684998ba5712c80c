//! The secret stages on data. They only mark secrets; nothing is opened here.

use super::trust::Written;
use crate::error::Result;
use crate::secret::gpg::armor;
use crate::value::{Kind, Scheme, Sealed, Secret, Value};

/// `written` is `None` if all ciphertext may be opened.
pub(super) fn seal(data: &Value, scheme: Scheme, written: Option<&Written<'_>>) -> Result<Value> {
    data.try_map_leaves(&mut |leaf| {
        let text = match &leaf.kind {
            Kind::Str(text) => text.as_str(),
            Kind::Bytes(bytes) => str::from_utf8(bytes).unwrap_or_default(),
            _ => "",
        };
        let sealed = match scheme {
            Scheme::Gpg => seal_messages(text, leaf, written),
        };
        Ok(sealed.map_err(|error| error.at(leaf.origin))?.unwrap_or_else(|| leaf.clone()))
    })
}

fn seal_messages(text: &str, leaf: &Value, written: Option<&Written<'_>>) -> Result<Option<Value>> {
    let origin = leaf.origin;
    let (mut parts, mut done) = (Vec::new(), 0);
    for block in armor::find(text)? {
        let ciphertext = &text[block.clone()];
        written.map_or(Ok(()), |written| written.require(ciphertext))?;
        parts.push(Value::from(&text[done..block.start]).at(origin));
        parts.push(
            Secret::Sealed(Sealed { scheme: Scheme::Gpg, text: ciphertext.into(), origin })
                .at(origin),
        );
        done = block.end;
    }
    if parts.is_empty() {
        return Ok(None);
    }
    // Trimmed now as well, so that a message is the same secret as a block and on one line.
    parts.push(Value::from(text[done..].trim_end_matches('\n')).at(origin));
    parts.retain(|part| !part.is_empty());
    Ok(Some(Secret::joined(parts, true).at(origin)))
}
