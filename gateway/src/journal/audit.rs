//! The audit log: a line of JSON for each login and statement.

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, Write};
use std::net::IpAddr;
use std::os::fd::AsFd;
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use scrim_types::datetime::UNIX_EPOCH_MICROS;
use serde::Serialize;

use super::record::{Event, milliseconds, outcome};
use super::redact::Redacted;
use crate::units::moment;

/// A log that rotates itself starts anew at this size, and keeps this many older files.
const ROTATED_BYTES: u64 = 100 << 20;
const ROTATED_FILES: u32 = 9;

pub struct Audit {
    /// `None` for standard output.
    path: Option<PathBuf>,
    file: File,
    /// Kept until it can be written.
    unwritten: Vec<u8>,
    is_failing: bool,
    rotates: bool,
}

#[derive(Serialize)]
#[serde(tag = "event", rename_all = "lowercase")]
enum Line<'a> {
    Login {
        time: String,
        connection: Option<i32>,
        user: Option<&'a str>,
        database: Option<&'a str>,
        address: IpAddr,
        tls: bool,
        method: &'a str,
        token: Option<&'a str>,
        outcome: &'a str,
        reason: Option<&'a str>,
    },
    Statement {
        time: String,
        connection: i32,
        user: &'a str,
        database: &'a str,
        address: Option<IpAddr>,
        command: Option<&'a str>,
        statement: Option<&'a str>,
        cards: &'a [String],
        rows: u64,
        duration_ms: f64,
        outcome: &'a str,
    },
}

impl Audit {
    /// `-` is standard output.
    pub fn open(path: &Path) -> io::Result<Self> {
        let path = (path != Path::new("-")).then(|| path.to_owned());
        let file =
            path.as_deref().map_or_else(|| io::stdout().as_fd().try_clone_to_owned().map(File::from), append_to)?;
        Ok(Self { path, file, unwritten: Vec::new(), is_failing: false, rotates: false })
    }

    /// For a log that nobody asked for, and so nobody looks after. A full disk would stop the gateway.
    pub fn rotating(self) -> Self {
        Self { rotates: true, ..self }
    }

    /// Tells whether every line so far has been written.
    pub(super) fn write(&mut self, events: &[Event]) -> bool {
        let mut redactions = Redactions::new();
        let outcome = events.iter().try_for_each(|event| {
            serde_json::to_writer(&mut self.unwritten, &line(event, &mut redactions))?;
            writeln!(self.unwritten)
        });
        let outcome = outcome.and_then(|()| self.flush());
        match (&outcome, self.is_failing) {
            (Err(cause), false) => tracing::error!("nothing is served until the audit log can be written: {cause}"),
            (Ok(()), true) => tracing::info!("the audit log can be written again"),
            _ => {}
        }
        self.is_failing = outcome.is_err();
        outcome.is_ok()
    }

    fn flush(&mut self) -> io::Result<()> {
        if !self.unwritten.is_empty() {
            self.follow_rotation()?;
        }
        while !self.unwritten.is_empty() {
            match self.file.write(&self.unwritten)? {
                0 => return Err(io::ErrorKind::WriteZero.into()),
                written => drop(self.unwritten.drain(..written)),
            }
        }
        Ok(())
    }

    /// Starts a new file once the old one has been moved or removed.
    fn follow_rotation(&mut self) -> io::Result<()> {
        let Some(path) = &self.path else { return Ok(()) };
        let own = self.file.metadata()?;
        let is_in_place = path.metadata().is_ok_and(|named| (named.dev(), named.ino()) == (own.dev(), own.ino()));
        let is_full = is_in_place && self.rotates && own.len() >= ROTATED_BYTES;
        if is_full {
            rotate(path)?;
        }
        if is_full || !is_in_place {
            self.file = append_to(path)?;
        }
        Ok(())
    }

    pub(super) fn close(self) {
        if !self.unwritten.is_empty() {
            tracing::error!(bytes = self.unwritten.len(), "the end of the audit log is lost");
        }
        // A pipe cannot be synced, and need not be.
        self.file.sync_data().ok();
    }
}

fn rotate(path: &Path) -> io::Result<()> {
    let numbered = |number: u32| path.with_added_extension(number.to_string());
    for number in (1..ROTATED_FILES).rev().filter(|&number| numbered(number).exists()) {
        std::fs::rename(numbered(number), numbered(number + 1))?;
    }
    std::fs::rename(path, numbered(1))
}

fn append_to(path: &Path) -> io::Result<File> {
    File::options().append(true).create(true).mode(0o600).open(path)
}

/// By a statement's text and whether it was bound. Scanning costs more than all the rest, and most texts repeat.
type Redactions<'e> = HashMap<(&'e str, bool), Redacted>;

fn line<'e: 'l, 'l>(event: &'e Event, redactions: &'l mut Redactions<'e>) -> Line<'l> {
    match event {
        Event::Login(login) => {
            let client = login.outcome.as_deref().ok();
            Line::Login {
                time: moment(login.time - UNIX_EPOCH_MICROS),
                connection: client.map(|client| client.pid),
                user: login.user.as_deref(),
                database: client.map(|client| client.database.as_str()),
                address: login.address,
                tls: login.is_encrypted,
                method: login.method,
                token: login.token.as_deref(),
                outcome: outcome(login.outcome.as_ref().err()),
                reason: login.refusal,
            }
        }
        Event::Statement(statement) => {
            let client = &statement.client;
            let redacted =
                redactions.entry((&statement.text, statement.is_bound)).or_insert_with(|| statement.redacted());
            Line::Statement {
                time: moment(statement.time - UNIX_EPOCH_MICROS),
                connection: client.pid,
                user: &client.user,
                database: &client.database,
                address: client.address,
                command: redacted.command.as_deref(),
                statement: redacted.text.as_deref(),
                cards: statement.cards(),
                rows: statement.rows,
                duration_ms: milliseconds(statement.duration),
                outcome: outcome(statement.failure.as_ref()),
            }
        }
    }
}
