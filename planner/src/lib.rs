//! From a statement to its rows.
//!
//! 1. [`Engine::plan`] binds a statement to what its [`Scope`] may see (`resolver`), with each card written out as
//!    a plan over source tables (`cards`, `masks`) behind a barrier.
//! 2. `optimize` moves work towards the scans, and `place` gives each source the largest part that it computes
//!    exactly. The [`Plan`] is cached.
//! 3. [`Engine::execute`] relays the rows of a plan that one PostgreSQL source answers whole. For any other,
//!    `exec` runs the rest with DataFusion, and `output` encodes it.

mod cards;
mod check;
mod collate;
mod conceal;
mod engine;
mod estimate;
mod exec;
mod explain;
mod exposure;
mod extract;
mod inspect;
mod masks;
mod optimize;
mod output;
mod place;
mod plan;
mod redact;
mod resolver;
mod results;
mod scope;
mod shape;
mod snapshot;
mod staleness;
mod system;
mod terms;
mod watch;
mod workspace;
mod writes;

pub use cards::hop_type_of;
pub use check::{attributes_read, check_files};
pub use engine::{Engine, EngineOptions};
pub use exec::{SourceCall, Traffic};
pub use exposure::{CardSources, ColumnSource, TracedColumn, card_sources};
pub use exposure::{Exposure, Report};
pub use extract::Extract;
pub use inspect::Inspector;
pub use plan::Plan;
pub use scope::{NEUTRAL_DATABASE, Rights, Scope, Settings};
pub use scrim_sources::{
    DEFAULT_SOURCE_CONNECTIONS, Format, RowChunk, RowChunks, limit_source_connections, read_vault_secret,
};
pub use staleness::Staleness;
pub use terms::Terms;
pub use workspace::{Change, Changed, Changing, Store, StoreOptions, Tables};
