//! Users, and the rules for their names.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;

use crate::{Error, Verifier};

/// PostgreSQL's limit on an identifier, which clients assume of users and schemas.
const MAX_NAME_BYTES: usize = 63;
/// A service is named by its file, and a role often by another system.
const MAX_LONG_NAME_BYTES: usize = 255;
const MAX_VALUE_BYTES: usize = 4096;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct User {
    pub name: String,
    /// `None` for one who logs in with tokens alone.
    pub verifier: Option<Verifier>,
    pub access: Access,
}

/// All that decides what a user may do.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Access {
    /// The services that the user may read.
    pub grants: BTreeSet<String>,
    /// Each stands for the schema of that name, and those that add `_` and more to it.
    pub workspaces: BTreeSet<String>,
    pub roles: BTreeSet<String>,
    pub attributes: BTreeMap<String, String>,
    pub admin: bool,
}

impl Access {
    pub(crate) fn validate(&self) -> Result<(), Error> {
        self.grants.iter().try_for_each(|service| check_name("service", service, MAX_LONG_NAME_BYTES))?;
        self.roles.iter().try_for_each(|role| check_name("role", role, MAX_LONG_NAME_BYTES))?;
        // A workspace covers `<name>_*`, so the short forms would take in the system schemas.
        for workspace in &self.workspaces {
            check_name("workspace", workspace, MAX_NAME_BYTES)?;
            check_unreserved("workspace", workspace, &["pg", "information", "information_schema"])?;
        }
        for (name, value) in &self.attributes {
            check_name("attribute", name, MAX_NAME_BYTES)?;
            check_text(&format!("the value of attribute {name:?}"), value)?;
        }
        Ok(())
    }
}

pub(crate) fn check_user_name(name: &str) -> Result<(), Error> {
    // `bearer` logs in with a token, and the others mean something else wherever SQL takes a role.
    check_name("user", name, MAX_NAME_BYTES)?;
    check_unreserved("user", name, &["bearer", "public", "none"])
}

/// For free text, which both databases must be able to hold.
pub(crate) fn check_text(what: &str, text: &str) -> Result<(), Error> {
    if text.len() > MAX_VALUE_BYTES || text.contains('\0') {
        return Err(Error::Invalid(format!("{what} is longer than {MAX_VALUE_BYTES} bytes, or holds a NUL byte")));
    }
    Ok(())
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
