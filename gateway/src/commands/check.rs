//! `scrim check`.

use std::io::{self, Write};

use anyhow::{Result, ensure};
use clap::Args;
use scrim_auth::MaskingKey;
use scrim_catalog::{Problem, Severity};
use scrim_modeler::catalog::stale_free_sql;
use scrim_planner::Inspector;

use super::listing::Format;
use super::options::{MemoryFlag, ProjectFlags};
use crate::logging::printable;

/// Report what is wrong with a project: in its files, in its cards' SQL, and against its sources and its data catalog
#[derive(Args)]
#[command(after_help = "\
Examples:
  scrim check --project ~/hop/retail --environment ~/hop/production.json
  scrim check --project ~/hop/retail --format json")]
pub struct Check {
    #[command(flatten)]
    project: ProjectFlags,
    /// How to print the problems
    #[arg(long, env = "SCRIM_FORMAT", default_value = "text")]
    format: Format,
}

impl Check {
    pub async fn run(self) -> Result<()> {
        let mut problems = match self.project.open() {
            Ok(project) => {
                let engine = MemoryFlag::default().engine(project, &MaskingKey::random()?)?;
                [engine.check().await, stale_free_sql(&Inspector::of(&engine)?).await].concat()
            }
            Err(problem) => vec![problem],
        };
        problems.sort();
        let printed = print(&problems, self.format);
        let errors = problems.iter().filter(|problem| problem.severity == Severity::Error).count();
        ensure!(errors == 0, "the project has {errors} {}", if errors == 1 { "error" } else { "errors" });
        Ok(printed?)
    }
}

fn print(problems: &[Problem], format: Format) -> io::Result<()> {
    let mut out = io::stdout().lock();
    match format {
        Format::Json => writeln!(out, "{}", serde_json::to_string_pretty(problems)?),
        Format::Text if problems.is_empty() => writeln!(out, "no problems found"),
        Format::Text => problems.iter().try_for_each(|problem| {
            writeln!(out, "{}: {}", problem.severity, printable(&problem.to_string()))?;
            problem.remedy.iter().try_for_each(|remedy| writeln!(out, "  remedy: {}", printable(remedy)))
        }),
    }
}
