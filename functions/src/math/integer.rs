//! Integers. Results are computed wide, and checked against the declared type on their way out.

use scrim_types::{Error, Result};

use crate::call::{Rows, rows};
use crate::table::Table;

pub(super) fn declare(t: &mut Table) {
    /// An operator for every pair of widths, whose result has the wider.
    macro_rules! all_widths {
        ($operator:literal) => {
            concat!(
                $operator,
                "(int2, int2) int2;",
                $operator,
                "(int2, int4) int4;",
                $operator,
                "(int2, int8) int8;",
                $operator,
                "(int4, int2) int4;",
                $operator,
                "(int4, int4) int4;",
                $operator,
                "(int4, int8) int8;",
                $operator,
                "(int8, int2) int8;",
                $operator,
                "(int8, int4) int8;",
                $operator,
                "(int8, int8) int8",
            )
        };
    }
    t.kernel(all_widths!("+"), |a: i64, b: i64| wide(a) + wide(b));
    t.kernel(all_widths!("-"), |a: i64, b: i64| wide(a) - wide(b));
    t.kernel(all_widths!("*"), |a: i64, b: i64| wide(a) * wide(b));
    t.kernel(all_widths!("/"), |a: i64, b: i64| Ok(a.checked_div(divisor(b)?).map_or(-wide(a), wide)));
    t.kernel("%(T, T) T; mod(T, T) T for int2 int4 int8", |a: i64, b: i64| Ok(a.wrapping_rem(divisor(b)?)));
    t.kernel("-(T) T for int2 int4 int8", |a: i64| -wide(a));
    t.scalar("+(T) T for int2 int4 int8", |a: i64| a).leakproof();
    t.kernel("@(T) T; abs(T) T for int2 int4 int8", |a: i64| wide(a).abs());
    t.kernel("&(T, T) T for int2 int4 int8", |a: i64, b: i64| a & b).leakproof();
    t.kernel("|(T, T) T for int2 int4 int8", |a: i64, b: i64| a | b).leakproof();
    t.scalar("#(T, T) T for int2 int4 int8", |a: i64, b: i64| a ^ b).leakproof();
    t.scalar("~(T) T for int2 int4 int8", |a: i64| !a).leakproof();
    // Shift counts wrap at the width of the machine's register.
    t.scalar("<<(int2, int4) int2", |a: i64, by: i64| i64::from((a << (by & 31)) as i16)).leakproof();
    t.scalar("<<(int4, int4) int4", |a: i64, by: i64| i64::from((a << (by & 31)) as i32)).leakproof();
    t.scalar("<<(int8, int4) int8", |a: i64, by: i64| a << (by & 63)).leakproof();
    t.scalar(">>(T, int4) T for int2 int4", |a: i64, by: i64| a >> (by & 31)).leakproof();
    t.scalar(">>(int8, int4) int8", |a: i64, by: i64| a >> (by & 63)).leakproof();
    t.scalar("gcd(T, T) T for int4 int8", gcd);
    t.scalar("lcm(T, T) T for int4 int8", |a: i64, b: i64| {
        (wide(a) * wide(b)).abs().checked_div(gcd(a, b)).unwrap_or(0)
    });
    t.set("generate_series(T, T, T?) T for int4 int8", series);
}

#[inline(always)]
fn wide(value: i64) -> i128 {
    value.into()
}

#[inline(always)]
fn divisor(value: i64) -> Result<i64> {
    if value == 0 { Err(Error::division_by_zero()) } else { Ok(value) }
}

fn gcd(mut a: i64, mut b: i64) -> i128 {
    while b != 0 {
        (a, b) = (b, a.wrapping_rem(b));
    }
    wide(a).abs()
}

fn series(start: i64, stop: i64, step: Option<i64>) -> Result<Rows> {
    let step = step.unwrap_or(1);
    super::check_step(step == 0)?;
    let values = std::iter::successors(Some(start), move |value| value.checked_add(step));
    rows(values.take_while(move |&value| if step > 0 { value <= stop } else { value >= stop }))
}
