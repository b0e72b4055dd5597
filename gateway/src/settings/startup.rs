//! The settings that a client gives as it connects.

use scrim_types::{Result, bail};

use super::{Lifetime, Settings, Snapshot, boolean};

impl Settings {
    /// Makes them the values that `RESET` returns to. A parameter of its own overrides one in `options`.
    pub fn start_with(&mut self, parameters: &[(String, String)]) -> Result<()> {
        for (_, options) in parameters.iter().filter(|(name, _)| name == "options") {
            for (name, value) in switches(options)? {
                self.set(&name, Some(&value), Lifetime::Session)?;
            }
        }
        for (name, value) in parameters {
            match name.as_str() {
                "user" | "database" | "options" => {}
                "replication" if boolean(value) == Some(false) => {}
                "replication" => bail!(FEATURE_NOT_SUPPORTED, "replication is not supported"),
                _ if name.starts_with("_pq_.") => {}
                _ => self.set(name, Some(value), Lifetime::Session)?,
            }
        }
        self.initial.extend(self.changes.lasting.iter().map(|(name, value)| (name.clone(), value.clone())));
        self.changes = Snapshot::default();
        self.commit();
        Ok(())
    }
}

/// Reads `-c name=value` and `--name=value`.
fn switches(options: &str) -> Result<Vec<(String, String)>> {
    let (mut found, mut words) = (Vec::new(), words(options).into_iter());
    while let Some(word) = words.next() {
        let assignment = match word.strip_prefix("-c").or_else(|| word.strip_prefix("--")) {
            Some("") => words.next(),
            attached => attached.map(str::to_owned),
        };
        match assignment.as_ref().and_then(|assignment| assignment.split_once('=')) {
            Some((name, value)) => found.push((name.replace('-', "_"), value.to_owned())),
            None => bail!(SYNTAX_ERROR, "invalid command-line argument for server process: {word}"),
        }
    }
    Ok(found)
}

/// Splits at white space. A backslash takes the next character as it is.
fn words(text: &str) -> Vec<String> {
    let (mut words, mut word, mut characters) = (Vec::new(), String::new(), text.chars());
    while let Some(character) = characters.next() {
        match character {
            '\\' => word.extend(characters.next()),
            _ if character.is_ascii_whitespace() => words.push(std::mem::take(&mut word)),
            _ => word.push(character),
        }
    }
    words.into_iter().chain([word]).filter(|word| !word.is_empty()).collect()
}
