//! `scrim user`.

use std::io::{self, BufRead, Read, Write};

use anyhow::{Context, Result};
use clap::builder::FalseyValueParser;
use clap::{Args, Subcommand};
use scrim_auth::NewUser;

use super::options::StateFlag;

/// More than any password that the state accepts.
const MAX_INPUT_BYTES: u64 = 1 << 16;

#[derive(Subcommand)]
pub enum UserCommand {
    Add(Add),
}

/// Add a user, who can log in at once
#[derive(Args)]
#[command(after_help = "\
Examples:
  scrim user add ana --password-stdin --grant crm --grant sales < password.txt
  scrim user add operator --state /var/lib/scrim --password-stdin --grant crm --admin < password.txt")]
pub struct Add {
    /// The name to log in with
    name: String,
    #[command(flatten)]
    state: StateFlag,
    /// Read the password from the first line of standard input
    #[arg(long, env = "SCRIM_PASSWORD_STDIN", required = true, value_parser = FalseyValueParser::new())]
    password_stdin: bool,
    /// A service that the user may read
    #[arg(long, env = "SCRIM_GRANT", value_name = "SERVICE")]
    grant: Vec<String>,
    /// A workspace to record for the user: the schemas SCHEMA and SCHEMA_*
    #[arg(long, env = "SCRIM_WORKSPACE", value_name = "SCHEMA")]
    workspace: Vec<String>,
    /// Let the user read whole plans and the causes of errors, and see and stop every connection
    #[arg(long, env = "SCRIM_ADMIN", value_parser = FalseyValueParser::new())]
    admin: bool,
}

impl UserCommand {
    pub async fn run(self) -> Result<()> {
        let Self::Add(Add { name, state, password_stdin, grant, workspace, admin }) = self;
        anyhow::ensure!(password_stdin, "the password can only be given with --password-stdin");
        let password = read_password().context("cannot read the password")?;
        let state = state.open().await?;
        let added =
            state.add_user(NewUser { name: name.clone(), password, grants: grant, workspaces: workspace, admin }).await;
        state.close().await;
        added?;
        Ok(writeln!(io::stdout(), "added user {name:?}")?)
    }
}

fn read_password() -> io::Result<Vec<u8>> {
    let mut line = Vec::new();
    io::stdin().lock().take(MAX_INPUT_BYTES).read_until(b'\n', &mut line)?;
    for ending in [b'\n', b'\r'] {
        line.pop_if(|last| *last == ending);
    }
    Ok(line)
}
