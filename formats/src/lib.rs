//! Values and documents, read as Apache Hop reads them. No SQL engine, and no source system.
//!
//! - [`Converter`] changes a value from one Hop type to another, with Java's date and number masks.
//! - [`Extraction`] takes the rows of a JSON card out of a document.
//!
//! No error here quotes a value, since the value may lie beneath a mask or a hidden card.

mod convert;
mod json;

pub use convert::{Converter, Format, sql_type, trim};
pub use json::{Extraction, JsonPath, Match};
