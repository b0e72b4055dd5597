//! Containment and existence, for `jsonb`.

use scrim_types::{Array, Jsonb, Value};

use crate::table::Table;

pub(super) fn declare(t: &mut Table) {
    t.scalar("@>(jsonb, jsonb) bool; jsonb_contains(jsonb, jsonb) bool", contains);
    t.scalar("<@(jsonb, jsonb) bool; jsonb_contained(jsonb, jsonb) bool", |part: &Jsonb, whole: &Jsonb| {
        contains(whole, part)
    });
    t.scalar("?(jsonb, text) bool; jsonb_exists(jsonb, text) bool", has_key);
    t.scalar("?|(jsonb, _text) bool; jsonb_exists_any(jsonb, _text) bool", |doc: &Jsonb, keys: &Array| {
        texts(keys).any(|key| has_key(doc, key))
    });
    t.scalar("?&(jsonb, _text) bool; jsonb_exists_all(jsonb, _text) bool", |doc: &Jsonb, keys: &Array| {
        texts(keys).all(|key| has_key(doc, key))
    });
}

fn texts(array: &Array) -> impl Iterator<Item = &str> {
    array.elements().iter().filter_map(Value::as_text)
}

pub(super) fn is_string(doc: &Jsonb, text: &str) -> bool {
    matches!(doc, Jsonb::String(own) if own == text)
}

fn has_key(doc: &Jsonb, key: &str) -> bool {
    match doc {
        Jsonb::Array(elements) => elements.iter().any(|element| is_string(element, key)),
        _ => doc.get(key).is_some() || is_string(doc, key),
    }
}

/// Only at the top may an array contain a bare scalar.
fn contains(whole: &Jsonb, part: &Jsonb) -> bool {
    match whole {
        Jsonb::Array(elements) if part.kind().is_scalar() => elements.iter().any(|element| covers(element, part)),
        _ => covers(whole, part),
    }
}

fn covers(whole: &Jsonb, part: &Jsonb) -> bool {
    match (whole, part) {
        (Jsonb::Object(_), Jsonb::Object(members)) => {
            members.iter().all(|(key, part)| whole.get(key).is_some_and(|it| covers(it, part)))
        }
        (Jsonb::Array(elements), Jsonb::Array(parts)) => {
            parts.iter().all(|part| elements.iter().any(|it| covers(it, part)))
        }
        (Jsonb::Number(ours), Jsonb::Number(theirs)) => ours.compare(theirs).is_eq(),
        _ => whole == part,
    }
}
