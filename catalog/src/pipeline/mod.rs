//! A pipeline (`.hpl`), cut down to the transforms that lead to a card's output.
//!
//! The graph, the variables, and whatever names a file or a connection are checked here. A transform's other
//! settings depend on the fields that reach it, so the planner reads them.

mod graph;
mod transform;

use std::path::PathBuf;

pub use graph::{Branch, Hop};
pub use transform::{NativeQuery, Transform, TransformKind};

use crate::files::Files;
use crate::metadata::Metadata;
use crate::xml::Element;
use crate::{Fault, Locator};

const MAX_FILE_MEBIBYTES: u64 = 64;

#[derive(Debug)]
pub struct Pipeline {
    pub file: PathBuf,
    /// The first is the one whose rows the card holds.
    pub transforms: Vec<Transform>,
    /// With the pipeline's parameters among its variables.
    pub locator: Locator,
}

impl Pipeline {
    pub(crate) fn read(
        file: PathBuf,
        output: &str,
        metadata: &Metadata,
        files: &mut Files,
        remarks: &mut Vec<Fault>,
    ) -> Result<Self, Fault> {
        let read = |files: &mut Files, remarks: &mut Vec<Fault>| {
            let root = Element::parse(&files.read(&file, MAX_FILE_MEBIBYTES)?)?;
            if !root.is("pipeline") {
                return Err(Fault::error(format!("expected <pipeline>, found <{}>", root.name())).at(root.line()));
            }
            let mut locator = metadata.locator();
            for parameter in root.child("info").into_iter().flat_map(|info| info.items("parameters", "parameter")) {
                if !locator.variables.is_set(parameter.text_of("name")) {
                    locator.variables.set(parameter.text_of("name"), parameter.text_of("default_value"));
                }
            }
            let mut transforms = Vec::new();
            for node in graph::upstream_of(&root, output, remarks)? {
                let (name, line) = (node.element.text_of("name"), node.element.line());
                let blame = |fault: Fault| fault.about(format_args!("transform {name:?}")).at(line);
                let transform = Transform::read(node, &locator, metadata, files).map_err(blame)?;
                remarks.extend(transform.files.iter().filter_map(|files| files.remark()).map(blame));
                transforms.push(transform);
            }
            Ok((transforms, locator))
        };
        let mut own_remarks = Vec::new();
        let outcome = read(files, &mut own_remarks);
        remarks.extend(own_remarks.into_iter().map(|fault| fault.within(&file)));
        let (transforms, locator) = outcome.map_err(|fault| fault.within(&file))?;
        Ok(Self { file, transforms, locator })
    }

    /// What its Table Inputs ask of their databases.
    pub fn queries(&self) -> impl Iterator<Item = &NativeQuery> {
        self.transforms.iter().filter_map(|transform| transform.query.as_ref())
    }
}
