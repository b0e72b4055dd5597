//! `TABLESAMPLE`. Both methods choose each row by itself, since rows chosen by page would show how a source stores them.

use pg_query::protobuf::RangeTableSample;
use scrim_functions::{Coercion, Comparison};
use scrim_types::{Context, Error, Result, Type, Value, bail};

use super::Binder;
use super::from::Source;
use super::syntax::{child, inner, strings};
use crate::plan::Expr;

impl Binder<'_> {
    pub(super) fn sample(&mut self, sample: &RangeTableSample) -> Result<Source> {
        let Source { plan, items } = self.source(child(&sample.relation)?)?;
        let path = strings(&sample.method);
        let ([method @ ("system" | "bernoulli")] | ["pg_catalog", method @ ("system" | "bernoulli")]) = path[..] else {
            bail!(UNDEFINED_OBJECT, "tablesample method {} does not exist", path.join("."));
        };
        let [argument] = &sample.args[..] else {
            let given = sample.args.len();
            bail!(INVALID_TABLESAMPLE_ARGUMENT, "tablesample method {method} requires 1 argument, not {given}");
        };
        if sample.repeatable.is_some() {
            return Err(Error::unsupported("TABLESAMPLE with REPEATABLE"));
        }
        let written = self.expr_of(inner(argument)?)?;
        let Some(value) = written.as_literal() else {
            return Err(Error::unsupported("TABLESAMPLE with a percentage that is not a literal"));
        };
        if value.is_null() {
            bail!(INVALID_TABLESAMPLE_ARGUMENT, "TABLESAMPLE parameter cannot be null");
        }
        self.require(written.clone(), &Type::Float4, Coercion::Assignment, "TABLESAMPLE")?;
        let context = Context::default();
        let percent = Type::Float8.parse(&written.ty.to_text(value, &context)?, -1, &context)?.as_float();
        let Some(percent) = percent.filter(|percent| (0.0..=100.0).contains(percent)) else {
            bail!(INVALID_TABLESAMPLE_ARGUMENT, "sample percentage must be between 0 and 100");
        };
        let share = Expr::literal(Value::Float(percent / 100.0), Type::Float8);
        let is_chosen = Expr::function("random", Vec::new())?.compare(Comparison::Lt, share);
        Ok(Source { plan: plan.filter(vec![is_chosen]), items })
    }
}
