//! Formats, modifiers and settings. The expected values are PostgreSQL 15's.

use scrim_types::{Context, DateStyle, SqlState, TimeZone, Type};

fn reprint(ty: &Type, text: &str, typmod: i32, context: &Context) -> String {
    ty.to_text(&ty.parse(text, typmod, context).unwrap(), context).unwrap()
}

#[test]
fn binary_formats() {
    for (name, text, expected) in [
        ("int2", "-2", "fffe"),
        ("float4", "1.5", "3fc00000"),
        ("numeric", "0.00", "0000000000000002"),
        ("numeric", "-12345.678", "0003000140000003000109291a7c"),
        ("numeric", "0.00001", "0001fffe0000000503e8"),
        ("numeric", "1e8", "00010002000000000001"),
        ("numeric", "NaN", "00000000c0000000"),
        ("numeric", "-Infinity", "00000000f0000020"),
        ("date", "1999-12-31", "ffffffff"),
        ("timetz", "01:00-05:30", "00000000d693a40000004d58"),
        ("timestamptz", "2024-02-29 12:00+02", "0002b5811750c800"),
        ("interval", "1 mon -2 days 3 sec", "00000000002dc6c0fffffffe00000001"),
        ("jsonb", "{\"a\":1}", "017b2261223a20317d"),
        ("_int2", "[0:1]={1,NULL}", "0000000100000001000000150000000200000000000000020001ffffffff"),
        ("_text", "{}", "000000000000000000000019"),
        ("oidvector", "7", "00000001000000000000001a00000001000000000000000400000007"),
    ] {
        let (ty, mut wire) = (Type::from_name(name).unwrap(), Vec::new());
        let value = ty.parse(text, -1, &Context::default()).unwrap();
        ty.encode(&value, &mut wire).unwrap();
        assert_eq!((hex::encode(&wire).as_str(), ty.decode(&wire)), (expected, Ok(value)));
    }
}

#[test]
fn type_modifiers() {
    for (name, modifiers, typmod, shown) in [
        ("varchar", &[5][..], 9, "character varying(5)"),
        ("_bpchar", &[3], 7, "character(3)[]"),
        ("numeric", &[12, 2], 786438, "numeric(12,2)"),
        ("numeric", &[3, -1], 198659, "numeric(3,-1)"),
        ("timestamptz", &[3], 3, "timestamp(3) with time zone"),
        ("time", &[9], 6, "time(6) without time zone"),
        ("interval", &[6], 458751, "interval year to month"),
        ("interval", &[7176, 2], 470286338, "interval day to second(2)"),
        ("interval", &[32767, 0], 2147418112, "interval(0)"),
    ] {
        let ty = Type::from_name(name).unwrap();
        assert_eq!((ty.typmod(modifiers), ty.display(typmod).as_str()), (Ok(typmod), shown));
    }
    let too_long = Type::Varchar.parse("abc", Type::Varchar.typmod(&[2]).unwrap(), &Context::default());
    assert_eq!(too_long.unwrap_err().state, SqlState::STRING_DATA_RIGHT_TRUNCATION);
}

#[test]
fn interval_fields_guide_input() {
    for (text, mask, expected) in [
        ("3", 2, "3 mons"),
        ("1 2", 1032, "1 day 02:00:00"),
        ("1:2", 6144, "00:01:02"),
        ("1 day 2:03:04", 3072, "1 day 02:03:00"),
        ("1 year 5 mons", 4, "1 year"),
    ] {
        assert_eq!(
            reprint(&Type::Interval, text, Type::Interval.typmod(&[mask]).unwrap(), &Context::default()),
            expected
        );
    }
}

#[test]
fn time_zone_settings() {
    for (setting, name, noon) in [
        ("utc", "UTC", "2024-07-01 12:00:00+00"),
        ("europe/paris", "Europe/Paris", "2024-07-01 14:00:00+02"),
        ("-3.5", "<-03:30>+03:30", "2024-07-01 08:30:00-03:30"),
        ("INTERVAL '+02:00'", "<+02>-02", "2024-07-01 14:00:00+02"),
        ("UTC+3", "UTC+3", "2024-07-01 09:00:00-03"),
        ("est5edt", "EST5EDT", "2024-07-01 08:00:00-04"),
    ] {
        let context = Context { zone: TimeZone::parse(setting).unwrap(), ..Context::default() };
        assert_eq!(
            (context.zone.name(), reprint(&Type::TimestampTz, "2024-07-01 12:00Z", -1, &context).as_str()),
            (name, noon)
        );
    }
    assert!(TimeZone::parse("Mars/Olympus").is_err() && TimeZone::parse("PST").is_err());
}

#[test]
fn a_date_style_keeps_the_half_left_out() {
    let style = DateStyle::parse("german").unwrap();
    assert_eq!([style.to_string(), style.updated("iso").unwrap().to_string()], ["German, DMY", "ISO, DMY"]);
    assert!(DateStyle::parse("iso, sql").is_err());
}

#[test]
fn float_digits() {
    for (text, extra_float_digits, expected) in [
        ("0.30000000000000004", 0, "0.3"),
        ("1234.5678", -12, "1.23e+03"),
        ("1e23", 1, "9.999999999999999e+22"),
        ("1e15", 1, "1e+15"),
        ("0.0001", 1, "0.0001"),
    ] {
        assert_eq!(reprint(&Type::Float8, text, -1, &Context { extra_float_digits, ..Context::default() }), expected);
    }
}

#[test]
fn builtin_types_are_found_by_oid_and_by_name() {
    for ty in Type::builtins() {
        assert_eq!([Type::from_oid(ty.oid()), Type::from_name(&ty.typname())], [Some(ty.clone()), Some(ty)]);
    }
}

#[test]
fn conditions_have_words() {
    assert_eq!(SqlState::from_code("22012").unwrap().condition(), Some("division by zero"));
    assert_eq!((SqlState::from_code("P0001").unwrap().condition(), SqlState::from_code("2201")), (None, None));
}
