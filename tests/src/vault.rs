//! Writes Data Vault and Business Vault models, and runs the commands on them.

use crate::hop::{Project, tag, text};
use crate::scrim;

/// Words such as `hub=hub_client` as elements.
pub fn settings(words: &str) -> String {
    words.split_whitespace().map(|word| word.split_once('=').unwrap()).map(|(name, value)| text(name, value)).collect()
}

/// A list with an item for each of the `rows` of settings. `path` is the list's name, a slash and the item's.
pub fn list(path: &str, rows: &[&str]) -> String {
    let (list, item) = path.split_once('/').unwrap();
    tag(list, &rows.iter().map(|row| tag(item, &settings(row))).collect::<String>())
}

pub fn table(kind: &str, name: &str, xml: &str) -> String {
    tag("table", &(settings(&format!("name={name} tableType={kind}")) + xml))
}

/// Words such as `name` or `name:HopType`. A change of one that ends in `?` makes no new row.
pub fn columns(element: &str, words: &str) -> String {
    let column = |word: &str| {
        let (compared, word) = (if word.ends_with('?') { "N" } else { "Y" }, word.trim_end_matches('?'));
        let (name, ty) = word.split_once(':').unwrap_or((word, "String"));
        tag(element, &settings(&format!("name={name} dataType={ty} includeInChangeDataCapture={compared}")))
    };
    words.split_whitespace().map(column).collect()
}

pub fn feeds(names: &str) -> String {
    tag("recordSources", &names.split_whitespace().map(|name| text("recordSource", name)).collect::<String>())
}

/// It is called `hub_` and `concept`, and its hash key `concept` and `_hk`.
pub fn hub(concept: &str, feed_names: &str, keys: &str) -> String {
    let xml = [text("hashKeyFieldName", &format!("{concept}_hk")), columns("businessKeys", keys), feeds(feed_names)];
    table("HUB", &format!("hub_{concept}"), &xml.concat())
}

pub fn link(name: &str, feed: &str, hubs: &str) -> String {
    let hubs: String = hubs.split_whitespace().map(|hub| text("hubNames", hub)).collect();
    let source = list("linkHubSources/linkHubSource", &[&format!("source={feed}")]);
    table("LINK", name, &[text("linkHashKeyFieldName", &format!("{name}_hk")), hubs, source].concat())
}

/// `words` are settings, such as its `hub` and its `recordSource`.
pub fn satellite(name: &str, words: &str, attributes: &str) -> String {
    table("SATELLITE", name, &(settings(words) + &columns("attributes", attributes)))
}

/// A table of a Business Vault over these raw `inputs`.
pub fn derived(kind: &str, name: &str, inputs: &str, xml: &str) -> String {
    let inputs: String = inputs.split_whitespace().map(|name| tag("derivative", &text("dvTableName", name))).collect();
    table(kind, name, &(tag("derivatives", &inputs) + xml))
}

pub fn scd2(name: &str, inputs: &str, xml: &str) -> String {
    derived("SCD2", name, inputs, &(xml.to_owned() + &text("includeHashKey", "Y")))
}

/// Each row is a satellite, its column, the target, and any further settings.
pub fn mappings(rows: &[&str]) -> String {
    let mapping = |row: &&str| {
        let names = ["satelliteName=", "sourceFieldName=", "targetFieldName="].into_iter().chain(std::iter::repeat(""));
        let words: String = names.zip(row.split(' ')).map(|(name, word)| format!("{name}{word} ")).collect();
        tag("field_mapping", &settings(&words))
    };
    tag("field_mappings", &rows.iter().map(mapping).collect::<String>())
}

pub fn business_table(name: &str, sql: &str) -> String {
    table("BUSINESS_TABLE", name, &text("sqlQuery", sql))
}

fn model(root: &str, xml: &str, configuration: &str, tables: &[String]) -> String {
    let tables = tag("tables", &tables.iter().map(|table| format!("\n{table}")).collect::<String>());
    tag(root, &[xml, &tag("configuration", &settings(configuration)), &tables].concat())
}

impl Project {
    /// Writes `name.hdv`, whose first table is on line 2.
    pub fn data_vault(&self, name: &str, configuration: &str, tables: &[String]) {
        self.write(&format!("{name}.hdv"), model("data-vault-model", "", configuration, tables));
    }

    /// Writes `name.hbv` over `name.hdv`.
    pub fn business_vault(&self, name: &str, configuration: &str, tables: &[String]) {
        let vault = text("dataVaultModelPath", &format!("${{PROJECT_HOME}}/{name}.hdv"));
        self.write(&format!("{name}.hbv"), model("business-vault-model", &vault, configuration, tables));
    }

    /// Runs a command on the project, from its folder. Gives what it printed, as an error if it failed.
    pub fn run(&self, words: &[&str]) -> Result<String, String> {
        let output = scrim().args(words).current_dir(self.home()).env("SCRIM_PROJECT", self.home()).output().unwrap();
        let printed = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
        assert!(matches!(output.status.code(), Some(0..=2)) && !printed.contains("panicked"), "{printed}");
        if output.status.success() { Ok(printed) } else { Err(printed) }
    }
}
