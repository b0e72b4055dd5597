//! The expected values are those of Java's own classes.

use scrim_catalog::HopType::{self, BigNumber, Boolean, Date, Integer, Number, String as Text, Timestamp};
use scrim_types::Context;

use super::{Converter, Format, sql_type};

/// `settings` is the mask, and after each `|` a locale, a zone, `lenient`, `comma` or a rounding type.
fn convert(from: HopType, to: HopType, settings: &str, input: &str) -> String {
    let (mut format, context, mut words) = (Format::default(), Context::default(), settings.split('|'));
    format.conversion.mask = words.next().filter(|mask| !mask.is_empty()).map(str::to_owned);
    for word in words {
        let conversion = &mut format.conversion;
        match word {
            "lenient" => (conversion.lenient_dates, conversion.lenient_numbers) = (true, true),
            "comma" => conversion.decimal_symbol = Some(','),
            _ if word.contains('/') => conversion.time_zone = Some(word.into()),
            _ if word.contains(char::is_uppercase) => conversion.locale = Some(word.into()),
            _ => conversion.rounding = Some(word.into()),
        }
    }
    let converted =
        Converter::new(from, to, &format).unwrap().convert(sql_type(from).parse(input, -1, &context).unwrap());
    converted.map_or("error".into(), |value| {
        if value.is_null() { "NULL".into() } else { sql_type(to).to_text(&value, &context).unwrap() }
    })
}

fn check(cases: &[(HopType, HopType, &str, &str, &str)]) {
    for &(from, to, settings, input, expected) in cases {
        assert_eq!(convert(from, to, settings, input), expected, "{input:?} from {from} to {to} by {settings:?}");
    }
}

#[test]
fn dates_are_read() {
    check(&[
        (Text, Date, "dd.MM.yyyy", "7.3.2021 and more", "2021-03-07 00:00:00"),
        (Text, Date, "dd.MM.yyyy", "31.04.2021", "error"),
        (Text, Date, "dd.MM.yyyy|lenient", "31.14.2021", "2022-03-03 00:00:00"),
        (Text, Date, "yyMMddHH", "21030714", "2021-03-07 14:00:00"),
        (Text, Date, "EEE, d MMM yyyy h:mm a Z", "sun, 7 MARCH 2021 12:05 AM -0330", "2021-03-07 03:35:00"),
        (Text, Date, "EEE d/M/y", "Mon 7/3/2021", "error"),
        (Text, Date, "d. MMMM yyyy|de_DE", "7. März 2021", "2021-03-07 00:00:00"),
        (Text, Date, "YYYY-MM-dd", "2021-03-07", "2020-12-27 00:00:00"),
        (Text, Date, "yyyy-DDD ss.SSS", "2021-066 01.5", "2021-03-07 00:00:01.005"),
        (Text, Date, "yyyy-MM-dd HH:mm|America/New_York", "2021-03-14 02:30", "error"),
        (Text, Date, "yyyy-MM-dd HH:mm|America/New_York", "2021-11-07 01:30", "2021-11-07 06:30:00"),
        (Text, Date, "", "", "NULL"),
        (Text, Timestamp, "dd|Asia/Tokyo", "2021-2-29 1:2:3.25", "2021-03-01 01:02:03.25"),
        (Text, Timestamp, "yyyy-MM-dd'T'HH:mm:ss.SSSSXXX", "2021-03-07T10:00:00.05Z", "2021-03-07 10:00:00.05"),
    ]);
}

#[test]
fn dates_are_written() {
    check(&[
        (Date, Text, "", "2021-03-07 04:05:06.07", "2021/03/07 04:05:06.070"),
        (
            Date,
            Text,
            "EEEE d MMM yy, h 'o''clock' a XXX|Asia/Kolkata",
            "2021-03-07 18:30",
            "Monday 8 Mar 21, 12 o'clock AM +05:30",
        ),
        (Date, Text, "YYYY-ww W F u D", "2021-12-31", "2022-01 5 5 5 365"),
        (Timestamp, Text, "ss.SSSSS", "2021-03-07 00:00:01.012345", "01.01234"),
    ]);
}

#[test]
fn numbers_are_read() {
    check(&[
        (Text, Integer, "", "-1,200.9", "-1200"),
        (Text, Integer, "", "+1", "error"),
        (Text, Integer, "0", "1,200", "error"),
        (Text, Number, "", "1234,5", "error"),
        (Text, BigNumber, "", "12,34,567.25", "1234567.25"),
        (Text, Integer, "#,##0", "1234,5", "12345"),
        (Text, Integer, "0|lenient", "12 kg", "12"),
        (Text, Integer, "", "9223372036854775808", "error"),
        (Text, Number, "", "2.5E-1", "0.25"),
        (Text, Number, "0.0%", "7.25%", "0.0725"),
        (Text, Number, "¤0;(¤0)", "($8.5)", "-8.5"),
        (Text, Number, "", ".", "error"),
        (Text, BigNumber, "#,##0.0|comma", "9.876,50", "9876.50"),
        (Text, BigNumber, "", "+2e2", "200"),
    ]);
}

#[test]
fn numbers_are_written() {
    check(&[
        (Integer, Text, "0000", "-7", "-0007"),
        (Number, Text, "", "4", "4.0"),
        (Number, Text, "0.00", "1.005", "1.00"),
        (BigNumber, Text, "0.00", "1.015", "1.02"),
        (BigNumber, Text, "0.00", "1.025", "1.02"),
        (BigNumber, Text, "0|floor", "-1.1", "-2"),
        (BigNumber, Text, "0|unnecessary", "1.1", "error"),
        (Number, Text, "#.00", "0.25", ".25"),
        (Number, Text, "#,##0.0#|comma", "1234567.5", "1.234.567,5"),
        (Number, Text, "0.0E00", "0.000999", "1.0E-03"),
    ]);
}

#[test]
fn other_types_convert_directly() {
    check(&[
        (Text, Boolean, "", "t", "f"),
        (Text, Boolean, "", "Yes", "t"),
        (Boolean, Text, "", "true", "Y"),
        (Number, Integer, "", "-1.5", "-1"),
        (BigNumber, Integer, "", "1.9", "1"),
        (Number, Boolean, "", "0.9", "f"),
        (Integer, Date, "", "86400001", "1970-01-02 00:00:00.001"),
        (Timestamp, Integer, "", "1970-01-01 00:00:01.5", "1500"),
    ]);
}
