//! Runs `tests/scripts/*.txt`, where each line is `expression ==> result` as PostgreSQL 15 gave it.
//!
//! `SET zone; DateStyle; IntervalStyle` changes the settings for the lines after it, and `⏎` stands for a newline.

use scrim_functions::{Body, all};
use scrim_types::{Context, TimeZone};

use crate::evaluate::evaluate;

fn scripts() -> Vec<String> {
    let files = std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/scripts")).unwrap();
    files.map(|file| std::fs::read_to_string(file.unwrap().path()).unwrap()).collect()
}

#[test]
fn results_are_those_of_postgresql() {
    let mut failures = Vec::new();
    for script in scripts() {
        let mut context = Context::default();
        for line in script.lines().filter(|line| !line.is_empty() && !line.starts_with("-- ")) {
            if let Some(settings) = line.strip_prefix("SET ") {
                let settings: Vec<_> = settings.split("; ").collect();
                context.zone = TimeZone::parse(settings[0]).unwrap();
                (context.date_style, context.interval_style) =
                    (settings[1].parse().unwrap(), settings[2].parse().unwrap());
                continue;
            }
            let (expression, expected) = line.split_once(" ==> ").expect(line);
            // A result that ends in a space is closed with a mark, so that editors leave it alone.
            let (expected, actual) = (expected.trim_end_matches('¶'), evaluate(expression, &context));
            failures.extend((actual != expected).then(|| format!("{line}\n    got {actual}")));
        }
    }
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}

#[test]
fn every_function_appears_in_a_script() {
    let text = scripts().concat();
    let scriptable =
        all().iter().filter(|it| it.portable && !matches!(it.body, Body::Window(_)) && !it.name.starts_with("enum_"));
    let appears = |name: &&str| ["(", "\"(", " "].iter().any(|next| text.contains(&format!("{name}{next}")));
    let missing: Vec<_> = scriptable.map(|function| function.name).filter(|name| !appears(name)).collect();
    assert!(missing.is_empty(), "{missing:?}");
}
