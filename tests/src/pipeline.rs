//! Writes Hop pipelines, and serves each as a card.

use crate::hop::{Project, columns, tag, text};
use crate::{Client, Gateway, scrim};

/// XML from a shorter notation: `name=text;` is an element with text, and `name(...)` one with children.
pub fn xml(notation: &str) -> String {
    let (mut written, mut open, mut rest) = (String::new(), Vec::new(), notation);
    while let Some(at) = rest.find(['=', '(', ')']) {
        let (name, mark) = (rest[..at].trim(), &rest[at..=at]);
        rest = &rest[at + 1..];
        written += &match mark {
            "=" => {
                let content;
                (content, rest) = rest.split_once(';').unwrap();
                text(name, content)
            }
            "(" => {
                open.push(name);
                format!("<{name}>")
            }
            _ => format!("</{}>", open.pop().unwrap()),
        };
    }
    written
}

/// Typed fields from words such as `name`, `name:Type` and `name:Type:mask`.
pub fn fields(words: &str) -> String {
    let field = |word: &str| {
        let settings =
            ["name", "type", "format"].iter().zip(word.split(':')).map(|(name, text)| format!("{name}={text};"));
        format!("field({})", settings.collect::<String>())
    };
    format!("fields({})", words.split_whitespace().map(field).collect::<String>())
}

/// Transforms and their hops. Each new transform reads the one before, and the last is the output.
#[derive(Clone, Default)]
pub struct Pipeline {
    transforms: String,
    hops: String,
    last: String,
}

impl Pipeline {
    pub fn from(kind: &str, settings: &str) -> Self {
        Self::default().add("first", kind, &[], settings)
    }

    /// A Data Grid. Rows are parted by ` / ` and values by `|`.
    pub fn grid(self, name: &str, field_words: &str, rows: &str) -> Self {
        let line =
            |row: &str| format!("line({})", row.split('|').map(|item| format!("item={item};")).collect::<String>());
        let lines: String = rows.split(" / ").map(line).collect();
        self.add(name, "DataGrid", &[], &format!("{} data({lines})", fields(field_words)))
    }

    pub fn then(self, kind: &str, settings: &str) -> Self {
        let last = self.last.clone();
        self.add(&format!("after {last}"), kind, &[&last], settings)
    }

    pub fn add(mut self, name: &str, kind: &str, inputs: &[&str], settings: &str) -> Self {
        self.transforms += &xml(&format!("transform(name={name}; type={kind}; {settings})"));
        self.hops.extend(inputs.iter().map(|from| xml(&format!("hop(from={from}; to={name}; enabled=Y;)"))));
        Self { last: name.into(), ..self }
    }

    /// Adds elements to the pipeline itself.
    pub fn with(self, notation: &str) -> Self {
        Self { transforms: self.transforms + &xml(notation), ..self }
    }

    /// Writes its file, and gives the card.
    pub fn card(&self, project: &Project, name: &str, column_words: &str) -> String {
        project.write(&format!("{name}.hpl"), tag("pipeline", &(tag("order", &self.hops) + &self.transforms)));
        let settings =
            format!("name={name}; pipelineFilename=${{PROJECT_HOME}}/{name}.hpl; outputTransformName={};", self.last);
        tag("pipeline-source", &(xml(&settings) + &columns("column", column_words)))
    }
}

/// Cards in the service `s` of a running gateway.
pub struct Served {
    pub client: Client,
    pub gateway: Gateway,
    pub project: Project,
}

impl Served {
    pub fn new(project: Project, cards: &[String]) -> Self {
        project.service("s", cards);
        Self::as_it_is(project)
    }

    pub fn as_it_is(project: Project) -> Self {
        let gateway = Gateway::start(&project);
        Self { client: gateway.connect("s"), gateway, project }
    }

    /// Rows are parted by ` / ` and values by `|`.
    #[track_caller]
    pub fn rows(&mut self, sql: &str) -> String {
        self.client.lines(sql).join(" / ")
    }

    /// What `scrim check` prints.
    pub fn findings(&self) -> String {
        let output = scrim().args(["check", "--project"]).arg(self.project.home()).output().unwrap();
        String::from_utf8([output.stdout, output.stderr].concat()).unwrap()
    }
}

/// Each case is a pipeline, the columns of its card, and its rows in order.
#[track_caller]
pub fn assert_rows(project: Project, cases: &[(Pipeline, &str, &str)]) {
    let card = |(number, (pipeline, words, _)): (usize, &(Pipeline, &str, &str))| {
        pipeline.card(&project, &format!("c{number}"), words)
    };
    let cards: Vec<_> = cases.iter().enumerate().map(card).collect();
    let served = Served::new(project, &cards);
    let (mut admin, mut wrong) = (served.gateway.connect_as_admin("s"), Vec::new());
    for (number, (.., expected)) in cases.iter().enumerate() {
        let found = admin
            .ask(&format!("TABLE c{number}"))
            .map_or_else(|failure| failure.message, |answer| answer.lines().join(" / "));
        if found != *expected {
            wrong.push(format!("case {number} gave {found}\n    and not {expected}"));
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}
