//! Writes and compares models: import, masks, diagrams and the data catalog.
