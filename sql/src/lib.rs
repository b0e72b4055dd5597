//! PostgreSQL's language: the parser, the binder and the plans they give.
