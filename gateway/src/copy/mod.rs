//! `COPY ... TO STDOUT`: its options, the query that it reads, and its three formats.

mod options;
mod query;
mod rows;

pub use options::{CopyFormat, CopyOptions};
pub use query::query_of;
pub use rows::{BINARY_HEADER, BINARY_TRAILER};
