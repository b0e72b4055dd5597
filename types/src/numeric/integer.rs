//! Mantissas: integers that use the heap only beyond 128 bits.

use std::borrow::Cow;
use std::cmp::Ordering;

use num_bigint::{BigInt, Sign};
use num_integer::Integer as _;
use num_traits::ToPrimitive;

use super::Rounding;

/// Packed, because a 16-byte alignment would grow every `Value`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[repr(C, packed(8))]
pub(super) struct Wide(i128);

/// `Big` never holds what `Small` could.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) enum Integer {
    Small(Wide),
    Big(Box<BigInt>),
}

const POWERS_OF_TEN: [i128; 39] = {
    let mut powers = [1; 39];
    let mut exponent = 1;
    while exponent < powers.len() {
        powers[exponent] = powers[exponent - 1] * 10;
        exponent += 1;
    }
    powers
};

/// A power of ten that fits 64 bits.
#[inline(always)]
pub(super) fn narrow_power_of_ten(exponent: i32) -> Option<i64> {
    POWERS_OF_TEN[..19].get(exponent as usize).map(|&power| power as i64)
}

impl From<BigInt> for Integer {
    fn from(value: BigInt) -> Integer {
        value.to_i128().map_or_else(|| Integer::Big(Box::new(value)), Integer::small)
    }
}

impl Integer {
    #[inline]
    pub const fn small(value: i128) -> Integer {
        Integer::Small(Wide(value))
    }

    #[inline]
    pub fn power_of_ten(exponent: i32) -> Integer {
        match POWERS_OF_TEN.get(exponent as usize) {
            Some(&power) => Integer::small(power),
            None => BigInt::from(10).pow(exponent.unsigned_abs()).into(),
        }
    }

    /// Reads digit values, most significant first.
    pub fn from_digits(digits: impl Iterator<Item = u8> + Clone, negative: bool) -> Integer {
        let small = digits
            .clone()
            .try_fold(0i128, |sum, digit| (sum < POWERS_OF_TEN[37]).then(|| sum * 10 + i128::from(digit)));
        match small {
            Some(value) => Integer::small(if negative { -value } else { value }),
            None => {
                let sign = if negative { Sign::Minus } else { Sign::Plus };
                BigInt::from_radix_be(sign, &digits.collect::<Vec<_>>(), 10).unwrap_or_default().into()
            }
        }
    }

    #[inline]
    pub fn as_small(&self) -> Option<i128> {
        if let Integer::Small(wide) = self { Some(wide.0) } else { None }
    }

    pub fn big(&self) -> Cow<'_, BigInt> {
        match self {
            Integer::Small(wide) => Cow::Owned(BigInt::from(wide.0)),
            Integer::Big(big) => Cow::Borrowed(big),
        }
    }

    /// Lends the decimal digits of the magnitude.
    #[inline]
    pub fn with_digits<T>(&self, read: impl FnOnce(&str) -> T) -> T {
        match self.as_small().map(i128::unsigned_abs) {
            Some(magnitude) => match u64::try_from(magnitude) {
                Ok(narrow) => read(itoa::Buffer::new().format(narrow)),
                Err(_) => read(itoa::Buffer::new().format(magnitude)),
            },
            None => read(&self.big().magnitude().to_string()),
        }
    }

    #[inline]
    pub fn signum(&self) -> i32 {
        match self {
            Integer::Small(wide) => { wide.0 }.signum() as i32,
            Integer::Big(big) if big.sign() == Sign::Minus => -1,
            Integer::Big(_) => 1,
        }
    }

    pub fn digits(&self) -> i32 {
        match self.as_small() {
            Some(value) => value.unsigned_abs().checked_ilog10().map_or(0, |log| log as i32 + 1),
            None => {
                let mut digits = self.most_digits();
                while self.big().magnitude() < Integer::power_of_ten(digits - 1).big().magnitude() {
                    digits -= 1;
                }
                digits
            }
        }
    }

    /// A cheap upper bound on [`Integer::digits`].
    #[inline]
    pub fn most_digits(&self) -> i32 {
        match self {
            Integer::Small(_) => 39,
            Integer::Big(big) => (big.bits() as f64 * std::f64::consts::LOG10_2) as i32 + 1,
        }
    }

    /// Zero has any number of them.
    pub fn trailing_zeros(&self) -> i32 {
        match self.signum() {
            0 => i32::MAX,
            _ => self.with_digits(|digits| (digits.len() - digits.trim_end_matches('0').len()) as i32),
        }
    }

    #[inline]
    fn combine(
        &self,
        other: &Integer,
        small: impl FnOnce(i128, i128) -> Option<i128>,
        big: fn(&BigInt, &BigInt) -> BigInt,
    ) -> Integer {
        match self.as_small().zip(other.as_small()).and_then(|(left, right)| small(left, right)) {
            Some(result) => Integer::small(result),
            None => self.combine_big(other, big),
        }
    }

    #[cold]
    fn combine_big(&self, other: &Integer, big: fn(&BigInt, &BigInt) -> BigInt) -> Integer {
        big(&self.big(), &other.big()).into()
    }

    #[inline]
    pub fn add(&self, other: &Integer) -> Integer {
        self.combine(other, i128::checked_add, |left, right| left + right)
    }

    #[inline]
    pub fn sub(&self, other: &Integer) -> Integer {
        self.combine(other, i128::checked_sub, |left, right| left - right)
    }

    #[inline]
    pub fn mul(&self, other: &Integer) -> Integer {
        self.combine(other, i128::checked_mul, |left, right| left * right)
    }

    /// The divisor must not be zero.
    pub fn rem(&self, divisor: &Integer) -> Integer {
        self.combine(divisor, i128::checked_rem, |left, right| left % right)
    }

    pub fn gcd(&self, other: &Integer) -> Integer {
        self.big().gcd(&other.big()).into()
    }

    pub fn negated(&self) -> Integer {
        Integer::small(0).sub(self)
    }

    pub fn abs(&self) -> Integer {
        if self.signum() < 0 { self.negated() } else { self.clone() }
    }

    /// The divisor must not be zero.
    pub fn div(&self, divisor: &Integer, rounding: Rounding) -> Integer {
        let quotient = self.combine(divisor, i128::checked_div, |left, right| left / right);
        if rounding == Rounding::TowardZero {
            return quotient;
        }
        let remainder = self.sub(&quotient.mul(divisor));
        let direction = remainder.signum() * divisor.signum();
        let step = rounding.steps_away(direction, || remainder.add(&remainder).abs().compare(&divisor.abs()).is_ge());
        if step { quotient.add(&Integer::small(direction.into())) } else { quotient }
    }

    /// Appends zeros.
    #[inline]
    pub fn shifted(&self, zeros: i32) -> Integer {
        if zeros == 0 || self.signum() == 0 { self.clone() } else { self.mul(&Integer::power_of_ten(zeros)) }
    }

    /// Turns a mantissa at scale `from` into one at scale `to`.
    #[inline]
    pub fn rescaled(&self, from: i32, to: i32, rounding: Rounding) -> Integer {
        let narrow = self.as_small().and_then(|value| i64::try_from(value).ok());
        match narrow.zip(narrow_power_of_ten((to - from).abs())) {
            Some((value, power)) if to >= from => Integer::small(i128::from(value) * i128::from(power)),
            Some((value, power)) => {
                let remainder = value % power;
                let step = rounding.steps_away(remainder.signum() as i32, || 2 * remainder.abs() >= power);
                Integer::small((value / power + if step { remainder.signum() } else { 0 }).into())
            }
            None => self.rescaled_wide(from, to, rounding),
        }
    }

    fn rescaled_wide(&self, from: i32, to: i32, rounding: Rounding) -> Integer {
        if to >= from {
            return self.shifted(to - from);
        }
        // Dropping more digits than there are gives the same result, however many more.
        self.div(&Integer::power_of_ten((from - to).min(self.most_digits() + 1)), rounding)
    }

    #[inline]
    pub fn compare(&self, other: &Integer) -> Ordering {
        match (self.as_small(), other.as_small()) {
            (Some(left), Some(right)) => left.cmp(&right),
            _ => self.big().cmp(&other.big()),
        }
    }
}
