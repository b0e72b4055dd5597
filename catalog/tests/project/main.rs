//! Small Hop projects, written to a temporary folder and opened as a user's would be.

mod cards;
mod connections;
mod files;
mod fixture;
mod privacy;
mod variables;
