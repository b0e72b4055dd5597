//! Ordered-set aggregates, whose rows arrive sorted.

use scrim_types::{Result, Value};

use super::Aggregate;
use crate::kernel::{Args, wrong_type};
use crate::table::Table;

pub(super) fn declare(t: &mut Table) {
    let mut ordered_set = |declaration, finish: fn(&Sorted, Args) -> Result<Value>| {
        t.add(declaration, Aggregate::collecting(Sorted::add, finish).body())
            .takes_nulls()
            .order_sensitive()
            .each(|entry| entry.direct_args = Some(entry.args.len() - 1));
    };
    ordered_set("percentile_cont(float8, T) T; percentile_cont(_float8, T) _T for float8 interval", |it, _| {
        it.percentiles(&it.fraction, continuous)
    });
    ordered_set(
        "percentile_disc(float8, anyelement) anyelement; percentile_disc(_float8, anyelement) anyarray",
        |it, _| it.percentiles(&it.fraction, discrete),
    );
    ordered_set("mode(anyelement) anyelement", |it, row| {
        let runs = it.values.chunk_by(|a, b| row.call.returns.compare(a, b).is_eq());
        Ok(runs.rev().max_by_key(|run| run.len()).map(|run| run[0].clone()).into())
    });
}

#[derive(Default)]
struct Sorted {
    /// The direct argument, which is the same in every row.
    fraction: Value,
    values: Vec<Value>,
}

impl Sorted {
    fn add(&mut self, row: Args) -> Result<()> {
        if let ([fraction, _], true) = (row.values, self.fraction.is_null()) {
            self.fraction = fraction.clone();
        }
        self.values.extend(row.values.last().filter(|value| !value.is_null()).cloned());
        Ok(())
    }

    fn percentiles(&self, fraction: &Value, pick: fn(&[Value], f64) -> Result<Value>) -> Result<Value> {
        match fraction {
            Value::Float(fraction) if !(0.0..=1.0).contains(fraction) => {
                bail!(NUMERIC_VALUE_OUT_OF_RANGE, "percentile value {fraction} is not between 0 and 1")
            }
            _ if self.values.is_empty() => Ok(Value::Null),
            Value::Float(fraction) => pick(&self.values, *fraction),
            Value::Array(fractions) => Ok(fractions.clone().try_map(|it| self.percentiles(&it, pick))?.into()),
            _ => Ok(Value::Null),
        }
    }
}

fn discrete(values: &[Value], fraction: f64) -> Result<Value> {
    Ok(values[((fraction * values.len() as f64).ceil() as usize).saturating_sub(1)].clone())
}

fn continuous(values: &[Value], fraction: f64) -> Result<Value> {
    let position = fraction * (values.len() - 1) as f64;
    Ok(match (&values[position as usize], &values[position.ceil() as usize], position.fract()) {
        (exact, _, 0.0) => exact.clone(),
        (Value::Float(low), Value::Float(high), share) => (low + share * (high - low)).into(),
        (Value::Interval(low), Value::Interval(high), share) => high.minus(*low)?.times(share)?.plus(*low)?.into(),
        _ => return Err(wrong_type()),
    })
}
