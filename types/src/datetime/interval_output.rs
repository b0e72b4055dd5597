//! Intervals as text, in each `IntervalStyle`.

use super::{Clock, Interval};
use crate::IntervalStyle;

impl Interval {
    pub fn to_text(self, style: IntervalStyle) -> String {
        let calendar = [self.months / 12, self.months % 12, self.days].map(i64::from);
        let clock = Clock::from_micros(self.micros);
        match style {
            IntervalStyle::Postgres => postgres(calendar, self.micros),
            IntervalStyle::PostgresVerbose => verbose(calendar, clock, self.micros),
            IntervalStyle::SqlStandard => sql_standard(self),
            IntervalStyle::Iso8601 => iso_8601(calendar, clock),
        }
    }
}

/// The magnitude of the seconds, with no trailing zeros.
fn seconds(clock: Clock, width: usize) -> String {
    let text = format!("{:0width$}.{:06}", clock.second.abs(), clock.micros.abs());
    text.trim_end_matches('0').trim_end_matches('.').to_owned()
}

fn time(micros: i64, hour_width: usize) -> String {
    let clock = Clock::from_micros(micros);
    format!("{:0hour_width$}:{:02}:{}", clock.hour.abs(), clock.minute.abs(), seconds(clock, 2))
}

fn quantity(count: i64, unit: &str) -> String {
    format!("{count} {unit}{}", if count == 1 { "" } else { "s" })
}

/// A positive field shows its sign only after a negative one.
fn postgres(calendar: [i64; 3], micros: i64) -> String {
    let (mut parts, mut plus) = (Vec::new(), "");
    for (count, unit) in calendar.into_iter().zip(["year", "mon", "day"]).filter(|(count, _)| *count != 0) {
        parts.push(format!("{}{}", if count > 0 { plus } else { "" }, quantity(count, unit)));
        plus = if count < 0 { "+" } else { "" };
    }
    if micros != 0 || parts.is_empty() {
        parts.push(format!("{}{}", if micros < 0 { "-" } else { plus }, time(micros, 2)));
    }
    parts.join(" ")
}

/// The first field is shown as positive, and `ago` turns the whole around.
fn verbose([years, months, days]: [i64; 3], clock: Clock, micros: i64) -> String {
    let Some(sign) = [years, months, days, micros].into_iter().map(i64::signum).find(|&sign| sign != 0) else {
        return "@ 0".into();
    };
    let fields = [(years, "year"), (months, "mon"), (days, "day"), (clock.hour, "hour"), (clock.minute, "min")];
    let mut parts = vec!["@".to_owned()];
    parts.extend(fields.into_iter().filter(|(count, _)| *count != 0).map(|(count, unit)| quantity(count * sign, unit)));
    if clock.second != 0 || clock.micros != 0 {
        let (minus, seconds) = (if micros.signum() == sign { "" } else { "-" }, seconds(clock, 1));
        parts.push(format!("{minus}{seconds} sec{}", if seconds == "1" { "" } else { "s" }));
    }
    parts.extend((sign < 0).then(|| "ago".to_owned()));
    parts.join(" ")
}

/// The standard has year-month and day-time intervals with one sign. Anything else signs each group.
fn sql_standard(Interval { months, days, micros }: Interval) -> String {
    let year_month = format!("{}-{}", (months / 12).abs(), (months % 12).abs());
    let (day_count, time) = (days.unsigned_abs(), time(micros, 1));
    let mixed = (months != 0 && (days != 0 || micros != 0)) || i64::from(days.signum()) * micros.signum() < 0;
    if mixed {
        let sign = |negative| if negative { '-' } else { '+' };
        return format!("{}{year_month} {}{day_count} {}{time}", sign(months < 0), sign(days < 0), sign(micros < 0));
    }
    let minus = if months < 0 || days < 0 || micros < 0 { "-" } else { "" };
    match (months, days, micros) {
        (0, 0, 0) => "0".into(),
        (0, 0, _) => format!("{minus}{time}"),
        (0, _, _) => format!("{minus}{day_count} {time}"),
        _ => format!("{minus}{year_month}"),
    }
}

fn iso_8601([years, months, days]: [i64; 3], clock: Clock) -> String {
    let fields = |fields: &[(i64, char)]| -> String {
        fields.iter().filter(|(count, _)| *count != 0).map(|(count, letter)| format!("{count}{letter}")).collect()
    };
    let date = fields(&[(years, 'Y'), (months, 'M'), (days, 'D')]);
    let mut time = fields(&[(clock.hour, 'H'), (clock.minute, 'M')]);
    if clock.second != 0 || clock.micros != 0 || (date.is_empty() && time.is_empty()) {
        time += &format!("{}{}S", if clock.second < 0 || clock.micros < 0 { "-" } else { "" }, seconds(clock, 1));
    }
    format!("P{date}{}{time}", if time.is_empty() { "" } else { "T" })
}
