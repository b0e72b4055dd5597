//! The tree of an expression, and the rules by which its parts prefer long or short matches.

use std::ops::Range;

use super::set::Set;

pub(super) const UNBOUNDED: usize = usize::MAX;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Preference {
    Longest,
    Shortest,
}

#[derive(Clone, Copy)]
pub(super) enum Anchor {
    TextStart,
    TextEnd,
    LineStart,
    LineEnd,
    WordStart,
    WordEnd,
    WordEdge,
    NotWordEdge,
}

pub(super) enum Kind {
    Character(Set),
    Anchor(Anchor),
    Sequence(Vec<Node>),
    Choice(Vec<Node>),
    Repeat { body: Box<Node>, min: usize, max: usize },
    Group(usize, Box<Node>),
    Backreference { group: usize, ignore_case: bool },
    Lookaround { body: Box<Node>, ahead: bool, negated: bool },
}

pub(super) struct Node {
    pub kind: Kind,
    pub preference: Option<Preference>,
    /// Both preferences occur within it.
    mixed: bool,
    /// The numbers of the groups within it.
    pub groups: Range<usize>,
    pub has_backreference: bool,
}

impl Node {
    /// A node without a preference of its own takes that of its first part that has one.
    pub fn new(kind: Kind, own: Option<Preference>) -> Node {
        let (parts, number) = match &kind {
            Kind::Sequence(parts) | Kind::Choice(parts) => (parts.as_slice(), None),
            Kind::Repeat { body, max: 1.., .. } => (std::slice::from_ref(&**body), None),
            Kind::Group(number, body) => (std::slice::from_ref(&**body), Some(*number..number + 1)),
            _ => (&[][..], None),
        };
        let preference = own.or_else(|| parts.iter().find_map(|part| part.preference));
        let mixed = parts.iter().any(|part| part.mixed || part.conflicts_with(preference));
        let inner = parts.iter().map(|part| part.groups.clone()).filter(|groups| !groups.is_empty());
        let groups = number.into_iter().chain(inner).reduce(|all, next| all.start..next.end).unwrap_or_default();
        let has_backreference =
            matches!(kind, Kind::Backreference { .. }) || parts.iter().any(|part| part.has_backreference);
        Node { kind, preference, mixed, groups, has_backreference }
    }

    /// Neighbours with no groups and no conflict of preference claim their text as one.
    pub fn sequence(atoms: Vec<Node>) -> Node {
        let (mut parts, mut run, mut preference) = (Vec::new(), Vec::new(), None);
        for atom in atoms {
            if atom.is_opaque() && !atom.mixed && !atom.conflicts_with(preference) {
                preference = preference.or(atom.preference);
                run.push(atom);
            } else {
                parts.extend((!run.is_empty()).then(|| Node::list(std::mem::take(&mut run))));
                parts.push(atom);
                preference = None;
            }
        }
        parts.extend((!run.is_empty()).then(|| Node::list(run)));
        Node::list(parts)
    }

    fn list(mut parts: Vec<Node>) -> Node {
        if parts.len() == 1 { parts.remove(0) } else { Node::new(Kind::Sequence(parts), None) }
    }

    fn conflicts_with(&self, other: Option<Preference>) -> bool {
        self.preference.zip(other).is_some_and(|(ours, theirs)| ours != theirs)
    }

    /// Whether it makes no difference how its text is divided among its parts.
    pub fn is_opaque(&self) -> bool {
        self.groups.is_empty() && !self.has_backreference
    }

    pub fn prefers_shortest(&self) -> bool {
        self.preference == Some(Preference::Shortest)
    }
}
