//! The users and tokens at one moment, and what they mean for someone who has logged in.

use std::collections::BTreeMap;

use sqlx::AnyConnection;

use crate::location::fetch;
use crate::token::now;
use crate::{Access, Error, Refusal, Token, User, Verifier};

pub(crate) const SERVICE: &str = "service";
pub(crate) const WORKSPACE: &str = "workspace";
pub(crate) const ROLE: &str = "role";
pub(crate) const ATTRIBUTE: &str = "attribute";

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Directory {
    /// By name.
    pub users: BTreeMap<String, User>,
    /// By id.
    pub tokens: BTreeMap<String, Token>,
}

/// Someone who has proved who they are.
#[derive(Clone, Debug)]
pub struct Principal {
    pub name: String,
    pub credential: Credential,
}

/// Times are in seconds from 1970.
#[derive(Clone, Debug)]
pub enum Credential {
    Password(Verifier),
    Token {
        id: String,
        expires: i64,
    },
    /// The state knows nothing of such a user: the claims said it all.
    Oidc {
        access: Access,
        expires: i64,
    },
}

impl Credential {
    pub fn has_expired(&self) -> bool {
        matches!(self, Self::Token { expires, .. } | Self::Oidc { expires, .. } if *expires <= now())
    }
}

impl Directory {
    /// `None` once the user or the credential is gone.
    pub fn access<'a>(&'a self, principal: &'a Principal) -> Option<&'a Access> {
        match (&principal.credential, self.users.get(&principal.name)) {
            (Credential::Password(used), Some(user)) if user.verifier.as_ref() == Some(used) => Some(&user.access),
            (Credential::Token { id, .. }, Some(user)) if self.tokens.contains_key(id) => Some(&user.access),
            // An issuer must not be able to speak for a user of the state.
            (Credential::Oidc { access, .. }, None) => Some(access),
            _ => None,
        }
    }

    /// An unknown id is refused sooner than a wrong secret, which tells nothing: ids cannot be guessed either.
    pub async fn check_token(&self, text: &str) -> Result<Principal, Refusal> {
        let token = Token::id_in(text).and_then(|id| self.tokens.get(id)).ok_or("no such token")?;
        let credential = Credential::Token { id: token.id.clone(), expires: token.expires };
        if credential.has_expired() {
            Err("the token has expired")
        } else if token.matches(text).await {
            Ok(Principal { name: token.user.clone(), credential })
        } else {
            Err("wrong token")
        }
    }

    pub(crate) async fn read(connection: &mut AnyConnection) -> Result<Self, Error> {
        // One statement reads the users with their grants, so that nobody sees half of a change.
        let users =
            "SELECT u.name, u.verifier, u.is_admin, COALESCE(g.kind, ''), COALESCE(g.name, ''), COALESCE(g.value, '')
                     FROM scrim_user u LEFT JOIN scrim_grant g ON g.user_name = u.name";
        let rows: Vec<(String, String, i64, String, String, String)> = fetch(&mut *connection, users).await?;
        let mut directory = Self::default();
        for (name, stored, is_admin, kind, granted, value) in rows {
            let verifier = Verifier::from_stored(&stored);
            if verifier.is_none() && !stored.is_empty() {
                return Err(Error::Damaged(format!("the verifier of user {name:?} is unreadable")));
            }
            let new =
                User { name: name.clone(), verifier, access: Access { admin: is_admin == 1, ..Access::default() } };
            let access = &mut directory.users.entry(name).or_insert(new).access;
            match kind.as_str() {
                SERVICE => _ = access.grants.insert(granted),
                WORKSPACE => _ = access.workspaces.insert(granted),
                ROLE => _ = access.roles.insert(granted),
                ATTRIBUTE => _ = access.attributes.insert(granted, value),
                // The one row of a user with no grants.
                _ => {}
            }
        }
        let tokens = "SELECT id, user_name, label, issued, expires, hash FROM scrim_token";
        let rows: Vec<(String, String, String, i64, i64, String)> = fetch(connection, tokens).await?;
        for (id, user, label, issued, expires, hash) in rows {
            directory.tokens.insert(id.clone(), Token { id, user, label, issued, expires, hash });
        }
        Ok(directory)
    }
}
