//! Operators, and the forms that are defined by them: `IN`, `BETWEEN`, `ANY`, `NULLIF` and row comparison.

use pg_query::NodeEnum;
use pg_query::protobuf::{AExpr, AExprKind};
use scrim_functions::{Body, Call, Kind, common_type, resolve};
use scrim_types::{Result, Type, Value, bail, error};

use super::Binder;
use super::syntax::{child, inner, list, optional, strings, system_name};
use crate::plan::{Expr, Op, Test};

/// An operand, which is compared field by field if it is written as a row.
#[derive(Clone)]
pub enum Operand {
    Value(Expr),
    Row(Vec<Expr>),
}

impl Binder<'_> {
    pub(super) fn operation(&mut self, expr: &AExpr) -> Result<Expr> {
        let name = operator_name(&expr.name)?;
        let right = child(&expr.rexpr)?;
        let Some(left) = optional(&expr.lexpr) else {
            let operand = self.expr_of(right)?;
            return self.apply_operator(name, vec![operand]);
        };
        match expr.kind() {
            AExprKind::AexprIn => self.in_list(name, left, list(right)),
            AExprKind::AexprBetween | AExprKind::AexprBetweenSym => self.between(expr, left, list(right)),
            AExprKind::AexprNotBetween | AExprKind::AexprNotBetweenSym => {
                Ok(self.between(expr, left, list(right))?.negated())
            }
            AExprKind::AexprDistinct => Ok(self.not_distinct(left, right)?.negated()),
            AExprKind::AexprNotDistinct => self.not_distinct(left, right),
            AExprKind::AexprOpAny | AExprKind::AexprOpAll => {
                let (value, array) = (self.expr_of(left)?, self.expr_of(right)?);
                self.quantified(name, value, array, expr.kind() == AExprKind::AexprOpAll)
            }
            AExprKind::AexprNullif => {
                let (value, other) = (self.expr_of(left)?, self.expr_of(right)?);
                self.null_if(value, other)
            }
            _ => match (left, right) {
                (NodeEnum::RowExpr(row), NodeEnum::SubLink(link)) => self.compare_with_subquery(name, &row.args, link),
                _ => self.compare_nodes(name, left, right),
            },
        }
    }

    fn apply_operator(&mut self, name: &str, operands: Vec<Expr>) -> Result<Expr> {
        let call = match operator(name, &Expr::types(&operands)) {
            Ok(call) => call,
            Err(error) => return self.source_routine(name, true, operands, error),
        };
        let args = operands.into_iter().zip(&call.args).map(|(operand, ty)| self.coerce(operand, ty));
        let mut args: Vec<_> = args.collect::<Result<_>>()?;
        if matches!(name, "~<~" | "~<=~" | "~>~" | "~>=~") {
            args = args.into_iter().map(|arg| arg.inside(Op::CollateClause("C".into()))).collect();
        }
        Ok(Expr::call(call, args))
    }

    pub(super) fn binary(&mut self, name: &str, left: Expr, right: Expr) -> Result<Expr> {
        self.apply_operator(name, vec![left, right])
    }

    fn operands(&mut self, left: &NodeEnum, right: &NodeEnum) -> Result<(Operand, Operand)> {
        Ok(match (left, right) {
            (NodeEnum::RowExpr(left), NodeEnum::RowExpr(right)) => {
                (Operand::Row(self.row_items(&left.args)?), Operand::Row(self.row_items(&right.args)?))
            }
            _ => (Operand::Value(self.expr_of(left)?), Operand::Value(self.expr_of(right)?)),
        })
    }

    fn compare_nodes(&mut self, name: &str, left: &NodeEnum, right: &NodeEnum) -> Result<Expr> {
        match self.operands(left, right)? {
            (Operand::Value(left), Operand::Value(right)) => self.binary(name, left, right),
            (left, right) => self.compare_rows(name, left.into_fields(), right.into_fields()),
        }
    }

    pub(super) fn compare_rows(&mut self, name: &str, left: Vec<Expr>, right: Vec<Expr>) -> Result<Expr> {
        let mut pairs = pair_up(left, right)?;
        if let "=" | "<>" = name {
            let tests = pairs.into_iter().map(|(a, b)| self.binary(name, a, b)).collect::<Result<_>>()?;
            return Ok(if name == "=" { Expr::and(tests) } else { Expr::or(tests) });
        }
        if pairs.len() > 1 && !matches!(name, "<" | "<=" | ">" | ">=") {
            bail!(FEATURE_NOT_SUPPORTED, "could not determine interpretation of row comparison operator {name}");
        }
        let Some((a, b)) = pairs.pop() else { bail!(FEATURE_NOT_SUPPORTED, "cannot compare rows of zero length") };
        let mut order = self.binary(name, a, b)?;
        // It follows from the rest, and gives an index the place where a page starts.
        let mut tests = Vec::new();
        if let Some((a, b)) = pairs.first().filter(|(a, b)| !a.is_volatile() && !b.is_volatile()) {
            let (a, b) = (self.repeat(a)?, self.repeat(b)?);
            tests.push(self.binary(&format!("{}=", &name[..1]), a, b)?);
        }
        for (a, b) in pairs.into_iter().rev() {
            let (same_a, same_b) = (self.repeat(&a)?, self.repeat(&b)?);
            let tied = Expr::and(vec![self.binary("=", same_a, same_b)?, order]);
            order = Expr::or(vec![self.binary(&name[..1], a, b)?, tied]);
        }
        tests.push(order);
        Ok(Expr::and(tests))
    }

    fn not_distinct(&mut self, left: &NodeEnum, right: &NodeEnum) -> Result<Expr> {
        let (left, right) = self.operands(left, right)?;
        let tests = pair_up(left.into_fields(), right.into_fields())?.into_iter().map(|(a, b)| {
            let is_null = |expr: &Expr| expr.ty == Type::Unknown && expr.as_literal() == Some(&Value::Null);
            match (is_null(&a), is_null(&b)) {
                (_, true) => Ok(self.typed(a)?.null_test()),
                (true, _) => Ok(self.typed(b)?.null_test()),
                _ => Ok(Expr { op: Op::NotDistinct, ..self.binary("=", a, b)? }),
            }
        });
        Ok(Expr::and(tests.collect::<Result<_>>()?))
    }

    fn between(&mut self, expr: &AExpr, value: &NodeEnum, bounds: &[pg_query::Node]) -> Result<Expr> {
        let [low, high] = bounds else { bail!(SYNTAX_ERROR, "BETWEEN needs two bounds") };
        let (value, low) = self.operands(value, inner(low)?)?;
        let high = match (&value, inner(high)?) {
            (Operand::Row(_), NodeEnum::RowExpr(row)) => self.row_items(&row.args)?,
            (_, node) => vec![self.expr_of(node)?],
        };
        let (value, low) = (value.into_fields(), low.into_fields());
        let mut within = |low: &[Expr], high: &[Expr]| {
            let tests = [(">=", low), ("<=", high)].into_iter().map(|(name, bound)| {
                let (value, bound) = (self.repeat_all(&value)?, self.repeat_all(bound)?);
                self.compare_rows(name, value, bound)
            });
            tests.collect::<Result<_>>().map(Expr::and)
        };
        let mut ranges = vec![within(&low, &high)?];
        if matches!(expr.kind(), AExprKind::AexprBetweenSym | AExprKind::AexprNotBetweenSym) {
            ranges.push(within(&high, &low)?);
        }
        Ok(Expr::or(ranges))
    }

    fn repeat_all(&mut self, exprs: &[Expr]) -> Result<Vec<Expr>> {
        exprs.iter().map(|expr| self.repeat(expr)).collect()
    }

    fn null_if(&mut self, value: Expr, other: Expr) -> Result<Expr> {
        let call = operator("=", &[value.ty.clone(), other.ty.clone()])?;
        let ty = match &call.function.args[0] {
            Type::Pseudo(_) | Type::Record(_) => call.args[0].clone(),
            declared => declared.clone(),
        };
        let value = self.coerce(value, &ty)?;
        self.sharing(value, |binder, value| {
            let copy = binder.repeat(value)?;
            Ok(Expr::when(binder.binary("=", copy, other)?, Expr::null(ty), value.clone()))
        })
    }

    /// Constants of one type become an array, which is searched by hash. The rest are compared one by one.
    fn in_list(&mut self, name: &str, left: &NodeEnum, items: &[pg_query::Node]) -> Result<Expr> {
        let all = name == "<>";
        let connect = if all { Expr::and } else { Expr::or };
        if let NodeEnum::RowExpr(_) = left {
            let tests =
                items.iter().map(|item| self.compare_nodes(name, left, inner(item)?)).collect::<Result<Vec<_>>>()?;
            self.count_repeated(tests.iter().map(Expr::size).sum())?;
            return Ok(connect(tests));
        }
        let value = self.expr_of(left)?;
        let (mut constants, mut others): (Vec<_>, Vec<_>) = self.exprs(items)?.into_iter().partition(Expr::is_constant);
        let types: Vec<_> = std::iter::once(&value).chain(&constants).map(|expr| expr.ty.clone()).collect();
        let common =
            common_type("IN", &types).ok().filter(|ty| ty.element().is_none() && !matches!(ty, Type::Record(_)));
        let mut tests = Vec::new();
        match common {
            Some(ty) if constants.len() > 1 => {
                let items = constants.into_iter().map(|item| self.coerce(item, &ty)).collect::<Result<_>>()?;
                let value = self.repeat(&value)?;
                tests.push(self.quantified(name, value, Expr::function("array_of", items)?, all)?);
            }
            _ => others.append(&mut constants),
        }
        for item in others {
            let value = self.repeat(&value)?;
            tests.push(self.binary(name, value, item)?);
        }
        Ok(connect(tests))
    }

    fn quantified(&mut self, name: &str, value: Expr, array: Expr, all: bool) -> Result<Expr> {
        let element = match array.ty.element() {
            Some(element) => element,
            None if array.ty == Type::Unknown => Type::Unknown,
            None => bail!(WRONG_OBJECT_TYPE, "op ANY/ALL (array) requires array on right side"),
        };
        let call = operator(name, &[value.ty.clone(), element.clone()])?;
        let array = if element == call.args[1] { array } else { self.coerce(array, &call.args[1].array_of())? };
        self.quantify(call, value, array, all)
    }

    /// The elements of `array` already have the type that `call` takes.
    pub(super) fn quantify(&mut self, call: Call, value: Expr, array: Expr, all: bool) -> Result<Expr> {
        if call.returns != Type::Bool || call.args[1].element().is_some() {
            bail!(WRONG_OBJECT_TYPE, "op ANY/ALL (array) requires an operator on elements that yields boolean");
        }
        let value = self.coerce(value, &call.args[0])?;
        let test = match call.function.body {
            Body::Compare(comparison) => Test::Compare(comparison),
            _ => Test::Call(call),
        };
        Ok(Expr::new(Op::Quantified { test, all }, vec![value, array], Type::Bool))
    }
}

impl Operand {
    fn into_fields(self) -> Vec<Expr> {
        match self {
            Self::Value(value) => vec![value],
            Self::Row(fields) => fields,
        }
    }
}

fn pair_up(left: Vec<Expr>, right: Vec<Expr>) -> Result<Vec<(Expr, Expr)>> {
    if left.len() != right.len() {
        bail!(SYNTAX_ERROR, "unequal number of entries in row expressions");
    }
    Ok(left.into_iter().zip(right).collect())
}

pub fn operator_name(path: &[pg_query::Node]) -> Result<&str> {
    system_name(path).ok_or_else(|| error!(UNDEFINED_FUNCTION, "operator does not exist: {}", strings(path).join(".")))
}

pub fn operator(name: &str, operands: &[Type]) -> Result<Call> {
    Ok(resolve(Kind::Operator, name, operands, &[], false)?.call)
}
