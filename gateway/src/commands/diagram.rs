//! `scrim diagram`.

use anyhow::{Context, Result};
use clap::Args;
use clap::builder::FalseyValueParser;
use scrim_modeler::{choose_service, diagram};

use super::modeling::{ModelFlags, OutputFlags};

/// Draw a model as an SVG, from the project's files alone
#[derive(Args)]
#[command(after_help = "\
Examples:
  scrim diagram --project shop --output shop.svg
  scrim diagram --project shop --around orders --depth 2 --no-hidden > orders.svg")]
pub struct Diagram {
    #[command(flatten)]
    flags: ModelFlags,
    /// Draw only this card and those near it
    #[arg(long, env = "SCRIM_AROUND", value_name = "CARD")]
    around: Option<String>,
    /// How many lines away from that card to go
    #[arg(long, env = "SCRIM_DEPTH", value_name = "LINES", default_value_t = 1)]
    depth: u32,
    /// Leave out the hidden cards, for a picture that clients may see
    #[arg(long, env = "SCRIM_NO_HIDDEN", value_parser = FalseyValueParser::new())]
    no_hidden: bool,
    #[command(flatten)]
    output: OutputFlags,
}

impl Diagram {
    pub fn run(self) -> Result<()> {
        let project = self.flags.project.open()?;
        let (service, model) = choose_service(&project, self.flags.service.as_deref())?;
        let mut diagram = diagram::of_model(&project, service, model)?;
        if self.no_hidden {
            diagram = diagram.without_hidden();
        }
        if let Some(name) = &self.around {
            diagram = diagram.around(name, self.depth).with_context(|| format!("the diagram has no card {name:?}"))?;
        }
        self.output.write(&diagram.into_svg())
    }
}
