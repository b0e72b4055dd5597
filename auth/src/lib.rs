//! Users, credentials, grants and keys, and the state that stores them.
//!
//! [`State::open`] takes a folder or a `postgres://` URL. `location` reduces both to one sqlx connection string,
//! and the few statements in which they differ. `schema` brings the tables up to date and `keys` makes the secrets,
//! both under one lock, so that any number of gateways may start together.
//!
//! A login reads [`State::user`] and runs SCRAM against the user's [`Verifier`]. Where there is no such user it
//! runs against [`State::decoy_verifier`], and the client sees a wrong password. No password is ever stored.

mod error;
mod keys;
mod location;
mod schema;
mod state;
mod user;
mod verifier;

pub use error::Error;
pub use keys::MaskingKey;
pub use state::State;
pub use user::{NewUser, User};
pub use verifier::Verifier;
