//! `COPY`: its options, the query that it reads, and the writing and reading of its three formats.

mod options;
mod query;
mod reading;
mod rows;

pub use options::{CopyFormat, CopyOptions};
pub use query::{query_of, require_client};
pub use reading::RowReader;
pub use rows::{BINARY_HEADER, BINARY_TRAILER};
