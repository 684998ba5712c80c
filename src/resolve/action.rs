//! Carries out the action that a dialect's merge rules have chosen.

use super::recorder::{Action, Recorder};
use crate::value::{Kind, Mode, Value};

/// Applies a merge action. `merge` is called for each key that two maps share.
#[inline(always)]
pub(super) fn carry_out<R: Recorder>(
    action: Action,
    earlier: &mut Value,
    later: &Value,
    recorder: &mut R,
    merge: impl Fn(&mut Value, &Value, &mut R),
) {
    match (action, &mut earlier.kind, &later.kind) {
        (Action::Merge, Kind::Map(merged), Kind::Map(map)) => {
            for (key, value) in map.entries() {
                recorder.enter(key);
                match merged.position(key) {
                    Some(index) => merged.update(index, |earlier| merge(earlier, value, recorder)),
                    None => {
                        recorder.value(Action::Set, None, value);
                        merged.push(key.clone(), value.clone());
                    }
                }
                recorder.leave();
            }
        }
        (Action::Append, Kind::List(merged), Kind::List(items)) => merged.extend(items),
        (Action::Defer, ..) => earlier.defer(Mode::Merge, later.clone()),
        _ => *earlier = later.clone(),
    }
}
