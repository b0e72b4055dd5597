//! An Apache Hop project, read into one immutable model.
//!
//! [`Project::open`] does all the reading, and touches neither a database nor the network:
//!
//! 1. `config` layers the [`Variables`] in Hop's order and finds the metadata folders, those of parents included.
//! 2. `connection` and `pattern` turn metadata files into resolved [`Connection`]s and masking [`Pattern`]s.
//! 3. `service` reads each enabled [`Service`], and `model` reads its `.hsm` file into a [`Model`] of [`Card`]s.
//! 4. `settings` reads `scrim.toml`. [`datavault`] makes a service of each vault in it, and `policy` ties its roles,
//!    filters and masks to the cards.
//! 5. [`Project::check`] gathers what was found on the way.
//!
//! Whatever is broken carries its own [`Problem`] and fails alone. A problem is written for the operator: it may
//! name hidden cards and files, but never quotes a password, a URL or a variable's value.
//!
//! A name that a client wrote must be looked up in its reader's [`Sight`]. Every other way into a model reaches
//! hidden cards too.

mod config;
mod connection;
pub mod datavault;
mod feed;
mod files;
mod json;
mod metadata;
mod model;
mod objects;
mod password;
mod pattern;
mod pipeline;
mod policy;
mod problem;
mod profile;
mod project;
mod secret;
mod service;
mod settings;
mod storage;
mod typos;
mod variables;
mod vault;
pub mod xml;

pub use connection::{
    Address, ChannelBinding, Connection, MySql, Postgres, Server, Sqlite, Target, Tls, TlsMode, ZeroDates,
};
pub use feed::{CsvFormat, FileField, FileFormat, FileTable};
pub use feed::{DataCatalog, FeedPlace, FeedRecord, FieldChange, field_changes, is_narrower, key_names, staleness};
pub use files::Drafts;
pub use model::{
    Card, CardId, CardKind, Column, ColumnRef, Configuration, Conversion, Copied, CopiedColumn, Definition, Equality,
    FieldOverride, FreeSql, HopType, Join, JoinKind, JsonField, JsonSource, Masking, Model, Multiplicity, Names,
    QueryTable, Relationship, RelationshipEnd, SqlKind, Table, Trim, TypeMappings, VisualQuery,
};
pub use objects::read_json_object;
pub use password::obfuscate;
pub use pattern::{MappingTable, Pattern, Replacement, Storage, Synthetic, Token};
pub use pipeline::{Branch, Hop, NativeQuery, Pipeline, Transform, TransformKind};
pub use policy::{
    Condition, Copies, DateUnit, Filter, KeyScope, Mask, MaskKind, Origin, Policy, Restrictions, Roles, Sight,
    SourceRead, Subject, Withheld, mentions,
};
pub use problem::{Fault, Problem, Severity};
pub use profile::Profile;
pub use project::{Project, ProjectOptions};
pub use secret::Secret;
pub use service::Service;
pub use settings::{Accepted, CacheSettings, FILE_NAME as SETTINGS_FILE, Settings};
pub use storage::{Credentials, FileSet, Location, Locator, ObjectStore};
pub use typos::meant;
pub use variables::Variables;
pub use vault::{VaultClient, VaultRequest};
