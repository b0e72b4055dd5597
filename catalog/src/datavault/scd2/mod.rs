//! SCD2 tables: the versions of each key, in intervals that tile time.
//!
//! This file reads the model. `rows` puts the inputs into one stream, and `versions` and `survivors` are the two
//! ways to make versions of it. Every window is partitioned by the hash key, so a filter on it reaches the scans.

mod rows;
mod survivors;
mod versions;

use std::sync::Arc;

use super::calendar::Calendar;
use super::configuration::BusinessConfiguration;
use super::identity::keeps_unmapped;
use super::node::Node;
use super::reader::{Site, expect};
use super::sql::{joined, quote};
use super::{Kind, Reader, Role, VaultTable};
use crate::model::same_name;
use crate::{Column, Fault, HopType, SqlKind};

const NULL_POLICIES: [(&str, bool); 2] = [("apply", false), ("inherit", true)];

struct Scd2 {
    inputs: Vec<Input>,
    mappings: Vec<Mapping>,
    /// The names of the attributes, in order.
    targets: Vec<String>,
    /// With whether the keys that it lacks are kept.
    map: Option<(Arc<VaultTable>, bool)>,
    has_driving_key: bool,
}

struct Input {
    table: Arc<VaultTable>,
    time_column: String,
    /// The time of its row `s`, as SQL.
    time: String,
    /// Keeps the rows that are in its calendar's windows.
    condition: Option<String>,
    /// What it is called in the record source.
    label: String,
    operation: &'static str,
    operation_column: Option<String>,
    inherits_nulls: bool,
}

struct Mapping {
    input: usize,
    column: String,
    target: usize,
    rank: Option<u32>,
    inherits_nulls: bool,
    present_flag: Option<String>,
    is_for_calculations: bool,
}

impl Reader<'_> {
    pub(in crate::datavault) fn scd2(
        &mut self,
        site: Site,
        configuration: &BusinessConfiguration,
        table: &mut VaultTable,
    ) -> Result<(), Fault> {
        let node = site.node;
        let (hubs, satellites): (Vec<_>, Vec<_>) =
            self.derivatives(site)?.into_iter().partition(|input| matches!(input.kind, Kind::Hub | Kind::Link));
        let parent = common_parent(&satellites).map_err(|message| node.fault(message))?;
        let parent = parent.or(self.named(site, "parentHubName", "hub")?).or(hubs.into_iter().next());
        let calendar = self.named(site, "sourceCalendarName", "source calendar")?;
        let windows =
            calendar.as_ref().and_then(|it| if let Kind::Calendar(own) = &it.kind { Some(own) } else { None });
        let inputs = satellites.iter().map(|satellite| Input::read(node, satellite, configuration, windows));
        let own_policy = keeps_unmapped(node, "identityUnmappedPolicy")?;
        let map = self.named(site, "identityMapName", "map of identities")?.map(|map| {
            let keeps = own_policy.unwrap_or(matches!(map.kind, Kind::IdentityMap { keeps_unmapped: true, .. }));
            (map, keeps)
        });
        let mut scd2 = Scd2 {
            inputs: inputs.collect::<Result<_, _>>()?,
            mappings: Vec::new(),
            targets: Vec::new(),
            has_driving_key: satellites[0].name_of(Role::Key).is_some(),
            map,
        };
        scd2.read_mappings(node)?;
        let hub = match (node.flag("includeHubBusinessKeys"), &parent) {
            (false, _) => None,
            (true, Some(parent)) => {
                Some(expect(parent.clone(), "hub").map_err(|it| node.blame("includeHubBusinessKeys", it))?)
            }
            (true, None) => return Err(node.fault("it includes business keys, but has no parentHubName")),
        };
        let sql = scd2.select(node, configuration, hub.as_deref(), table)?;
        let hides_rows = calendar.is_some() || matches!(scd2.map, Some((_, false)));
        // A durable key is not a key of the hub.
        let references = table.name_of(Role::Hash).map(str::to_owned).zip(parent).filter(|_| scd2.map.is_none());
        table.inputs = satellites.into_iter().chain(hub).chain(calendar).chain(scd2.map.map(|(map, _)| map)).collect();
        table.derive(&sql, if hides_rows { SqlKind::Hop } else { SqlKind::Generated }, Vec::from_iter(references));
        Ok(())
    }
}

/// `None` if all the inputs are source queries.
fn common_parent(inputs: &[Arc<VaultTable>]) -> Result<Option<Arc<VaultTable>>, String> {
    let first = inputs.first().ok_or("it has no satellite or source query")?;
    let mut parent: Option<&Arc<VaultTable>> = None;
    for input in inputs {
        match &input.kind {
            Kind::Satellite if parent.get_or_insert(&input.inputs[0]).card != input.inputs[0].card => {
                return Err(format!("{:?} has another parent than the satellites before it", input.name));
            }
            Kind::Satellite | Kind::SourceQuery(_) => {}
            _ => return Err(format!("{:?} is neither a satellite nor a source query", input.name)),
        }
        if input.name_of(Role::Key).is_some() != first.name_of(Role::Key).is_some() {
            return Err(format!("only one of {:?} and {:?} has a driving key", first.name, input.name));
        }
    }
    Ok(parent.cloned())
}

impl Input {
    fn read(
        node: Node,
        table: &Arc<VaultTable>,
        configuration: &BusinessConfiguration,
        calendar: Option<&Calendar>,
    ) -> Result<Self, Fault> {
        const TIME: &str = "functionalTimestampField";
        let blank = crate::xml::Element::parse(b"<satellite_config/>")?;
        let own = node.item_with("satellite_configs", "satellite_config", "satelliteName", &table.name);
        let own = own.unwrap_or(Node { element: &blank, ..node });
        let column = |node: Node, key| {
            node.optional(key)?.map(|name| table.column(&name).map_err(|fault| node.blame(key, fault))).transpose()
        };
        let declared = |role| table.name_of(role).map(str::to_owned);
        let is_query = matches!(table.kind, Kind::SourceQuery(_));
        let time_column = match column(own, TIME)?.or(declared(Role::Time)) {
            None if is_query && declared(Role::LoadDate).is_some() => {
                node.optional(TIME)?.and_then(|name| Some(table.find(&name)?.name.clone()))
            }
            None => column(node, TIME)?,
            named => named,
        };
        let usual = || configuration.time_columns.iter().find_map(|name| Some(table.find(name)?.name.clone()));
        let time_column = time_column.or_else(usual).or(declared(Role::LoadDate));
        let time_column = time_column.ok_or_else(|| node.fault(format!("{:?} has no {TIME}", table.name)))?;
        let cast = |name: &str| format!("CAST(s.{} AS timestamp)", quote(name));
        // A row without a functional date counts from when it was loaded.
        let time = match declared(Role::LoadDate).filter(|loaded| *loaded != time_column) {
            Some(loaded) => format!("COALESCE({}, {})", cast(&time_column), cast(&loaded)),
            None => cast(&time_column),
        };
        let source = calendar.zip(own.optional("sourceId")?);
        let condition = source.as_ref().map(|(calendar, source)| {
            let missing = || own.blame("sourceId", Fault::error(format!("{source:?} is not in the calendar")));
            calendar.condition(source, &time).ok_or_else(missing)
        });
        let is_delta = source.as_ref().is_some_and(|(calendar, source)| calendar.is_delta(source));
        Ok(Self {
            condition: condition.transpose()?.or(is_query.then(|| format!("{time} IS NOT NULL"))),
            label: own.or("sourceIndicatorValue", &table.name)?,
            operation: own.word("op", &["upsert", "delete", "seed"].map(|word| (word, word)))?,
            operation_column: column(own, "opField")?,
            inherits_nulls: own.choice("nullPolicyDefault", &NULL_POLICIES)?.unwrap_or(is_delta),
            table: table.clone(),
            time_column,
            time,
        })
    }
}

impl Scd2 {
    fn read_mappings(&mut self, node: Node) -> Result<(), Fault> {
        let input_of = |item: Node| {
            let position = self.inputs.iter().position(|input| item.has("satelliteName", &input.table.name));
            let name = item.or("satelliteName", "")?;
            position.ok_or_else(|| item.fault(format!("satellite {name:?} is not among its inputs")))
        };
        node.items("satellite_configs", "satellite_config").into_iter().try_for_each(|it| input_of(it).map(drop))?;
        for item in node.items("field_mappings", "field_mapping") {
            let input = input_of(item)?;
            let column = |key, name: String| self.inputs[input].table.column(&name).map_err(|it| item.blame(key, it));
            let source = item.required("sourceFieldName")?;
            let name = item.or("targetFieldName", &source)?;
            let target = self.targets.iter().position(|known| same_name(known, &name)).unwrap_or(self.targets.len());
            let rank = item.optional("rank")?.map(|text| {
                let fault = || item.blame("rank", Fault::error("expected a whole number of 1 or more"));
                text.parse().ok().filter(|&rank| rank > 0).ok_or_else(fault)
            });
            let rank = rank.transpose()?;
            if self
                .mappings
                .iter()
                .any(|it| it.target == target && (it.rank.is_none() || rank.is_none() || it.rank == rank))
            {
                return Err(item.fault(format!("column {name:?} is filled twice")).remedy("give each its own rank"));
            }
            self.targets.extend((target == self.targets.len()).then_some(name));
            self.mappings.push(Mapping {
                input,
                column: column("sourceFieldName", source)?,
                target,
                rank,
                inherits_nulls: item.choice("nullPolicy", &NULL_POLICIES)?.unwrap_or(self.inputs[input].inherits_nulls),
                present_flag: item
                    .optional("presentFlagField")?
                    .map(|it| column("presentFlagField", it))
                    .transpose()?,
                is_for_calculations: item.flag("calculationOnly"),
            });
        }
        match &self.inputs[..] {
            _ if !self.mappings.is_empty() => {}
            [only] if !only.table.has_undeclared_columns() => {
                let attributes =
                    only.table.columns.iter().filter(|it| matches!(it.role, Role::Compared | Role::Carried));
                self.targets =
                    attributes.map(|it| it.declared.name.clone()).filter(|it| *it != only.time_column).collect();
                let mapping = |(target, column): (usize, &String)| Mapping {
                    input: 0,
                    column: column.clone(),
                    target,
                    rank: None,
                    inherits_nulls: false,
                    present_flag: None,
                    is_for_calculations: false,
                };
                self.mappings = self.targets.iter().enumerate().map(mapping).collect();
            }
            [only] => return Err(node.fault(format!("{:?} declares no columns, and none is mapped", only.table.name))),
            _ => return Err(node.fault("it has several inputs, but no field_mappings")),
        }
        Ok(())
    }

    /// The whole query. Its columns are added to `table`.
    fn select(
        &self,
        node: Node,
        configuration: &BusinessConfiguration,
        hub: Option<&VaultTable>,
        table: &mut VaultTable,
    ) -> Result<String, Fault> {
        let first = &self.inputs[0];
        let is_ranked = self.mappings.iter().any(|mapping| mapping.rank.is_some());
        let mut from = format!("({}) v", if is_ranked { self.survivors() } else { self.versions() });
        // Each with its role, its value, and whether only calculations see it.
        let mut columns: Vec<(String, Role, String, bool)> = Vec::new();
        let mut add =
            |name: &str, role, value: &str, is_private| columns.push((name.into(), role, value.into(), is_private));
        add(first.table.hash_key(), Role::Hash, "v.k", !node.flag("includeHashKey"));
        if let Some(hub) = hub {
            for key in hub.with_role(Role::Key) {
                let is_private = node.flag("hubBusinessKeysCalculationOnly");
                add(&key.name, Role::Carried, &format!("h.{}", quote(&key.name)), is_private);
            }
            let key = if self.map.is_some() { "v.raw" } else { "v.k" };
            from += &format!(" LEFT JOIN {} h ON h.{} = {key}", one_row_for_each_key(hub), quote(hub.hash_key()));
        }
        first.table.name_of(Role::Key).into_iter().for_each(|name| add(name, Role::Key, "v.d", false));
        for (target, name) in self.targets.iter().enumerate() {
            let is_private = self.mappings.iter().all(|it| it.target != target || it.is_for_calculations);
            add(name, Role::Carried, &format!("v.a{target}"), is_private);
        }
        let vault = self.inputs.iter().find_map(|input| input.table.loading.as_ref());
        let record_source = vault.map_or("record_source", |loading| &loading.configuration.record_source);
        // A source query may have a column of that name among its attributes.
        if !self.targets.iter().any(|name| same_name(name, record_source)) {
            add(record_source, Role::RecordSource, "v.sources", false);
        }
        let from_name = node.or("validFromField", &configuration.valid_from)?;
        let time_name = if self.inputs.len() > 1 { node.optional("functionalTimestampField")? } else { None };
        let time_name = time_name.as_ref().unwrap_or(&first.time_column);
        if !self.targets.iter().chain([&from_name]).any(|name| same_name(name, time_name)) {
            add(time_name, Role::Carried, "v.t", false);
        }
        add(&from_name, Role::Time, &format!("COALESCE(v.since, {})", configuration.start.sql), false);
        let until = format!("COALESCE(v.until, {})", configuration.end.sql);
        add(&node.or("validToField", &configuration.valid_to)?, Role::Carried, &until, false);
        if self.map.is_some() {
            for (name, value) in [("hk_raw", "v.raw"), ("preferred_bk", "v.preferred"), ("map_rule_version", "v.rule")]
            {
                add(name, Role::Carried, value, false);
            }
        }

        columns.iter().try_for_each(|(name, role, ..)| table.add(*role, Column::new(name, HopType::None)))?;
        let names = table.columns.iter().map(|column| quote(&column.declared.name));
        let outputs = columns.iter().zip(names).map(|((_, _, value, _), name)| format!("{value} AS {name}"));
        let mut sql = format!("SELECT {} FROM {from}", joined(outputs, ", "));
        for calculation in node.items("calculations", "calculation") {
            let column = Column::new(&calculation.required("targetFieldName")?, HopType::None);
            table.add(Role::Carried, Column { line: calculation.element.line(), ..column })?;
            let name = quote(&table.columns[table.columns.len() - 1].declared.name);
            sql = format!("SELECT *, {} AS {name} FROM ({sql}) c", calculated(calculation)?);
        }
        let mut is_private = columns.iter().map(|(.., is_private)| *is_private);
        table.columns.retain(|_| !is_private.next().unwrap_or(false));
        if table.name_of(Role::Hash).is_some() {
            table.set_key(&[Role::Hash, Role::Key, Role::Time]);
        }
        Ok(format!("SELECT {} FROM ({sql}) c", joined(table.columns.iter().map(|it| quote(&it.declared.name)), ", ")))
    }
}

fn calculated(calculation: Node) -> Result<String, Fault> {
    // The line breaks end a comment that the expression may end with.
    let expression = format!("(\n{}\n)", calculation.required("expression")?);
    let types = [
        ("String", "text"),
        ("Integer", "bigint"),
        ("Number", "double precision"),
        ("BigNumber", "numeric"),
        ("Boolean", "boolean"),
        ("Date", "timestamp"),
        ("Timestamp", "timestamp"),
        ("Binary", "bytea"),
    ];
    Ok(calculation
        .choice("hopTypeName", &types)?
        .map_or(expression.clone(), |ty| format!("CAST({expression} AS {ty})")))
}

/// Keys such as `abc` and `ABC` are two rows of a hub with one hash key. The first that was loaded stands for both.
fn one_row_for_each_key(hub: &VaultTable) -> String {
    let keys: Vec<_> = hub.with_role(Role::Key).collect();
    if matches!(keys[..], [only] if only.hop_type == HopType::Integer) {
        return hub.sql_name();
    }
    let order: Vec<_> = hub.with_role(Role::LoadDate).chain(keys).map(|column| quote(&column.name)).collect();
    let row = |alias: &str| joined(order.iter().map(|name| format!("{alias}.{name}")), ", ");
    let (name, key) = (hub.sql_name(), quote(hub.hash_key()));
    let earlier = format!("SELECT FROM {name} o WHERE o.{key} = h.{key} AND ({}) < ({})", row("o"), row("h"));
    format!("(SELECT * FROM {name} h WHERE NOT EXISTS ({earlier}))")
}
