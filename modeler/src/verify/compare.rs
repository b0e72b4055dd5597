//! Whether two answers to one query are the same. No verdict quotes a value.

use scrim_sql::ast::SelectStmt;
use scrim_sql::{NodeEnum, OutputColumn, ast};
use scrim_types::Type;

/// Quotients, averages and floats are promised to twelve significant digits.
const TOLERANCE: f64 = 1e-11;

pub type Row = Vec<Option<String>>;

pub struct Answer {
    pub columns: Vec<OutputColumn>,
    pub rows: Vec<Row>,
}

#[derive(Debug, PartialEq)]
pub enum Comparison {
    Same,
    /// The query leaves open which rows it gives, and they were others.
    Undetermined,
    Different(String),
}

/// What a query fixes about its rows.
pub struct Order {
    /// The positions of its leading sort keys, as far as they are among its columns.
    keys: Vec<usize>,
    may_drop_ties: bool,
}

impl Order {
    pub fn of(select: &SelectStmt, columns: &[OutputColumn]) -> Self {
        let position = |key: &ast::Node| {
            let Some(NodeEnum::SortBy(key)) = &key.node else { return None };
            match key.node.as_ref()?.node.as_ref()? {
                NodeEnum::AConst(ast::AConst { val: Some(ast::a_const::Val::Ival(number)), .. }) => {
                    usize::try_from(number.ival).ok()?.checked_sub(1).filter(|&position| position < columns.len())
                }
                NodeEnum::ColumnRef(column) => match &column.fields[..] {
                    [ast::Node { node: Some(NodeEnum::String(name)) }] => {
                        columns.iter().position(|it| it.name == name.sval)
                    }
                    _ => None,
                },
                _ => None,
            }
        };
        let keys = select.sort_clause.iter().map_while(position).collect();
        Self { keys, may_drop_ties: select.limit_count.is_some() || select.limit_offset.is_some() }
    }

    /// For a query whose sort keys are known to decide all its columns.
    pub fn without_ties(self) -> Self {
        Self { may_drop_ties: false, ..self }
    }
}

pub fn compare(on: &Answer, off: &Answer, order: &Order) -> Comparison {
    let (columns, count) = (&on.columns, on.rows.len());
    if !columns.iter().map(|it| (&it.name, &it.ty)).eq(off.columns.iter().map(|it| (&it.name, &it.ty))) {
        return Comparison::Different("the columns have other names or types".to_owned());
    }
    if count != off.rows.len() {
        return Comparison::Different(format!("{count} rows with pushdown, and {} without", off.rows.len()));
    }
    let differing =
        |a: &Row, b: &Row, among: &[usize]| among.iter().copied().find(|&at| !is_same(&columns[at].ty, &a[at], &b[at]));
    let mut pairs = on.rows.iter().zip(&off.rows).enumerate();
    if let Some((row, at)) = pairs.find_map(|(row, (a, b))| Some((row + 1, differing(a, b, &order.keys)?))) {
        return Comparison::Different(format!("row {row} differs in the sort key {:?}", columns[at].name));
    }
    // The exact columns come first, so that a last digit cannot pair the wrong rows.
    let mut all: Vec<_> = (0..columns.len()).collect();
    all.sort_by_key(|&at| is_inexact(&columns[at].ty));
    let [on, off] = [on, off].map(|answer| {
        let mut rows: Vec<_> = answer.rows.iter().collect();
        rows.sort_by_cached_key(|row| {
            Vec::from_iter(all.iter().map(|&at| row[at].as_deref().map(|it| plain(&columns[at].ty, it))))
        });
        rows
    });
    match on.iter().zip(off).find_map(|(a, b)| differing(a, b, &all)) {
        None => Comparison::Same,
        Some(_) if order.may_drop_ties => Comparison::Undetermined,
        Some(at) => Comparison::Different(format!("the {count} rows differ in column {:?}", columns[at].name)),
    }
}

fn is_inexact(ty: &Type) -> bool {
    matches!(ty, Type::Float4 | Type::Float8 | Type::Numeric)
}

/// Without the trailing zeros and spaces that equal values may differ in.
fn plain<'a>(ty: &Type, text: &'a str) -> &'a str {
    match ty {
        Type::Numeric if text.contains('.') => text.trim_end_matches('0').trim_end_matches('.'),
        Type::Bpchar => text.trim_end_matches(' '),
        _ => text,
    }
}

fn is_same(ty: &Type, a: &Option<String>, b: &Option<String>) -> bool {
    let (Some(a), Some(b)) = (a, b) else { return a == b };
    // An exact sum of money has few decimals, where a quotient has many.
    let is_quotient = |text: &str| text.split_once('.').is_some_and(|(_, decimals)| decimals.len() > 6);
    let is_close = || match (a.parse::<f64>(), b.parse::<f64>()) {
        (Ok(a), Ok(b)) => (a - b).abs() <= a.abs().min(b.abs()) * if *ty == Type::Float4 { 1e-5 } else { TOLERANCE },
        _ => false,
    };
    plain(ty, a) == plain(ty, b)
        || is_inexact(ty) && (*ty != Type::Numeric || is_quotient(a) || is_quotient(b)) && is_close()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Rows are separated by spaces, and each has a text, a comma and a number.
    fn verdict(sql: &str, on: &str, off: &str) -> Comparison {
        let answer = |rows: &str| Answer {
            columns: vec![OutputColumn::new("s", Type::Text), OutputColumn::new("n", Type::Numeric)],
            rows: rows.split(' ').map(|row| row.split(',').map(|it| Some(it.to_owned())).collect()).collect(),
        };
        let NodeEnum::SelectStmt(select) = scrim_sql::parse(sql).unwrap().remove(0).node else { panic!() };
        compare(&answer(on), &answer(off), &Order::of(&select, &answer(on).columns))
    }

    #[test]
    fn only_what_a_query_fixes_must_agree() {
        assert_eq!(verdict("TABLE t", "a,1.50 b,2", "b,2.0 a,1.5"), Comparison::Same);
        assert_eq!(verdict("TABLE t ORDER BY s", "a,1 a,2", "a,2 a,1"), Comparison::Same);
        assert_eq!(verdict("TABLE t", "a,0.33333333333333", "a,0.3333333333333333"), Comparison::Same);
        assert_eq!(verdict("TABLE t ORDER BY 1 LIMIT 1", "a,1", "a,2"), Comparison::Undetermined);
        for (sql, on, off) in [
            ("TABLE t", "a,1", "A,1"),
            ("TABLE t", "a,1 a,1", "a,1"),
            ("TABLE t", "a,10000000000000.01", "a,10000000000000.02"),
            ("TABLE t ORDER BY s", "a,1 B,1", "B,1 a,1"),
            ("TABLE t ORDER BY 1 LIMIT 1", "a,1", "B,1"),
        ] {
            assert!(matches!(verdict(sql, on, off), Comparison::Different(_)), "{sql}: {on} and {off}");
        }
    }
}
