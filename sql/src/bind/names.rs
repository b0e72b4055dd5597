//! The names of output columns.

use std::collections::HashSet;

use pg_query::NodeEnum;
use pg_query::protobuf::{AExprKind, MinMaxOp, SelectStmt, SubLinkType};

use super::OutputColumn;
use super::expr::value_function_name;
use super::syntax::{optional, same_ignoring_case, strings};

const UNNAMED: &str = "?column?";

pub fn implied_name(node: &NodeEnum) -> String {
    figure(node).map_or(UNNAMED, |(name, _)| name).to_owned()
}

/// A name, and whether it is strong: a cast's type or the word `case` gives way to a name from within.
fn figure(node: &NodeEnum) -> Option<(&str, bool)> {
    let within = |node| optional(node).and_then(figure);
    let name = match node {
        NodeEnum::ColumnRef(reference) => *strings(&reference.fields).last()?,
        NodeEnum::AIndirection(indirection) => match strings(&indirection.indirection).last() {
            Some(field) => field,
            None => return within(&indirection.arg),
        },
        NodeEnum::FuncCall(call) => *strings(&call.funcname).last()?,
        NodeEnum::AExpr(expr) if expr.kind() == AExprKind::AexprNullif => "nullif",
        NodeEnum::TypeCast(cast) => {
            let weak = || Some((*strings(&cast.type_name.as_ref()?.names).last()?, false));
            return within(&cast.arg).filter(|(_, strong)| *strong).or_else(weak);
        }
        NodeEnum::CaseExpr(case) => {
            return within(&case.defresult).filter(|(_, strong)| *strong).or(Some(("case", false)));
        }
        NodeEnum::CollateClause(collate) => return within(&collate.arg),
        NodeEnum::SubLink(link) => match (link.sub_link_type(), optional(&link.subselect)?) {
            (SubLinkType::ExistsSublink, _) => "exists",
            (SubLinkType::ArraySublink, _) => "array",
            (SubLinkType::ExprSublink, NodeEnum::SelectStmt(select)) => first_output(select),
            _ => return None,
        },
        NodeEnum::GroupingFunc(_) => "grouping",
        NodeEnum::AArrayExpr(_) => "array",
        NodeEnum::RowExpr(_) => "row",
        NodeEnum::CoalesceExpr(_) => "coalesce",
        NodeEnum::MinMaxExpr(expr) if expr.op() == MinMaxOp::IsGreatest => "greatest",
        NodeEnum::MinMaxExpr(_) => "least",
        NodeEnum::SqlvalueFunction(function) => value_function_name(function.op()),
        _ => return None,
    };
    Some((name, true))
}

fn leftmost(select: &SelectStmt) -> &SelectStmt {
    select.larg.as_deref().map_or(select, leftmost)
}

fn first_output(select: &SelectStmt) -> &str {
    match leftmost(select).target_list.first().and_then(|node| node.node.as_ref()) {
        Some(NodeEnum::ResTarget(target)) if !target.name.is_empty() => &target.name,
        Some(NodeEnum::ResTarget(target)) => optional(&target.val).and_then(figure).map_or(UNNAMED, |(name, _)| name),
        _ => "column1",
    }
}

/// Hop keeps an alias as it is written, calls an unnamed expression `EXPR$n`, and numbers repeated names.
pub fn name_as_hop(select: &SelectStmt, text: &str, columns: &mut [OutputColumn]) {
    let targets = leftmost(select).target_list.iter().filter_map(|node| match &node.node {
        Some(NodeEnum::ResTarget(target)) => Some(target),
        _ => None,
    });
    let tokens = crate::parse::tokens(text);
    let words: Vec<_> =
        tokens.iter().filter_map(|t| Some((t.start, text.get(t.start as usize..t.end as usize)?))).collect();
    // A star stands for any number of columns, so each target is matched to the next column of its name.
    let mut rest = columns.iter_mut().enumerate();
    for target in targets {
        let Some(value) = optional(&target.val) else { continue };
        let is_column = matches!(value, NodeEnum::ColumnRef(_));
        if is_column && target.name.is_empty() {
            continue;
        }
        let name = if target.name.is_empty() { implied_name(value) } else { target.name.clone() };
        let Some((position, column)) = rest.find(|(_, column)| column.name == name) else { break };
        if target.name.is_empty() {
            column.name = format!("EXPR${position}");
            continue;
        }
        let mut pairs =
            words.windows(2).filter(|pair| pair[1].0 > target.location && same_ignoring_case(pair[1].1, &name));
        let after_as = pairs.clone().find(|pair| pair[0].1.eq_ignore_ascii_case("as"));
        if let Some(pair) = after_as.or_else(|| pairs.next()) {
            column.name = pair[1].1.to_owned();
        }
    }
    let mut taken = HashSet::new();
    for column in columns {
        let mut candidates = std::iter::once(column.name.clone()).chain((0..).map(|n| format!("{}{n}", column.name)));
        column.name = candidates.find(|name| taken.insert(name.to_lowercase())).unwrap_or_default();
    }
}
