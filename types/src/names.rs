//! Names that are too long for SQL. The parser cuts every name short, so a longer one could never be written.

use std::borrow::Cow;

use crate::quoting::MAX_NAME_BYTES;
use crate::stable_oid;

/// An underscore and eight digits.
const SUFFIX_BYTES: usize = 9;

/// What the parser makes of a name.
pub fn cut(name: &str) -> &str {
    &name[..name.floor_char_boundary(MAX_NAME_BYTES)]
}

/// Whether [`usable`] could have made this of a longer name. A cut drops at most three more bytes.
pub fn may_be_shortened(name: &str) -> bool {
    name.len() + 3 >= MAX_NAME_BYTES
}

/// The name by which SQL knows one of `all`. Long names that begin alike each end in a hash of their own, so that none
/// answers to another's.
pub fn usable<'a, 'b>(name: &'a str, all: impl IntoIterator<Item = &'b str>) -> Cow<'a, str> {
    if name.len() <= MAX_NAME_BYTES || !all.into_iter().any(|other| other != name && cut(other) == cut(name)) {
        return cut(name).into();
    }
    let start = &name[..name.floor_char_boundary(MAX_NAME_BYTES - SUFFIX_BYTES)];
    format!("{start}_{:08x}", stable_oid("long name", &[name])).into()
}
