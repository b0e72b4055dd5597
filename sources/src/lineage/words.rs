//! The names in a text of SQL, in any dialect. Literals and comments count too, so none is missed.

use std::collections::HashSet;

pub struct Words<'a> {
    text: &'a str,
    /// In lower case.
    words: HashSet<String>,
}

fn is_separator(character: char) -> bool {
    !character.is_alphanumeric() && character != '_'
}

impl<'a> Words<'a> {
    pub fn new(text: &'a str) -> Self {
        // A word before a dot is a schema or an alias.
        let pieces = text.split_inclusive(is_separator).filter(|piece| !piece.ends_with('.'));
        Self { text, words: pieces.map(|piece| piece.trim_end_matches(is_separator).to_lowercase()).collect() }
    }

    pub fn has(&self, name: &str) -> bool {
        let last_part = name.rsplit('.').next().unwrap_or(name);
        let mut parts = last_part.split(is_separator).filter(|part| !part.is_empty()).peekable();
        match parts.peek() {
            Some(_) => parts.all(|part| self.words.contains(&part.to_lowercase())),
            // An operator.
            None => self.text.contains(name),
        }
    }

    /// PostgreSQL's `U&"..."` spells a name in escapes.
    pub fn has_escaped_name(&self) -> bool {
        ["U&\"", "u&\""].iter().any(|opening| self.text.contains(opening))
    }
}
