//! The functions of dates that MySQL computes as PostgreSQL does.
//!
//! Addition is not among them: past the year 9999, which tables use for "never", MySQL gives NULL.

use scrim_functions::Call;
use scrim_sql::plan::Expr;
use scrim_types::Type;

use super::dialect::{MySql, is_date};
use crate::dialect::{Dialect, Purpose, Term};

/// Some forms repeat their argument, which nested calls would multiply.
const MAX_ARGUMENT_BYTES: usize = 1000;

pub fn call(call: &Call, expr: &Expr, args: &[Term], is_utc: bool) -> Option<String> {
    let [first, moment] = args else { return None };
    if !is_date(&moment.ty) || moment.ty == Type::TimestampTz && !is_utc || moment.sql.len() > MAX_ARGUMENT_BYTES {
        return None;
    }
    let at = MySql.key(moment, Purpose::Order)?;
    let unit = || Some(expr.args[0].as_literal()?.as_text()?.to_ascii_lowercase());
    match call.function.name {
        "-" if expr.ty == Type::Int4 => Some(format!("DATEDIFF({}, {at})", MySql.key(first, Purpose::Order)?)),
        "date_trunc" => truncate(&unit()?, &at),
        "extract" => field(&unit()?, &at, &moment.ty),
        "date_part" => Some(format!("({} + 0e0)", field(&unit()?, &at, &moment.ty)?)),
        _ => None,
    }
}

fn truncate(unit: &str, at: &str) -> Option<String> {
    let format = match unit {
        "quarter" => return Some(format!("({} - INTERVAL MOD(MONTH({at}) - 1, 3) MONTH)", truncate("month", at)?)),
        "week" => return Some(format!("({} - INTERVAL WEEKDAY({at}) DAY)", truncate("day", at)?)),
        "year" => "%Y-01-01",
        "month" => "%Y-%m-01",
        "day" => "%Y-%m-%d",
        "hour" => "%Y-%m-%d %H:00:00",
        "minute" => "%Y-%m-%d %H:%i:00",
        "second" => "%Y-%m-%d %H:%i:%s",
        _ => return None,
    };
    Some(format!("CAST(DATE_FORMAT({at}, '{format}') AS DATETIME)"))
}

/// Each is a small whole number.
fn field(unit: &str, at: &str, ty: &Type) -> Option<String> {
    Some(match unit {
        "hour" | "minute" if *ty == Type::Date => return None,
        "year" | "quarter" | "month" | "day" | "hour" | "minute" => format!("{}({at})", unit.to_uppercase()),
        "week" => format!("WEEKOFYEAR({at})"),
        "doy" => format!("DAYOFYEAR({at})"),
        "dow" => format!("(DAYOFWEEK({at}) - 1)"),
        "isodow" => format!("(WEEKDAY({at}) + 1)"),
        _ => return None,
    })
}
