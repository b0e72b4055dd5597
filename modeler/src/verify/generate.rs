//! Random queries over a service's cards, aimed at what sources do differently: comparing, sorting and grouping
//! text, NULLs, arithmetic and dates. Each gives few rows, in an order that leaves no choice.

use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use scrim_types::Type;
use scrim_types::quoting::literal;

/// Marks where a value from the card goes, which is never shown.
const VALUE: &str = "\0";

/// `@` is a column, and `?` one of its values.
const TESTS: &[&str] =
    &["@ = ?", "@ <> ?", "@ < ?", "@ >= ?", "@ IN (?, ?)", "@ NOT IN (?, ?)", "@ IS NULL", "@ IS DISTINCT FROM ?"];
const TEXT_TESTS: &[&str] = &[
    "@ = upper(?)",
    "@ = lower(?)",
    "@ = (? || ' ')",
    "@ > upper(?)",
    "@ LIKE upper(left(?, 1)) || '%'",
    "@ LIKE '%a%'",
    "@ NOT LIKE '_E%'",
    "@ ILIKE '%e%'",
    "@ BETWEEN 'A' AND 'a'",
    "length(@) > 5",
    "@ = ''",
];
const TEXT_FORMS: &[&str] = &[
    "upper(@)",
    "lower(@)",
    "length(@)",
    "left(@, 2)",
    "substr(@, 2, 3)",
    "trim(@)",
    "@ || '!'",
    "concat(@, '!')",
    "strpos(@, 'a')",
];
const INTEGER_FORMS: &[&str] =
    &["@ / 3", "@ % 7", "@::numeric * 1.5", "abs(@::numeric)", "@::text", "coalesce(@, -1)", "nullif(@, 1)"];
const DECIMAL_FORMS: &[&str] = &["round(@)", "floor(@)", "@ * 2", "abs(@)", "sign(@)", "coalesce(@, 0)"];
const MOMENT_FORMS: &[&str] = &[
    "date_trunc('month', @)",
    "extract(year FROM @)",
    "extract(dow FROM @)",
    "@::date",
    "@ + interval '1 month'",
    "@::text",
];

pub struct Relation {
    /// As SQL names it.
    pub name: String,
    pub columns: Vec<Column>,
}

pub struct Column {
    /// Quoted.
    pub name: String,
    pub ty: Type,
    pub values: Vec<String>,
}

/// Two relations by position, and the quoted names of their paired columns.
pub struct Join {
    pub relations: [usize; 2],
    pub columns: Vec<[String; 2]>,
}

pub struct Generated {
    pub sql: String,
    /// With `$1` and so on for the values.
    pub shown: String,
}

pub struct Generator {
    random: StdRng,
    values: Vec<String>,
}

/// Other types have no order, or none that tells all their values apart.
pub fn is_usable(ty: &Type) -> bool {
    let is_plain = matches!(ty, Type::Bool | Type::Uuid | Type::Time | Type::Bytea | Type::Enum(_));
    is_plain || !forms(ty).is_empty()
}

fn forms(ty: &Type) -> &'static [&'static str] {
    match ty {
        Type::Text | Type::Varchar | Type::Bpchar => TEXT_FORMS,
        Type::Int2 | Type::Int4 | Type::Int8 => INTEGER_FORMS,
        Type::Numeric | Type::Float4 | Type::Float8 => DECIMAL_FORMS,
        Type::Date | Type::Timestamp | Type::TimestampTz => MOMENT_FORMS,
        _ => &[],
    }
}

impl Generator {
    pub fn new(seed: u64) -> Self {
        Self { random: StdRng::seed_from_u64(seed), values: Vec::new() }
    }

    /// `relation` has a column.
    pub fn over(&mut self, relation: &Relation) -> Generated {
        let (from, test) = (format!("{} a", relation.name), self.test("a", relation));
        let (first, second) = (self.value("a", relation), self.value("a", relation));
        let sql = match self.random.random_range(0..5) {
            0 => format!("SELECT count(*), {} FROM {from} WHERE {test}", self.aggregates("a", relation)),
            1 => format!(
                "SELECT {first}, count(*), {} FROM {from} GROUP BY 1 ORDER BY 1 LIMIT 100",
                self.aggregates("a", relation)
            ),
            2 => format!("SELECT DISTINCT {first} FROM {from} WHERE {test} ORDER BY 1{} LIMIT 100", self.direction()),
            3 => format!("SELECT {first}, {second} FROM {from} ORDER BY 1{}, 2 LIMIT 50 OFFSET 2", self.direction()),
            _ => {
                format!("SELECT {first}, {second} FROM {from} WHERE {test} ORDER BY 1, 2{} LIMIT 100", self.direction())
            }
        };
        self.finish(&sql)
    }

    pub fn across(&mut self, join: &Join, relations: &[Relation]) -> Generated {
        let [a, b] = join.relations.map(|position| &relations[position]);
        let on = Vec::from_iter(join.columns.iter().map(|[own, other]| format!("a.{own} = b.{other}"))).join(" AND ");
        let test = self.test("b", b);
        let from = match *self.pick(&["JOIN", "LEFT JOIN", "EXISTS", "NOT EXISTS"]) {
            kind if kind.ends_with("JOIN") => format!("{} a {kind} {} b ON {on} AND {test}", a.name, b.name),
            kind => format!("{} a WHERE {kind} (SELECT FROM {} b WHERE {on} AND {test})", a.name, b.name),
        };
        let sql = format!("SELECT {}, count(*) FROM {from} GROUP BY 1 ORDER BY 1 LIMIT 100", self.value("a", a));
        self.finish(&sql)
    }

    fn pick<'a, T>(&mut self, choices: &'a [T]) -> &'a T {
        choices.choose(&mut self.random).expect("there is a choice")
    }

    fn direction(&mut self) -> &'static str {
        self.pick::<&str>(&["", " DESC", " NULLS FIRST", " DESC NULLS LAST"])
    }

    fn value(&mut self, alias: &str, relation: &Relation) -> String {
        let column = self.pick(&relation.columns);
        let is_plain = self.random.random_ratio(1, 2);
        let form = forms(&column.ty).choose(&mut self.random).filter(|_| !is_plain).unwrap_or(&"@");
        form.replace('@', &format!("{alias}.{}", column.name))
    }

    fn aggregates(&mut self, alias: &str, relation: &Relation) -> String {
        let column = self.pick(&relation.columns);
        let form = match &column.ty {
            // A sum of floats depends on the order of its terms.
            Type::Int2 | Type::Int4 | Type::Int8 | Type::Numeric => "sum(@), avg(@), max(@)",
            ty if forms(ty).is_empty() => "count(@), count(DISTINCT @)",
            _ => "min(@), max(@), count(DISTINCT @)",
        };
        form.replace('@', &format!("{alias}.{}", column.name))
    }

    fn test(&mut self, alias: &str, relation: &Relation) -> String {
        let first = self.comparison(alias, relation);
        match *self.pick(&["", "", "NOT", "AND", "OR"]) {
            "" => first,
            "NOT" => format!("NOT ({first})"),
            word => format!("({first} {word} {})", self.comparison(alias, relation)),
        }
    }

    fn comparison(&mut self, alias: &str, relation: &Relation) -> String {
        let column = self.pick(&relation.columns);
        let is_textual = crate::columns::is_text(&column.ty) && self.random.random_ratio(2, 3);
        let form = if column.values.is_empty() {
            "@ IS NOT NULL"
        } else {
            self.pick::<&str>(if is_textual { TEXT_TESTS } else { TESTS })
        };
        for _ in form.matches('?') {
            let value = self.pick(&column.values);
            self.values.push(literal(value));
        }
        form.replace('?', VALUE).replace('@', &format!("{alias}.{}", column.name))
    }

    /// The values were drawn in the order of their marks. No name has a NUL, so none is taken for a mark.
    fn finish(&mut self, marked: &str) -> Generated {
        let values = std::mem::take(&mut self.values);
        let filled = |value: &dyn Fn(usize) -> String| {
            let mut pieces = marked.split(VALUE);
            let first = pieces.next().unwrap_or_default().to_owned();
            pieces.enumerate().fold(first, |sql, (number, piece)| sql + &value(number) + piece)
        };
        Generated { sql: filled(&|number| values[number].clone()), shown: filled(&|number| format!("${}", number + 1)) }
    }
}
