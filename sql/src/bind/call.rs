//! Function calls: choosing the overload, and sending each kind of function to its place in the plan.

use pg_query::protobuf::FuncCall;
use pg_query::{Node, NodeEnum};
use scrim_functions::{Argument, Body, Call, Kind, resolve};
use scrim_types::{Error, RegKind, Result, SqlState, Type, bail, error};

use super::Binder;
use super::syntax::{inner, strings, system_name};
use crate::plan::{ColumnId, Expr, Rel, SetCall};

const MAX_ARGUMENTS: usize = 100;

impl Binder<'_> {
    pub(super) fn call(&mut self, node: &FuncCall) -> Result<Expr> {
        let Some(name) = system_name(&node.funcname) else {
            let (path, (values, _)) = (strings(&node.funcname), self.arguments(&node.args)?);
            let missing = error!(UNDEFINED_FUNCTION, "function {} does not exist", path.join("."));
            return self.source_routine(path.last().unwrap_or(&""), false, values, missing);
        };
        if node.agg_within_group {
            return self.ordered_set(name, node);
        }
        let references: Vec<_> = self.levels.iter().map(|level| level.references.len()).collect();
        let (mut values, names) = self.arguments(&node.args)?;
        if let ("pg_typeof", [value]) = (name, &values[..]) {
            return Ok(Expr::literal(i64::from(value.ty.oid()), Type::Reg(RegKind::Type)));
        }
        let (call, args) = match self.choose(name, &mut values, &names, node.func_variadic) {
            Ok(chosen) => chosen,
            Err(error) if Type::from_name(name).is_some() || !is_plain(node) || !names.is_empty() => {
                return self.cast_by_call(name, values, error);
            }
            Err(error) => return self.source_routine(name, false, values, error),
        };
        match (&call.function.body, &node.over) {
            (Body::Aggregate(..), _) if call.function.direct_args.is_some() => {
                Err(error!(WRONG_OBJECT_TYPE, "WITHIN GROUP is required for ordered-set aggregate {name}"))
            }
            (Body::Aggregate(..) | Body::Window(_), Some(over)) => self.window_call(call, args, node, over),
            (Body::Aggregate(..), None) => {
                let aggregate = self.aggregate_call(call, args, node)?;
                for (level, count) in self.levels.iter_mut().zip(references) {
                    level.references.truncate(count);
                }
                self.register_aggregate(aggregate)
            }
            (Body::Window(_), None) => Err(error!(WRONG_OBJECT_TYPE, "window function {name} requires an OVER clause")),
            _ if !is_plain(node) => Err(error!(WRONG_OBJECT_TYPE, "{name} is not an aggregate or window function")),
            (Body::Set(..), _) => self.register_set(call, args),
            _ => Ok(Expr::call(call, args)),
        }
    }

    /// The values, and their names if any has one.
    fn arguments(&mut self, nodes: &[Node]) -> Result<(Vec<Expr>, Vec<Option<String>>)> {
        if nodes.len() > MAX_ARGUMENTS {
            bail!(TOO_MANY_ARGUMENTS, "cannot pass more than {MAX_ARGUMENTS} arguments to a function");
        }
        let bound = nodes.iter().map(|node| match inner(node)? {
            NodeEnum::NamedArgExpr(named) => Ok((self.expr(&named.arg)?, Some(named.name.clone()))),
            node => Ok((self.expr_of(node)?, None)),
        });
        let (values, mut names): (Vec<_>, Vec<_>) = bound.collect::<Result<_>>()?;
        if names.iter().all(Option::is_none) {
            names.clear();
        }
        Ok((values, names))
    }

    /// Takes the values if an overload fits.
    pub(super) fn choose(
        &mut self,
        name: &str,
        values: &mut [Expr],
        names: &[Option<String>],
        spread: bool,
    ) -> Result<(Call, Vec<Expr>)> {
        let resolution = resolve(Kind::Function, name, &Expr::types(values), names, spread)?;
        let args = resolution.arguments.into_iter().zip(&resolution.call.args).map(|(argument, ty)| match argument {
            Argument::Given(index) => self.coerce(values[index].take(), ty),
            Argument::Default(value) => Ok(Expr::literal(value, ty.clone())),
        });
        let args = args.collect::<Result<_>>()?;
        Ok((resolution.call, args))
    }

    /// `float8(x)` and `date(x)` are casts.
    fn cast_by_call(&mut self, name: &str, mut values: Vec<Expr>, error: Error) -> Result<Expr> {
        let unresolved = [SqlState::UNDEFINED_FUNCTION, SqlState::AMBIGUOUS_FUNCTION].contains(&error.state);
        match Type::from_name(name).filter(|_| unresolved && values.len() == 1) {
            Some(ty) => self.cast(values.remove(0), &ty, -1).map_err(|failure| match failure.state {
                SqlState::CANNOT_COERCE => error,
                _ => failure,
            }),
            None => Err(error),
        }
    }

    pub(super) fn register_set(&mut self, call: Call, args: Vec<Expr>) -> Result<Expr> {
        let level = self.level();
        if !level.clause.sets {
            bail!(FEATURE_NOT_SUPPORTED, "set-returning functions are not allowed in {}", level.clause.name);
        }
        let volatile = args.iter().any(Expr::is_volatile);
        if let Some(same) = level.sets.iter().find(|set| !volatile && set.call == call && set.args == args) {
            return Ok(same.column().expr());
        }
        let set = SetCall { id: ColumnId::fresh(), call, args };
        let result = set.column().expr();
        level.sets.push(set);
        Ok(result)
    }
}

/// Calls run in step, except that one waits for the calls in its arguments. `ordinality` numbers the last round.
pub fn expand(mut plan: Rel, mut waiting: Vec<SetCall>, ordinality: Option<ColumnId>) -> Rel {
    while !waiting.is_empty() {
        let pending: Vec<_> = waiting.iter().map(|set| set.id).collect();
        let is_ready = |set: &SetCall| set.args.iter().flat_map(Expr::columns).all(|id| !pending.contains(&id));
        let calls;
        (calls, waiting) = waiting.into_iter().partition(is_ready);
        plan = Rel::Expand { input: Box::new(plan), calls, ordinality: ordinality.filter(|_| waiting.is_empty()) };
    }
    plan
}

/// Whether it has none of the clauses of an aggregate or window function.
fn is_plain(call: &FuncCall) -> bool {
    call.over.is_none()
        && !call.agg_star
        && !call.agg_distinct
        && call.agg_filter.is_none()
        && call.agg_order.is_empty()
}
