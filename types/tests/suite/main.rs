//! Tests of the crate through its public interface. The scripts in `functions/tests` cover text input at length.

mod formats;
mod generate;
mod properties;
