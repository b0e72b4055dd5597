//! How little of a document must be in memory at once for its paths to give the right answer.
//!
//! The ancestors of a held subtree are there with their names and attributes, and nothing else. So the subtree
//! must start at the highest node whose content any path looks into.

use super::functions::Function;
use super::syntax::{Axis, Expr, Operator, Start, Step, Test};

/// Which elements are held whole, one at a time.
#[derive(Debug, PartialEq)]
pub enum Hold {
    /// The document's own element is at depth 1, and depth 0 is the whole document.
    AtDepth(usize),
    /// The outermost ones that pass the test.
    Passing(Test),
}

impl Hold {
    pub fn of<'a>(rows: &Expr, fields: impl Iterator<Item = &'a Expr>) -> Self {
        let Expr::Path(Start::Root | Start::Context, steps) = rows else { return Self::AtDepth(0) };
        let is_streamable = |step: &&Step| {
            step.axis == Axis::Child
                && matches!(step.test, Test::Name(_) | Test::Prefixed(_))
                && !step.predicates.iter().any(depends_on_position)
        };
        let leading = steps.iter().take_while(is_streamable).count();
        let (streamed, anchor) = match &steps[leading..] {
            [Step { axis: Axis::DescendantOrSelf, test: Test::Node, predicates }, next, ..]
                if predicates.is_empty() && is_streamable(&next) =>
            {
                (leading + 2, Some(&next.test))
            }
            _ => (leading, None),
        };
        let (mut reach, mut depth) = (Reach { highest: usize::MAX }, 0);
        for step in steps[..streamed].iter().filter(|step| step.axis == Axis::Child) {
            depth += 1;
            step.predicates.iter().for_each(|predicate| reach.visit(predicate, depth));
        }
        let row_depth = reach.steps(&steps[streamed..], depth);
        // Rows above the subtree would come once for each subtree.
        reach.look_into(row_depth);
        fields.for_each(|field| reach.read(field, row_depth));
        match anchor {
            Some(test) if reach.highest >= depth => Self::Passing(test.clone()),
            _ => Self::AtDepth(reach.highest.min(leading)),
        }
    }
}

/// Depths are the least that a node can have. An attribute counts as deep as its element.
struct Reach {
    highest: usize,
}

impl Reach {
    fn look_into(&mut self, depth: usize) {
        self.highest = self.highest.min(depth);
    }

    /// For an expression whose text is used.
    fn read(&mut self, expr: &Expr, depth: usize) {
        let is_attribute =
            matches!(expr, Expr::Path(_, steps) if steps.last().is_some_and(|last| last.axis == Axis::Attribute));
        if let Some(found) = self.nodes(expr, depth).filter(|_| !is_attribute) {
            self.look_into(found);
        }
    }

    fn visit(&mut self, expr: &Expr, depth: usize) {
        self.nodes(expr, depth);
    }

    /// The depth of the expression's nodes, if it gives nodes.
    fn nodes(&mut self, expr: &Expr, depth: usize) -> Option<usize> {
        match expr {
            Expr::Path(Start::Root, steps) => return Some(self.steps(steps, 0)),
            Expr::Path(Start::Context, steps) => return Some(self.steps(steps, depth)),
            Expr::Path(Start::Nodes(inner, predicates), steps) => {
                let depth = self.nodes(inner, depth)?;
                predicates.iter().for_each(|predicate| self.visit(predicate, depth));
                return Some(self.steps(steps, depth));
            }
            Expr::Binary(Operator::Union, operands) => {
                return operands.iter().filter_map(|operand| self.nodes(operand, depth)).min();
            }
            Expr::Call(function, args) if !function.reads_content() => {
                args.iter().for_each(|arg| self.visit(arg, depth))
            }
            Expr::Call(_, args) => args.iter().for_each(|arg| self.read(arg, depth)),
            Expr::Binary(_, operands) => operands.iter().for_each(|operand| self.read(operand, depth)),
            Expr::Text(_) | Expr::Number(_) => {}
        }
        None
    }

    fn steps(&mut self, steps: &[Step], mut depth: usize) -> usize {
        for step in steps {
            match step.axis {
                Axis::Child | Axis::Descendant | Axis::DescendantOrSelf => self.look_into(depth),
                Axis::FollowingSibling | Axis::PrecedingSibling => self.look_into(depth.saturating_sub(1)),
                _ => {}
            }
            depth = match step.axis {
                Axis::Child | Axis::Descendant => depth + 1,
                Axis::Parent => depth.saturating_sub(1),
                Axis::Ancestor | Axis::AncestorOrSelf => usize::from(step.test != Test::Node).min(depth),
                _ => depth,
            };
            step.predicates.iter().for_each(|predicate| self.visit(predicate, depth));
        }
        depth
    }
}

fn depends_on_position(predicate: &Expr) -> bool {
    use Operator::{Add, Divide, Modulo, Multiply, Subtract};
    match predicate {
        Expr::Number(_) | Expr::Binary(Add | Subtract | Multiply | Divide | Modulo, _) => true,
        Expr::Call(function, _) if function.gives_number() => true,
        other => asks_position(other),
    }
}

fn asks_position(expr: &Expr) -> bool {
    match expr {
        Expr::Call(function, args) => {
            matches!(function, Function::Position | Function::Last) || args.iter().any(asks_position)
        }
        Expr::Binary(_, operands) => operands.iter().any(asks_position),
        Expr::Path(..) | Expr::Text(_) | Expr::Number(_) => false,
    }
}
