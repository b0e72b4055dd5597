//! The kinds of mask that a policy can name.

use std::fmt;
use std::num::NonZeroU16;
use std::sync::Arc;

use serde::Deserialize;

use crate::{HopType, Pattern, Replacement};

#[derive(Clone, Debug)]
pub enum MaskKind {
    Null,
    /// One of Hop's.
    Pattern(Arc<Pattern>),
    KeepLast(NonZeroU16),
    Email,
    KeepFormat,
    TruncateDate(DateUnit),
    /// Rows that agree in the column `by` move alike.
    ShiftDate {
        days: NonZeroU16,
        by: String,
    },
    /// A positive width, in decimal.
    Bucket(String),
}

#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum DateUnit {
    Year,
    Quarter,
    Month,
    Week,
    Day,
    Hour,
}

impl fmt::Display for DateUnit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&format!("{self:?}").to_lowercase())
    }
}

impl MaskKind {
    /// Why it cannot mask a value of this type, if it cannot.
    pub fn misfit(&self, hop_type: HopType) -> Option<&'static str> {
        use HopType::{BigNumber, Date, Integer, Number, String, Timestamp};
        let (fitting, reason): (&[_], _) = match self {
            Self::Null => return None,
            Self::Pattern(pattern) => return pattern.misfit(hop_type),
            Self::KeepLast(_) | Self::KeepFormat => (&[String, Integer], "it needs text or an integer"),
            Self::Email => (&[String], "it needs text"),
            Self::TruncateDate(_) | Self::ShiftDate { .. } => (&[Date, Timestamp], "it needs a date or a timestamp"),
            Self::Bucket(_) => (&[Integer, Number, BigNumber], "it needs a number"),
        };
        (!fitting.contains(&hop_type)).then_some(reason)
    }

    /// Whether nothing of the value is left.
    pub fn is_constant(&self) -> bool {
        match self {
            Self::Pattern(pattern) => !matches!(pattern.replacement, Replacement::Synthetic(_)),
            other => matches!(other, Self::Null),
        }
    }
}

/// Has every setting that decides how much the mask shows, since saved exposure reports are compared by it.
impl fmt::Display for MaskKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Null => f.write_str("null"),
            Self::Pattern(pattern) => {
                write!(f, "pattern {:?}{}", pattern.name, if pattern.keeps_identity() { " by value" } else { "" })
            }
            Self::KeepLast(characters) => write!(f, "keep_last {characters}"),
            Self::Email => f.write_str("email"),
            Self::KeepFormat => f.write_str("keep_format"),
            Self::TruncateDate(unit) => write!(f, "truncate_date {unit}"),
            Self::ShiftDate { days, by } => write!(f, "shift_date {days} by {by:?}"),
            Self::Bucket(width) => write!(f, "bucket {width}"),
        }
    }
}
