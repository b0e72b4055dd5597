//! Generates, loads and builds a Data Vault.
