//! Evaluates an XPath expression on a tree.

use super::syntax::{Axis, Expr, Operator, Start, Step, Test};
use super::tree::{Kind, NodeId, ROOT, Tree};

#[derive(Clone)]
pub enum Item {
    /// In document order.
    Nodes(Vec<NodeId>),
    Text(String),
    Number(f64),
    Bool(bool),
}

#[derive(Clone, Copy)]
pub struct Focus {
    pub node: NodeId,
    pub position: usize,
    pub size: usize,
}

impl Focus {
    pub fn on(node: NodeId) -> Self {
        Self { node, position: 1, size: 1 }
    }
}

impl Item {
    pub fn nodes(&self) -> &[NodeId] {
        if let Self::Nodes(nodes) = self { nodes } else { &[] }
    }

    pub fn text(&self, tree: &Tree) -> String {
        match self {
            Self::Nodes(nodes) => nodes.first().map(|&node| tree.text(node)).unwrap_or_default(),
            Self::Text(text) => text.clone(),
            // Adding zero takes the sign from a negative one.
            Self::Number(number) => (number + 0.0).to_string().replace("inf", "Infinity"),
            Self::Bool(value) => value.to_string(),
        }
    }

    pub fn number(&self, tree: &Tree) -> f64 {
        match self {
            Self::Number(number) => *number,
            Self::Bool(value) => u8::from(*value).into(),
            _ => self.text(tree).trim().parse().unwrap_or(f64::NAN),
        }
    }

    pub fn is_true(&self) -> bool {
        match self {
            Self::Nodes(nodes) => !nodes.is_empty(),
            Self::Text(text) => !text.is_empty(),
            Self::Number(number) => *number != 0.0 && !number.is_nan(),
            Self::Bool(value) => *value,
        }
    }
}

impl Expr {
    pub fn evaluate(&self, tree: &Tree, focus: Focus) -> Item {
        match self {
            Self::Text(text) => Item::Text(text.clone()),
            Self::Number(number) => Item::Number(*number),
            Self::Call(function, args) => {
                function.apply(&args.iter().map(|arg| arg.evaluate(tree, focus)).collect::<Vec<_>>(), tree, focus)
            }
            Self::Binary(operator, operands) => {
                let [left, right] = operands.each_ref().map(|operand| operand.evaluate(tree, focus));
                operator.apply(&left, &right, tree)
            }
            Self::Path(start, steps) => {
                let nodes = match start {
                    Start::Root => vec![ROOT],
                    Start::Context => vec![focus.node],
                    Start::Nodes(inner, predicates) => {
                        let mut nodes = inner.evaluate(tree, focus).nodes().to_vec();
                        filter(&mut nodes, 0, predicates, tree);
                        nodes
                    }
                };
                Item::Nodes(follow(steps, nodes, tree))
            }
        }
    }
}

/// The nodes that the steps lead to from any of `nodes`.
pub fn follow(steps: &[Step], mut nodes: Vec<NodeId>, tree: &Tree) -> Vec<NodeId> {
    let mut next = Vec::new();
    for step in steps {
        for node in nodes.drain(..) {
            let first = next.len();
            step.candidates(node, tree, &mut next);
            filter(&mut next, first, &step.predicates, tree);
        }
        next.sort_unstable();
        next.dedup();
        std::mem::swap(&mut nodes, &mut next);
    }
    nodes
}

/// Applies the predicates to the nodes from `first` on.
fn filter(nodes: &mut Vec<NodeId>, first: usize, predicates: &[Expr], tree: &Tree) {
    for predicate in predicates {
        let candidates = nodes.split_off(first);
        let passes = |&(position, &node): &(usize, &NodeId)| match predicate
            .evaluate(tree, Focus { node, position, size: candidates.len() })
        {
            Item::Number(wanted) => wanted == position as f64,
            other => other.is_true(),
        };
        nodes.extend((1..).zip(&candidates).filter(passes).map(|(_, node)| node));
    }
}

impl Test {
    pub fn admits(&self, tree: &Tree, node: NodeId, principal: Kind) -> bool {
        let kind = tree.kind(node);
        match self {
            Self::Name(name) => kind == principal && tree.name(node) == name,
            Self::Prefixed(prefix) => kind == principal && tree.name(node).starts_with(prefix),
            Self::Text => kind == Kind::Text,
            Self::Comment => kind == Kind::Comment,
            Self::Node => kind != Kind::Namespace,
        }
    }
}

impl Step {
    /// Appends the nodes on the axis that pass the test, the nearest first.
    fn candidates(&self, node: NodeId, tree: &Tree, found: &mut Vec<NodeId>) {
        let principal = if self.axis == Axis::Attribute { Kind::Attribute } else { Kind::Element };
        let admits = |&node: &NodeId| self.test.admits(tree, node, principal);
        let skipped = usize::from(matches!(self.axis, Axis::Descendant | Axis::Ancestor));
        let parent = tree.parent(node).filter(|_| !tree.is_attribute(node));
        match self.axis {
            Axis::Child => found.extend(tree.children(node).filter(admits)),
            Axis::Attribute => found.extend(tree.attributes(node).filter(admits)),
            Axis::Parent => found.extend(tree.parent(node).filter(admits)),
            Axis::Itself => found.extend(Some(node).filter(admits)),
            Axis::Descendant | Axis::DescendantOrSelf => {
                let is_content = |&inner: &NodeId| inner == node || !tree.is_attribute(inner);
                found.extend(tree.subtree(node).skip(skipped).filter(is_content).filter(admits));
            }
            Axis::Ancestor | Axis::AncestorOrSelf => {
                found.extend(std::iter::successors(Some(node), |&node| tree.parent(node)).skip(skipped).filter(admits));
            }
            Axis::FollowingSibling => {
                found.extend(
                    parent
                        .into_iter()
                        .flat_map(|parent| tree.siblings_from(tree.subtree(node).end, parent))
                        .filter(admits),
                );
            }
            Axis::PrecedingSibling => {
                let first = found.len();
                let siblings = parent.into_iter().flat_map(|parent| tree.children(parent));
                found.extend(siblings.take_while(|&sibling| sibling < node).filter(admits));
                found[first..].reverse();
            }
        }
    }
}

impl Operator {
    fn apply(self, left: &Item, right: &Item, tree: &Tree) -> Item {
        let compute = |compute: fn(f64, f64) -> f64| Item::Number(compute(left.number(tree), right.number(tree)));
        match self {
            Self::Or => Item::Bool(left.is_true() || right.is_true()),
            Self::And => Item::Bool(left.is_true() && right.is_true()),
            Self::Add => compute(|a, b| a + b),
            Self::Subtract => compute(|a, b| a - b),
            Self::Multiply => compute(|a, b| a * b),
            Self::Divide => compute(|a, b| a / b),
            Self::Modulo => compute(|a, b| a % b),
            Self::Union => {
                let mut nodes = [left.nodes(), right.nodes()].concat();
                nodes.sort_unstable();
                nodes.dedup();
                Item::Nodes(nodes)
            }
            _ => {
                // A set of nodes compares as any of its texts, except with a boolean.
                let spread = |item: &Item, other: &Item| match (item, other) {
                    (Item::Nodes(_), Item::Bool(_)) => vec![Item::Bool(item.is_true())],
                    (Item::Nodes(nodes), _) => nodes.iter().map(|&node| Item::Text(tree.text(node))).collect(),
                    _ => vec![item.clone()],
                };
                let (lefts, rights) = (spread(left, right), spread(right, left));
                Item::Bool(lefts.iter().any(|left| rights.iter().any(|right| self.compares(left, right, tree))))
            }
        }
    }

    fn compares(self, left: &Item, right: &Item, tree: &Tree) -> bool {
        let (a, b) = (left.number(tree), right.number(tree));
        let are_equal = match (left, right) {
            (Item::Bool(_), _) | (_, Item::Bool(_)) => left.is_true() == right.is_true(),
            (Item::Text(left), Item::Text(right)) => left == right,
            _ => a == b,
        };
        match self {
            Self::Less => a < b,
            Self::LessOrEqual => a <= b,
            Self::Greater => a > b,
            Self::GreaterOrEqual => a >= b,
            Self::NotEqual => !are_equal,
            _ => are_equal,
        }
    }
}
