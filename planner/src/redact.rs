//! Errors that arise beneath a card whose insides are secret.

use std::sync::Arc;

use scrim_sql::plan::Barrier;
use scrim_types::Error;

/// The SQLSTATE classes whose messages we write ourselves, and which speak of a connection or a resource alone.
const HARMLESS_CLASSES: [&str; 3] = ["08", "53", "57"];

pub fn is_harmless(error: &Error) -> bool {
    HARMLESS_CLASSES.iter().any(|class| error.state.code().starts_with(class))
}

/// Keeps the kind of an error, and drops the words that could quote a hidden name or value.
pub fn redact(error: Error, cards: &[Arc<Barrier>]) -> Error {
    let names: Vec<_> = cards.iter().filter(|card| card.secret).map(|card| card.name.as_str()).collect();
    if names.is_empty() || is_harmless(&error) {
        return error;
    }
    let kind = error.state.condition().unwrap_or("error");
    Error::new(error.state, format!("{kind} while reading {}", names.join(", ")))
        .with_detail("The details are withheld, because they could show what the card hides.")
}
