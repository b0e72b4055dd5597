//! PostgreSQL's functions, operators, casts and aggregates.
