//! Queries through the gateway, on real sources. One binary, so that all share one set of servers.

mod cards;
mod compare;
mod files;
mod functions;
mod generated;
mod generator;
mod hidden;
mod masks;
mod pushdown;
mod sizes;
mod sources;
