//! Rewrites the forms of a Free SQL card that Apache Calcite has and PostgreSQL lacks.
//!
//! The work is done on tokens, since some of these forms are outside PostgreSQL's grammar.

use scrim_types::{Result, bail, error};

const MAX_NESTING: usize = 200;

/// Calcite's short names for `EXTRACT`, each with its field.
const DATE_PARTS: [(&str, &str); 9] = [
    ("year", "year"),
    ("quarter", "quarter"),
    ("month", "month"),
    ("week", "week"),
    ("dayofyear", "doy"),
    ("dayofmonth", "day"),
    ("hour", "hour"),
    ("minute", "minute"),
    ("second", "second"),
];

pub fn translate(text: &str) -> Result<String> {
    let Ok(scanned) = pg_query::scan_tokens(text) else {
        // The parser will say what is wrong, and where.
        return Ok(text.to_owned());
    };
    let words = scanned.iter().filter_map(|token| text.get(token.start as usize..token.end as usize));
    let words: Vec<&str> = words.filter(|word| !word.starts_with("--") && !word.starts_with("/*")).collect();
    let mut rest = words.as_slice();
    let mut parts = arguments(&mut rest, 0)?.into_iter().map(|words| words.join(" ")).collect::<Vec<_>>().join(", ");
    rest.iter().for_each(|word| parts.push_str(word));
    Ok(parts)
}

/// Reads up to an unmatched closing bracket, and gives the translated words between the commas.
fn arguments(rest: &mut &[&str], depth: usize) -> Result<Vec<Vec<String>>> {
    if depth > MAX_NESTING {
        bail!(STATEMENT_TOO_COMPLEX, "brackets are nested more than {MAX_NESTING} deep");
    }
    let (mut finished, mut words) = (Vec::new(), Vec::<String>::new());
    while let Some((&word, tail)) = rest.split_first().filter(|(word, _)| **word != ")") {
        *rest = tail;
        let next_is = |expected: &str| tail.first().is_some_and(|next| next.eq_ignore_ascii_case(expected));
        let after_as = words.last().is_some_and(|last| last.eq_ignore_ascii_case("as"));
        match word.to_ascii_lowercase().as_str() {
            "," => finished.push(std::mem::take(&mut words)),
            "{" if next_is("fn") => *rest = &tail[1..],
            "}" => {}
            "double" if after_as && next_is(")") => words.push("double precision".into()),
            "tinyint" if after_as && next_is(")") => words.push("smallint".into()),
            "varbinary" if after_as && next_is(")") => words.push("bytea".into()),
            "(" => {
                let inner = arguments(rest, depth + 1)?;
                *rest = rest.get(1..).ok_or_else(|| error!(SYNTAX_ERROR, "a bracket is not closed"))?;
                let name = words.last().map(|name| name.to_ascii_lowercase()).unwrap_or_default();
                let args: Vec<String> = inner.iter().map(|words| words.join(" ")).collect();
                match call(&name, &inner, &args) {
                    Some(translated) => {
                        words.pop();
                        words.push(translated);
                    }
                    None => words.push(format!("({})", args.join(", "))),
                }
            }
            _ => words.push(word.to_owned()),
        }
    }
    finished.push(words);
    Ok(finished)
}

fn call(name: &str, words: &[Vec<String>], args: &[String]) -> Option<String> {
    let whole = |sql: String| format!("CAST(trunc({sql}) AS bigint)");
    Some(match (name, args) {
        ("nvl" | "ifnull", [_, _]) => format!("COALESCE({})", args.join(", ")),
        ("truncate", _) => format!("trunc({})", args.join(", ")),
        ("ucase", [text]) => format!("upper({text})"),
        ("lcase", [text]) => format!("lower({text})"),
        ("dayofweek", [date]) => whole(format!("extract(dow FROM {date}) + 1")),
        ("floor", [_]) => match words[0].as_slice() {
            [value @ .., to, unit] if to.eq_ignore_ascii_case("to") => {
                format!("date_trunc('{}', CAST({} AS timestamp))", Unit::named(unit)?.name, value.join(" "))
            }
            _ => return None,
        },
        ("timestampadd", [unit, count, time]) => {
            format!("(({time}) + ({count}) * INTERVAL '{}')", Unit::named(unit)?.interval())
        }
        ("timestampdiff", [unit, from, to]) => {
            let Unit { months, seconds, .. } = Unit::named(unit)?;
            let (from, to) = (format!("CAST({from} AS timestamp)"), format!("CAST({to} AS timestamp)"));
            whole(match months {
                0 => format!("extract(epoch FROM {to} - {from}) / {seconds}"),
                _ => format!(
                    "(SELECT extract(year FROM a) * 12 + extract(month FROM a) FROM age({to}, {from}) a) / {months}"
                ),
            })
        }
        (_, [date]) => {
            whole(format!("extract({} FROM {date})", DATE_PARTS.iter().find(|(known, _)| *known == name)?.1))
        }
        _ => return None,
    })
}

struct Unit {
    name: &'static str,
    months: u32,
    seconds: u32,
}

impl Unit {
    fn named(word: &str) -> Option<Self> {
        const UNITS: [(&str, u32, u32); 8] = [
            ("second", 0, 1),
            ("minute", 0, 60),
            ("hour", 0, 3600),
            ("day", 0, 86_400),
            ("week", 0, 604_800),
            ("month", 1, 0),
            ("quarter", 3, 0),
            ("year", 12, 0),
        ];
        let word = word.to_ascii_lowercase();
        let (name, months, seconds) =
            UNITS.into_iter().find(|(name, ..)| *name == word.trim_start_matches("sql_tsi_"))?;
        Some(Self { name, months, seconds })
    }

    fn interval(&self) -> String {
        format!("{} months {} seconds", self.months, self.seconds)
    }
}

#[cfg(test)]
mod tests {
    use super::translate;

    #[test]
    fn calcite_forms_become_postgresql() {
        for (calcite, postgres) in [
            ("SELECT NVL(a, 'nvl(') -- note", "SELECT COALESCE(a, 'nvl(')"),
            ("SELECT {fn YEAR(d)}, year", "SELECT CAST(trunc(extract(year FROM d)) AS bigint), year"),
            ("SELECT FLOOR(t TO MONTH), FLOOR(x)", "SELECT date_trunc('month', CAST(t AS timestamp)), FLOOR (x)"),
            ("SELECT TIMESTAMPADD(DAY, 2, t)", "SELECT ((t) + (2) * INTERVAL '0 months 86400 seconds')"),
            ("SELECT CAST(x AS DOUBLE)", "SELECT CAST (x AS double precision)"),
        ] {
            assert_eq!(translate(calcite).unwrap(), postgres);
        }
    }
}
