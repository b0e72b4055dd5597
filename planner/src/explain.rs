//! `EXPLAIN`: the statements sent to sources, and the operators that the gateway runs on their rows.
//!
//! For anyone but an admin, a card whose insides are secret is shown as one step, by its own name.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Instant;

use futures::TryStreamExt;
use scrim_functions::Kind;
use scrim_sources::{Printer, SourceTable};
use scrim_sql::ast::Node;
use scrim_sql::plan::{AggregateCall, ApplyKind, ColumnId, Expr, Op, Rel, SortKey, Test};
use scrim_sql::{NodeEnum, OutputColumn, quote_name};
use scrim_types::{Batch, Context, Error, Result, Type, Value, bail};
use serde_json::json;

use crate::exec::{Execution, KeyedTable};
use crate::place::{Fragment, Placed};
use crate::temporary::Layout;

#[derive(Clone, Copy, Default)]
pub struct Options {
    analyze: bool,
    json: bool,
}

impl Options {
    pub fn read(nodes: &[Node]) -> Result<Self> {
        let mut options = Self::default();
        for node in nodes {
            let Some(NodeEnum::DefElem(option)) = &node.node else { continue };
            let value = match option.arg.as_ref().and_then(|arg| arg.node.as_ref()) {
                Some(NodeEnum::String(word)) => word.sval.to_lowercase(),
                Some(NodeEnum::Integer(number)) => number.ival.to_string(),
                _ => "on".into(),
            };
            match (option.defname.as_str(), value.as_str()) {
                ("analyze", value) => options.analyze = !matches!(value, "off" | "false" | "0"),
                ("format", "text" | "json") => options.json = value == "json",
                ("format", _) => return Err(Error::unsupported(format!("EXPLAIN in format {value}"))),
                ("verbose" | "costs" | "settings" | "buffers" | "wal" | "timing" | "summary", _) => {}
                (name, _) => bail!(SYNTAX_ERROR, "unrecognized EXPLAIN option \"{name}\""),
            }
        }
        Ok(options)
    }
}

#[derive(Clone)]
pub struct Explanation {
    options: Options,
    root: Step,
}

#[derive(Clone)]
struct Step {
    kind: String,
    detail: String,
    inputs: Vec<Step>,
}

impl Explanation {
    pub fn new(
        options: Options,
        placed: &Placed,
        names: Names,
        parameters: usize,
        context: &Context,
        admin: bool,
    ) -> Self {
        let mut describer = Describer { names, unnamed: 0, context, admin };
        let mut root = describer.step(&placed.root);
        for (subquery, number) in
            placed.subqueries.iter().zip(parameters + 1..).filter(|(subquery, _)| admin || !subquery.secret)
        {
            root.inputs.push(Step {
                kind: "Subquery".into(),
                detail: format!("gives ${number}"),
                inputs: vec![describer.step(&subquery.plan)],
            });
        }
        Self { options, root }
    }

    pub fn column(&self) -> OutputColumn {
        OutputColumn::new("QUERY PLAN", if self.options.json { Type::Json } else { Type::Text })
    }

    /// Only the rows of the result are counted: a count further down could be one of hidden rows.
    pub async fn run(self, execution: Execution, placed: Arc<Placed>) -> Result<Batch> {
        let mut measured = None;
        if self.options.analyze {
            let (start, counts) = (Instant::now(), execution.run(placed, |batch| Ok(batch.rows)));
            let rows = counts.try_fold(0, |total, rows| std::future::ready(Ok(total + rows))).await?;
            measured = Some((rows, start.elapsed().as_secs_f64() * 1000.0));
        }
        let mut lines = Vec::new();
        if self.options.json {
            let mut whole = json!({ "Plan": self.root.json() });
            if let Some((rows, milliseconds)) = measured {
                (whole["Actual Rows"], whole["Execution Time"]) = (rows.into(), milliseconds.into());
            }
            lines.push(format!("{:#}", json!([whole])));
        } else {
            self.root.write(0, &mut lines);
            lines.extend(measured.into_iter().flat_map(|(rows, milliseconds)| {
                [format!("Rows: {rows}"), format!("Execution Time: {milliseconds:.3} ms")]
            }));
        }
        let values: Vec<_> = lines.into_iter().map(Value::Text).collect();
        Ok(Batch::new(vec![self.column().ty.array_from(&values)?], values.len()))
    }
}

impl Step {
    fn write(&self, depth: usize, lines: &mut Vec<String>) {
        let arrow = if depth == 0 { String::new() } else { format!("{}->  ", " ".repeat(depth * 4 - 2)) };
        lines.push(format!("{arrow}{}{}{}", self.kind, if self.detail.is_empty() { "" } else { ": " }, self.detail));
        self.inputs.iter().for_each(|input| input.write(depth + 1, lines));
    }

    fn json(&self) -> serde_json::Value {
        json!({ "Node Type": self.kind, "Detail": self.detail, "Plans": self.inputs.iter().map(Self::json).collect::<Vec<_>>() })
    }
}

pub type Names = HashMap<ColumnId, String>;

/// The names of the columns of a bound plan that its reader may know.
pub fn column_names(plan: &Rel, admin: bool) -> Names {
    fn collect(plan: &Rel, admin: bool, names: &mut Names) {
        if admin || !matches!(plan, Rel::Barrier { card, .. } if card.secret) {
            plan.inputs().into_iter().for_each(|input| collect(input, admin, names));
            plan.exprs().into_iter().for_each(|expr| expr.plans(&mut |subquery| collect(subquery, admin, names)));
        }
        match plan {
            Rel::Barrier { columns, .. } => {
                names.extend(columns.iter().map(|(name, column)| (column.id, quote_name(name))))
            }
            Rel::Scan { table, columns } => {
                let Some(table) = table.downcast::<SourceTable>() else { return };
                names.extend(
                    columns.iter().map(|(position, column)| (column.id, quote_name(&table.columns[*position].name))),
                );
            }
            Rel::Project { items, .. } | Rel::Aggregate { keys: items, .. } => {
                for (id, expr) in items {
                    names.extend(expr.as_column().and_then(|source| Some((*id, names.get(&source)?.clone()))));
                }
            }
            _ => {}
        }
    }
    let mut names = Names::new();
    collect(plan, admin, &mut names);
    names
}

struct Describer<'a> {
    names: Names,
    unnamed: usize,
    context: &'a Context,
    admin: bool,
}

impl Describer<'_> {
    fn step(&mut self, plan: &Rel) -> Step {
        let (kind, detail) = match plan {
            Rel::Barrier { card, .. } if card.secret && !self.admin => {
                return Step { kind: "Card".into(), detail: card.name.clone(), inputs: Vec::new() };
            }
            Rel::Barrier { card, .. } => ("Card".into(), card.name.clone()),
            Rel::Scan { .. } if let Some(fragment) = Fragment::of(plan) => self.fragment(fragment),
            Rel::Scan { .. } if let Some(catalog) = KeyedTable::of(plan) => ("Scan".into(), catalog.name.clone()),
            Rel::Scan { table, .. } => match table.downcast::<Layout>() {
                Some(temporary) => ("Scan".into(), format!("pg_temp.{}", scrim_sql::quote_name(&temporary.name))),
                None => ("Rows From Above".into(), String::new()),
            },
            Rel::Values { rows, .. } => {
                ("Values".into(), format!("{} row{}", rows.len(), if rows.len() == 1 { "" } else { "s" }))
            }
            Rel::Filter { predicates, .. } => ("Filter".into(), self.list(predicates, " AND ")),
            Rel::Project { items, .. } => ("Project".into(), self.items(items).join(", ")),
            Rel::Join { kind, on, .. } => (format!("{kind:?} Join"), self.list(on, " AND ")),
            Rel::Aggregate { keys, calls, .. } => {
                let calls: Vec<_> = calls.iter().map(|call| self.call(call)).collect();
                let keys = (!keys.is_empty()).then(|| format!("by {}", self.items(keys).join(", ")));
                (
                    "Aggregate".into(),
                    [calls.join(", ")].into_iter().chain(keys).collect::<Vec<_>>().join(" ").trim().into(),
                )
            }
            Rel::Window { calls, .. } => {
                ("Window".into(), calls.iter().map(|call| self.call(&call.function)).collect::<Vec<_>>().join(", "))
            }
            Rel::Sort { keys, .. } => ("Sort".into(), self.order(keys)),
            Rel::Limit { count, offset, .. } => {
                let count = count.as_ref().map_or("ALL".into(), |count| self.expr(count));
                (
                    "Limit".into(),
                    count + &offset.as_ref().map(|offset| format!(" OFFSET {}", self.expr(offset))).unwrap_or_default(),
                )
            }
            Rel::Union { .. } => ("Append".into(), String::new()),
            Rel::Expand { calls, .. } => {
                let calls = calls.iter().map(|set| {
                    format!("{} = {}({})", self.name(set.id), set.call.function.name, self.list(&set.args, ", "))
                });
                ("Expand".into(), calls.collect::<Vec<_>>().join(", "))
            }
            Rel::Extend { args, extender, .. } => (extender.name().into(), self.list(args, ", ")),
            Rel::Recursive { .. } => ("Recursive Union".into(), String::new()),
            Rel::Shared { .. } => ("Materialize".into(), String::new()),
            Rel::Apply(apply) => {
                let kind = if let ApplyKind::Value(kind) = apply.kind {
                    format!("{kind:?} Subquery")
                } else {
                    "Lateral Join".into()
                };
                (kind, format!("for each {}", self.list(&apply.outer, ", ")))
            }
        };
        Step { kind, detail, inputs: plan.inputs().into_iter().map(|input| self.step(input)).collect() }
    }

    fn fragment(&self, fragment: &Fragment) -> (String, String) {
        match Some(&fragment.original).filter(|_| !self.admin && !fragment.secrets.is_empty()) {
            None => (format!("Source {}", quote_name(fragment.statement.connection())), fragment.statement.sql()),
            Some(original) => {
                let printed =
                    Printer::for_plan(original, self.context).and_then(|printer| printer.redacted().print(original));
                ("Source".into(), printed.map_or_else(|| "(withheld)".into(), |printed| printed.statement.sql()))
            }
        }
    }

    fn name(&mut self, id: ColumnId) -> String {
        let unnamed = &mut self.unnamed;
        let fresh = || {
            *unnamed += 1;
            format!("#{unnamed}")
        };
        self.names.entry(id).or_insert_with(fresh).clone()
    }

    fn items(&mut self, items: &[(ColumnId, Expr)]) -> Vec<String> {
        let item = |(id, expr): &(ColumnId, Expr)| {
            let text = self.expr(expr);
            if expr.as_column().is_some() {
                self.names.entry(*id).or_insert(text).clone()
            } else {
                format!("{} = {text}", self.name(*id))
            }
        };
        items.iter().map(item).collect()
    }

    fn call(&mut self, call: &AggregateCall) -> String {
        format!(
            "{} = {}({}{})",
            self.name(call.id),
            call.call.function.name,
            if call.distinct { "DISTINCT " } else { "" },
            self.list(&call.args, ", ")
        )
    }

    fn order(&mut self, keys: &[SortKey]) -> String {
        keys.iter()
            .map(|key| self.expr(&key.expr) + if key.descending { " DESC" } else { "" })
            .collect::<Vec<_>>()
            .join(", ")
    }

    fn list(&mut self, exprs: &[Expr], separator: &str) -> String {
        exprs.iter().map(|expr| self.expr(expr)).collect::<Vec<_>>().join(separator)
    }

    fn expr(&mut self, expr: &Expr) -> String {
        let mut infix = |operator: &str| format!("({})", self.list(&expr.args, &format!(" {operator} ")));
        let name = match &expr.op {
            Op::Compare(comparison) => return infix(comparison.symbol()),
            Op::Call(call) if call.function.kind == Kind::Operator && expr.args.len() == 2 => {
                return infix(call.function.name);
            }
            Op::Quantified { test, all } => {
                let operator = match test {
                    Test::Compare(comparison) => comparison.symbol(),
                    Test::Call(call) => call.function.name,
                };
                return infix(&format!("{operator} {}", if *all { "ALL" } else { "ANY" }));
            }
            Op::And => return infix("AND"),
            Op::Or => return infix("OR"),
            Op::NotDistinct => return infix("IS NOT DISTINCT FROM"),
            Op::Column(id) => return self.name(*id),
            Op::Parameter(index) => return format!("${}", index + 1),
            Op::Literal(Value::Null) => return "NULL".into(),
            Op::Literal(Value::Int(number)) => return number.to_string(),
            Op::Literal(value) => {
                return format!("'{}'", expr.ty.to_text(value, self.context).unwrap_or_default().replace('\'', "''"));
            }
            Op::Cast(cast) => return format!("{}::{}", self.expr(&expr.args[0]), cast.to.display(cast.typmod)),
            Op::IsNull => return format!("({} IS NULL)", self.expr(&expr.args[0])),
            Op::IsTrue => return format!("({} IS TRUE)", self.expr(&expr.args[0])),
            Op::Field(index) => return format!("{}.f{}", self.expr(&expr.args[0]), index + 1),
            Op::Call(call) => call.function.name,
            Op::Kernel(kernel) => kernel.name(),
            Op::Not => "NOT ",
            Op::Case => "CASE",
            Op::Coalesce => "COALESCE",
            Op::Greatest => "GREATEST",
            Op::Least => "LEAST",
            Op::Row => "ROW",
            Op::Let(_) => "LET",
            Op::Subquery(..) => "SUBQUERY",
        };
        format!("{name}({})", self.list(&expr.args, ", "))
    }
}
