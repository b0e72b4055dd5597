//! Queries through the gateway, on real sources. One binary, so that all share one set of servers.

mod cards;
mod compare;
mod connections;
mod copy_from;
mod files;
mod files_inputs;
mod files_tables;
mod functions;
mod generated;
mod generator;
mod hidden;
mod json_cards;
mod large_tables;
mod leaks;
mod masked_joins;
mod masks;
mod pipelines;
mod pipelines_sources;
mod policies;
mod pushdown;
mod reload;
mod result_cache;
mod sizes;
mod sources;
mod stored_masks;
mod traffic;
