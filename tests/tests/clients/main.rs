//! What clients see: real ones beside PostgreSQL, the catalogs that they read, and their temporary tables.

mod catalogs;
mod connections;
mod dbt;
mod library;
mod privacy;
mod programs;
