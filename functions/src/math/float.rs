//! Floating point, where a result that overflows or underflows is an error.

use scrim_types::{Error, Result};

use crate::table::Table;

pub(super) fn declare(t: &mut Table) {
    t.kernel("+(T, float4) T; +(T, float8) float8 for float4 float8", add);
    t.kernel("-(T, float4) T; -(T, float8) float8 for float4 float8", |a: f64, b: f64| add(a, -b));
    t.kernel("*(T, float4) T; *(T, float8) float8 for float4 float8", multiply);
    t.kernel("/(T, float4) T; /(T, float8) float8 for float4 float8", divide);
    t.kernel("-(T) T for float4 float8", |a: f64| -a).leakproof();
    t.scalar("+(T) T for float4 float8", |a: f64| a).leakproof();
    t.kernel("@(T) T; abs(T) T for float4 float8", f64::abs).leakproof();
    t.kernel("round(float8) float8", f64::round_ties_even).leakproof();
    t.kernel("trunc(float8) float8", f64::trunc).leakproof();
    t.kernel("ceil/ceiling(float8) float8", f64::ceil).leakproof();
    t.kernel("floor(float8) float8", f64::floor).leakproof();
    t.scalar("sign(float8) float8", |a: f64| f64::from(i8::from(a > 0.0) - i8::from(a < 0.0))).leakproof();
    t.kernel("^(float8, float8) float8; pow/power(float8, float8) float8", power);
    t.kernel("|/(float8) float8; sqrt(float8) float8", sqrt);
    t.scalar("||/(float8) float8; cbrt(float8) float8", f64::cbrt);
    t.scalar("exp(float8) float8", |a: f64| checked(a.exp(), a.is_infinite(), a.is_infinite()));
    t.scalar("ln(float8) float8", |a: f64| positive(a).map(f64::ln));
    t.scalar("log/log10(float8) float8", |a: f64| positive(a).map(f64::log10));
    t.scalar("pi() float8", || std::f64::consts::PI).leakproof();
    t.scalar("width_bucket(float8, float8, float8, int4) int4", width_bucket);
    t.scalar("random() float8", rand::random::<f64>).volatile();
}

#[cold]
pub(crate) fn overflow() -> Error {
    error!(NUMERIC_VALUE_OUT_OF_RANGE, "value out of range: overflow")
}

/// Refuses an infinite or zero result that the operands do not account for.
#[inline(always)]
pub(super) fn checked(result: f64, may_be_infinite: bool, may_be_zero: bool) -> Result<f64> {
    if result.is_infinite() && !may_be_infinite {
        return Err(overflow());
    }
    if result == 0.0 && !may_be_zero {
        bail!(NUMERIC_VALUE_OUT_OF_RANGE, "value out of range: underflow");
    }
    Ok(result)
}

#[inline]
pub(crate) fn narrow_float(value: f64) -> Result<f32> {
    checked((value as f32).into(), value.is_infinite(), value == 0.0).map(|_| value as f32)
}

#[inline(always)]
pub(crate) fn add(a: f64, b: f64) -> Result<f64> {
    checked(a + b, a.is_infinite() || b.is_infinite(), true)
}

#[inline(always)]
pub(super) fn multiply(a: f64, b: f64) -> Result<f64> {
    checked(a * b, a.is_infinite() || b.is_infinite(), a == 0.0 || b == 0.0)
}

#[inline(always)]
pub(super) fn divide(a: f64, b: f64) -> Result<f64> {
    if b == 0.0 && !a.is_nan() {
        return Err(Error::division_by_zero());
    }
    checked(a / b, a.is_infinite(), a == 0.0 || b.is_infinite())
}

fn sqrt(value: f64) -> Result<f64> {
    if value < 0.0 {
        bail!(INVALID_ARGUMENT_FOR_POWER_FUNCTION, "cannot take square root of a negative number");
    }
    Ok(value.sqrt())
}

fn power(base: f64, exponent: f64) -> Result<f64> {
    if base == 0.0 && exponent < 0.0 {
        bail!(INVALID_ARGUMENT_FOR_POWER_FUNCTION, "zero raised to a negative power is undefined");
    }
    if base < 0.0 && exponent.fract().abs() > 0.0 {
        bail!(
            INVALID_ARGUMENT_FOR_POWER_FUNCTION,
            "a negative number raised to a non-integer power yields a complex result"
        );
    }
    let infinite = base.is_infinite() || exponent.is_infinite();
    checked(base.powf(exponent), infinite, infinite || base == 0.0)
}

fn positive(value: f64) -> Result<f64> {
    if value <= 0.0 {
        let what = if value == 0.0 { "zero" } else { "a negative number" };
        bail!(INVALID_ARGUMENT_FOR_LOGARITHM, "cannot take logarithm of {what}");
    }
    Ok(value)
}

fn width_bucket(value: f64, from: f64, to: f64, count: i64) -> Result<i64> {
    let has_nan = value.is_nan() || from.is_nan() || to.is_nan();
    super::check_buckets(count, has_nan, from.is_finite() && to.is_finite(), from == to)?;
    let (value, from, to) = if from < to { (value, from, to) } else { (-value, -from, -to) };
    Ok(match value {
        _ if value < from => 0,
        _ if value >= to => count + 1,
        _ => (count as f64 * (value - from) / (to - from) + 1.0) as i64,
    })
}
