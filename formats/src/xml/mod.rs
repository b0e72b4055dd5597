//! The rows that XPath expressions find in an XML document, which is read as a stream.
//!
//! `syntax` parses the paths, `reach` decides which subtrees must be held, `reader` builds one `tree` of them at a
//! time, and `evaluate` runs the paths on it. No entity but XML's own five is ever expanded.

mod evaluate;
mod functions;
mod reach;
mod reader;
mod syntax;
mod tree;

use std::io::{BufRead, Read};

use evaluate::{Focus, Item, follow};
use reach::Hold;
use scrim_types::{Result, error};
use syntax::{Axis, Expr, Start, Step, Test};
use tree::{NodeId, ROOT, Tree};

use crate::Encoding;

#[derive(Debug)]
pub struct XmlExtraction {
    rows: Expr,
    fields: Vec<XmlField>,
    hold: Hold,
    keeps_comments: bool,
}

#[derive(Debug)]
pub struct XmlField {
    path: Expr,
    /// Whether the value is the first node's XML rather than its text.
    as_xml: bool,
}

impl XmlField {
    pub fn new(path: &str, as_xml: bool) -> Result<Self> {
        Ok(Self { path: parse(path)?, as_xml })
    }

    /// The node that the path climbs to from `row` before it does anything else, and its steps from there.
    fn origin(&self, tree: &Tree, row: NodeId) -> Option<(NodeId, &[Step])> {
        let is_climb =
            |step: &&Step| step.axis == Axis::Parent && step.test == Test::Node && step.predicates.is_empty();
        match &self.path {
            Expr::Path(Start::Root, steps) => Some((ROOT, steps)),
            Expr::Path(Start::Context, steps) => {
                let climbs = steps.iter().take_while(is_climb).count();
                Some(((0..climbs).try_fold(row, |node, _| tree.parent(node))?, &steps[climbs..]))
            }
            _ => None,
        }
    }

    /// Rows that share an ancestor share what is read from it, which would otherwise take quadratic time.
    fn read(&self, tree: &Tree, row: NodeId, read_from: &mut Option<NodeId>, text: &mut String) {
        let found = match self.origin(tree, row) {
            Some((origin, _)) if *read_from == Some(origin) => return,
            Some((origin, steps)) => {
                *read_from = Some(origin);
                Item::Nodes(follow(steps, vec![origin], tree))
            }
            None => {
                *read_from = None;
                self.path.evaluate(tree, Focus::on(row))
            }
        };
        text.clear();
        match found.nodes().first() {
            Some(&node) if self.as_xml => tree.append_xml(node, text),
            Some(&node) => tree.append_text(node, text),
            None => text.push_str(&found.text(tree)),
        }
    }
}

impl XmlExtraction {
    /// There is a row for each node that `rows` selects, and the fields' paths start from it.
    pub fn new(rows: &str, fields: Vec<XmlField>, keeps_comments: bool) -> Result<Self> {
        let rows = parse(rows)?;
        Ok(Self { hold: Hold::of(&rows, fields.iter().map(|field| &field.path)), rows, fields, keeps_comments })
    }

    /// `otherwise` is the encoding of a document that declares none.
    pub fn read_bytes(
        &self,
        bytes: impl Read,
        otherwise: Encoding,
        wanted: &[usize],
        each: impl FnMut(&[String]) -> Result<()>,
    ) -> Result<()> {
        self.read(reader::decode(bytes, otherwise)?, wanted, each)
    }

    /// Gives `each` the texts of the `wanted` fields of every row. A path that matches nothing gives `''`.
    pub fn read(
        &self,
        utf8: impl BufRead,
        wanted: &[usize],
        mut each: impl FnMut(&[String]) -> Result<()>,
    ) -> Result<()> {
        let (mut texts, mut origins) = (vec![String::new(); wanted.len()], vec![None; wanted.len()]);
        reader::read(utf8, &self.hold, self.keeps_comments, |tree| {
            origins.fill(None);
            for &row in self.rows.evaluate(tree, Focus::on(ROOT)).nodes() {
                for ((&field, origin), text) in wanted.iter().zip(&mut origins).zip(&mut texts) {
                    self.fields[field].read(tree, row, origin, text);
                }
                each(&texts)?;
            }
            Ok(())
        })
    }
}

fn parse(path: &str) -> Result<Expr> {
    syntax::parse(path).map_err(|reason| error!(CONFIG_FILE_ERROR, "XPath {path:?}: {reason}"))
}

#[cfg(test)]
mod tests;
