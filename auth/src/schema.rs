//! The state's tables, as numbered migrations in SQL that both SQLite and PostgreSQL accept.

use sqlx::{AnyConnection, Executor};

use crate::Error;

/// Format version `n` is the result of the first `n` of these. Add to the end, and never edit one.
const MIGRATIONS: &[&str] = &[include_str!("../migrations/0001_users_and_keys.sql")];

/// Brings the tables up to date. The caller holds the write lock, in a transaction.
pub(crate) async fn migrate(connection: &mut AnyConnection) -> Result<(), Error> {
    connection.execute("CREATE TABLE IF NOT EXISTS scrim_format (version BIGINT NOT NULL PRIMARY KEY)").await?;
    let latest = sqlx::query_scalar("SELECT version FROM scrim_format ORDER BY version DESC LIMIT 1");
    let found: i64 = latest.fetch_optional(&mut *connection).await?.unwrap_or(0);
    let supported = MIGRATIONS.len() as i64;
    if found > supported {
        return Err(Error::NewerFormat { found, supported });
    }
    for version in found.max(0) + 1..=supported {
        connection.execute(MIGRATIONS[version as usize - 1]).await?;
        sqlx::query("INSERT INTO scrim_format (version) VALUES ($1)").bind(version).execute(&mut *connection).await?;
    }
    Ok(())
}
