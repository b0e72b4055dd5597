//! Errors that arise beneath a card whose insides are secret.

use std::sync::Arc;

use scrim_catalog::HopType;
use scrim_sql::plan::Barrier;
use scrim_types::{Error, SqlState};

/// The SQLSTATE classes whose messages we write ourselves, and which speak of a connection or a resource alone.
const HARMLESS_CLASSES: [&str; 3] = ["08", "53", "57"];

pub fn is_harmless(error: &Error) -> bool {
    HARMLESS_CLASSES.iter().any(|class| error.state.code().starts_with(class))
}

/// Keeps the kind of an error, and drops the words that could quote a hidden name or value.
pub fn redact(error: Error, cards: &[Arc<Barrier>]) -> Error {
    let names: Vec<_> = cards.iter().filter(|card| card.secret).map(|card| card.name.as_str()).collect();
    let is_own = || names.iter().any(|name| error.message.starts_with(&Blame::opening(name)));
    if names.is_empty() || is_harmless(&error) || is_own() {
        return error;
    }
    let kind = error.state.condition().unwrap_or("error");
    Error::new(error.state, format!("{kind} while reading {}", names.join(", ")))
        .with_detail("The details are withheld, because they could show what the card hides.")
}

/// Words an error in a card's data. It names only the card and its field, so the card's own barrier lets it pass.
#[derive(Clone, Debug)]
pub struct Blame(String);

impl Blame {
    fn opening(card: &str) -> String {
        format!("card {card}: ")
    }

    /// `field` is one that the card publishes, or empty.
    pub fn new(card: &str, field: &str) -> Self {
        Self(if field.is_empty() { Self::opening(card) } else { format!("{}field \"{field}\": ", Self::opening(card)) })
    }

    /// `reason` quotes no value.
    pub fn error(&self, reason: &str) -> Error {
        Error::new(SqlState::INVALID_TEXT_REPRESENTATION, format!("{}{reason}", self.0))
    }

    /// Keeps the error's SQLSTATE. One that names a card already stays as it is.
    pub fn adopt(&self, error: Error) -> Error {
        if error.message.starts_with("card ") {
            error
        } else {
            Error::new(error.state, format!("{}{}", self.0, error.message))
        }
    }

    pub fn unconvertible(&self, to: HopType) -> Error {
        self.error(&format!("a value cannot be converted to {to}"))
    }
}
