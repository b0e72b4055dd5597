//! Users, and the rules for a new one.

use std::fmt;

use crate::{Error, Verifier};

/// PostgreSQL's limit on an identifier, which clients assume of users and schemas.
const MAX_NAME_BYTES: usize = 63;
/// A service is named by its file.
const MAX_SERVICE_BYTES: usize = 255;
const MAX_PASSWORD_BYTES: usize = 1024;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct User {
    pub name: String,
    pub verifier: Verifier,
    /// The services that the user may read, sorted.
    pub grants: Vec<String>,
    /// Sorted. Each stands for the schema of that name, and those that add `_` and more to it.
    pub workspaces: Vec<String>,
    pub admin: bool,
}

/// `Debug` hides the password.
#[derive(Clone, Default)]
pub struct NewUser {
    pub name: String,
    /// Need not be UTF-8, as in PostgreSQL.
    pub password: Vec<u8>,
    pub grants: Vec<String>,
    pub workspaces: Vec<String>,
    pub admin: bool,
}

impl fmt::Debug for NewUser {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("NewUser").field("name", &self.name).finish_non_exhaustive()
    }
}

impl NewUser {
    pub(crate) fn validate(&self) -> Result<(), Error> {
        // `bearer` logs in with a token, and the others mean something else wherever SQL takes a role.
        check_name("user", &self.name, MAX_NAME_BYTES)?;
        check_unreserved("user", &self.name, &["bearer", "public", "none"])?;
        for service in &self.grants {
            check_name("service", service, MAX_SERVICE_BYTES)?;
        }
        // A workspace covers `<name>_*`, so the short forms would take in the system schemas.
        for workspace in &self.workspaces {
            check_name("workspace", workspace, MAX_NAME_BYTES)?;
            check_unreserved("workspace", workspace, &["pg", "information", "information_schema"])?;
        }
        let flaw = match &self.password[..] {
            [] => "is empty".to_owned(),
            bytes if bytes.len() > MAX_PASSWORD_BYTES => format!("is longer than {MAX_PASSWORD_BYTES} bytes"),
            bytes if bytes.contains(&0) => "holds a NUL byte, which clients cannot send".to_owned(),
            _ => return Ok(()),
        };
        Err(Error::Invalid(format!("the password {flaw}")))
    }
}

/// Whether a user of this name could exist.
pub(crate) fn is_possible_name(name: &str) -> bool {
    check_name("user", name, MAX_NAME_BYTES).is_ok()
}

fn check_name(noun: &str, name: &str, max_bytes: usize) -> Result<(), Error> {
    let flaw = if name.trim().is_empty() {
        "is empty".to_owned()
    } else if name.len() > max_bytes {
        format!("is longer than {max_bytes} bytes")
    } else if name.contains(char::is_control) {
        format!("{name:?} holds a control character")
    } else {
        return Ok(());
    };
    Err(Error::Invalid(format!("the {noun} name {flaw}")))
}

fn check_unreserved(noun: &str, name: &str, reserved: &[&str]) -> Result<(), Error> {
    let folded = name.to_ascii_lowercase();
    if folded.starts_with("pg_") || reserved.contains(&folded.as_str()) {
        return Err(Error::Invalid(format!("the {noun} name {name:?} is reserved")));
    }
    Ok(())
}
