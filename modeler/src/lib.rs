//! Writes and compares models: import, masks, diagrams and the data catalog.

pub mod diagram;
pub mod document;
pub mod files;
