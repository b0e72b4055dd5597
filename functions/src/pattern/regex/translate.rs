//! Writes an expression in the syntax of the `regex` crate.

use scrim_types::Collation;

use super::node::{Anchor, Kind, Node, UNBOUNDED};

const MAX_COMPILED_BYTES: usize = 2 << 20;

/// An automaton that accepts the same texts, unless the expression is beyond one or too large.
pub(super) fn searcher(root: &Node, collation: &Collation) -> Option<regex::Regex> {
    let mut pattern = String::new();
    write(root, collation, &mut pattern)?;
    regex::RegexBuilder::new(&pattern).size_limit(MAX_COMPILED_BYTES).build().ok()
}

fn write(node: &Node, collation: &Collation, out: &mut String) -> Option<()> {
    match &node.kind {
        Kind::Character(set) if !set.ranges().is_empty() => {
            out.push('[');
            out.extend(set.ranges().iter().map(|(low, high)| format!("\\x{{{low:x}}}-\\x{{{high:x}}}")));
            out.push(']');
        }
        Kind::Anchor(anchor) => out.push_str(match anchor {
            Anchor::TextStart => r"\A",
            Anchor::TextEnd => r"\z",
            Anchor::LineStart => "(?m:^)",
            Anchor::LineEnd => "(?m:$)",
            // The crate has its own notion of which other characters make words.
            _ if collation != Collation::c() => return None,
            Anchor::WordStart => r"(?-u:\b{start})",
            Anchor::WordEnd => r"(?-u:\b{end})",
            Anchor::WordEdge => r"(?-u:\b)",
            // The ASCII form would also hold inside a character.
            Anchor::NotWordEdge => return None,
        }),
        Kind::Sequence(parts) => parts.iter().try_for_each(|part| write(part, collation, out))?,
        Kind::Choice(branches) => {
            for (index, branch) in branches.iter().enumerate() {
                out.push_str(if index == 0 { "(?:" } else { "|" });
                write(branch, collation, out)?;
            }
            out.push(')');
        }
        Kind::Repeat { body, min, max } => {
            out.push_str("(?:");
            write(body, collation, out)?;
            // Only the start of a match is wanted, so the search may as well end early.
            out.push_str(&if *max == UNBOUNDED { format!("){{{min},}}?") } else { format!("){{{min},{max}}}?") });
        }
        Kind::Group(_, body) => write(body, collation, out)?,
        Kind::Character(_) | Kind::Backreference { .. } | Kind::Lookaround { .. } => return None,
    }
    Some(())
}
