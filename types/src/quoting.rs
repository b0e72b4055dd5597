//! Names and texts as standard SQL writes them.

/// PostgreSQL cuts a longer name short.
pub const MAX_NAME_BYTES: usize = 63;

/// In double quotes, whether or not it needs them.
pub fn quote(name: &str) -> String {
    format!("\"{}\"", name.replace('"', "\"\""))
}

/// For a reader that takes a backslash as it is, as PostgreSQL does under `standard_conforming_strings`.
pub fn literal(text: &str) -> String {
    format!("'{}'", text.replace('\'', "''"))
}
