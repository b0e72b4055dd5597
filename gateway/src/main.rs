//! The `scrim` binary: Apache Hop source models, served as PostgreSQL schemas.
//!
//! 1. `commands` reads the command line, and opens the project and the state.
//! 2. `server` accepts a socket, logs its user in, and runs the connection's loop of messages. That loop is the one
//!    place where a statement is cancelled, timed out or abandoned.
//! 3. `session` holds a connection's prepared statements, portals and transaction. It runs the commands about
//!    those itself, and gives every query to the planner's `Engine`.
//! 4. `wire` reads and writes the protocol's messages, and `copy` the formats of `COPY`.
//! 5. `backend` is the part of a connection that other threads reach: its `settings`, its activity, its signals.
//! 6. `journal` takes a record of each login and statement to the audit log, the telemetry and the admin's views.

mod backend;
mod commands;
mod copy;
mod journal;
mod logging;
mod server;
mod session;
mod settings;
mod syntax;
mod units;
mod wire;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    commands::main()
}
