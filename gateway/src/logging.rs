//! The log, on standard error. It never holds a statement's text, a value or a secret.

use std::io::IsTerminal;

use tracing::level_filters::LevelFilter;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

pub fn start(level: LevelFilter) {
    // Libraries log plans and statements, literals included, so only our own crates are heard.
    let ours = Targets::new().with_target("scrim", level);
    let lines = tracing_subscriber::fmt::layer().with_writer(std::io::stderr).with_target(false);
    let lines = lines.with_ansi(std::io::stderr().is_terminal()).log_internal_errors(false);
    tracing_subscriber::registry().with(lines).with(ours).init();
    // A panic's message can quote the data that caused it.
    std::panic::set_hook(Box::new(|panic| match panic.location() {
        Some(place) => tracing::error!("internal error at {place}"),
        None => tracing::error!("internal error"),
    }));
}

/// Escapes control characters, so that other people's text can neither forge a line nor drive a terminal.
pub fn printable(text: &str) -> String {
    let mut escaped = String::with_capacity(text.len());
    for character in text.chars() {
        if character.is_control() { escaped.extend(character.escape_default()) } else { escaped.push(character) }
    }
    escaped
}
