//! Orders inner joins so that tables of one source meet first, and no product is formed where a key exists.

use std::collections::HashMap;

use scrim_functions::Comparison;
use scrim_sources::{SourceId, sole_source};
use scrim_sql::plan::{ColumnSet, Expr, JoinKind, Op, Rel};

/// The two sides of a predicate that a hash join can use, the one that reads `left` first.
pub fn equi_key<'a>(predicate: &'a Expr, left: &ColumnSet, right: &ColumnSet) -> Option<(&'a Expr, &'a Expr)> {
    let (Op::Compare(Comparison::Eq) | Op::NotDistinct, [a, b]) = (&predicate.op, &predicate.args[..]) else {
        return None;
    };
    let reads_only = |expr: &Expr, side: &ColumnSet| {
        let read = expr.columns();
        !read.is_empty() && read.is_subset(side) && !expr.is_volatile()
    };
    [(a, b), (b, a)].into_iter().find(|(a, b)| reads_only(a, left) && reads_only(b, right))
}

pub fn order_joins(plan: Rel) -> Rel {
    if !is_movable(&plan) {
        return match plan {
            // These read their inputs by position.
            Rel::Union { .. } | Rel::Recursive { .. } | Rel::Shared { .. } => plan.map_inputs(|input| {
                let columns = input.columns();
                order_joins(input).select(&columns)
            }),
            plan => plan.map_inputs(order_joins),
        };
    }
    let (mut tables, mut predicates) = (Vec::new(), Vec::new());
    flatten(plan, &mut tables, &mut predicates);
    Graph::new(tables, predicates).join_all()
}

fn is_movable(plan: &Rel) -> bool {
    matches!(plan, Rel::Join { kind: JoinKind::Inner, lateral: false, .. })
}

fn flatten(plan: Rel, tables: &mut Vec<Rel>, predicates: &mut Vec<Expr>) {
    match plan {
        Rel::Join { kind: JoinKind::Inner, lateral: false, left, right, on } => {
            flatten(*left, tables, predicates);
            flatten(*right, tables, predicates);
            predicates.extend(on);
        }
        table => tables.push(order_joins(table)),
    }
}

struct Part {
    plan: Rel,
    source: Option<SourceId>,
}

struct Graph {
    /// A part that is joined to another leaves its place empty.
    parts: Vec<Option<Part>>,
    /// Each predicate with the places of the parts that it reads, in rising order.
    edges: Vec<(Expr, Vec<usize>)>,
}

impl Graph {
    fn new(tables: Vec<Rel>, predicates: Vec<Expr>) -> Self {
        let places = tables
            .iter()
            .enumerate()
            .flat_map(|(place, table)| table.column_set().into_iter().map(move |id| (id, place)));
        let places: HashMap<_, _> = places.collect();
        let edges = predicates.into_iter().map(|predicate| {
            let read = predicate.columns().iter().filter_map(|id| places.get(id).copied()).collect();
            (predicate, in_order(read))
        });
        let parts = tables.into_iter().map(|plan| Some(Part { source: sole_source(&plan), plan }));
        Self { edges: edges.collect(), parts: parts.collect() }
    }

    fn join_all(mut self) -> Rel {
        while let Some((left, right)) = self.next_pair() {
            let (Some(a), Some(b)) = (self.parts[left].take(), self.parts[right].take()) else { break };
            for (_, places) in self.edges.iter_mut().filter(|(_, places)| places.contains(&right)) {
                *places = in_order(places.iter().map(|&place| if place == right { left } else { place }).collect());
            }
            let ready = self.edges.extract_if(.., |(_, places)| places.iter().all(|&place| place == left));
            let plan = a.plan.join(JoinKind::Inner, b.plan, ready.map(|(predicate, _)| predicate).collect());
            self.parts[left] = Some(Part { plan, source: a.source.filter(|_| a.source == b.source) });
        }
        self.parts.into_iter().flatten().next().map_or_else(Rel::unit, |part| part.plan)
    }

    /// Prefers an equality, then one source, then the order in which the query names its tables.
    fn next_pair(&self) -> Option<(usize, usize)> {
        let source = |place: usize| self.parts[place].as_ref().and_then(|part| part.source);
        let linked = self.edges.iter().filter_map(|(predicate, places)| {
            let &[a, b] = &places[..] else { return None };
            let is_equality = matches!(predicate.op, Op::Compare(Comparison::Eq) | Op::NotDistinct);
            Some((!is_equality, source(a).is_none() || source(a) != source(b), a, b))
        });
        linked.min().map(|(_, _, a, b)| (a, b)).or_else(|| {
            let mut remaining = (0..self.parts.len()).filter(|&place| self.parts[place].is_some());
            remaining.next().zip(remaining.next())
        })
    }
}

fn in_order(mut places: Vec<usize>) -> Vec<usize> {
    places.sort_unstable();
    places.dedup();
    places
}
