//! Pipeline cards: each transform where Hop's answer is not SQL's, what is refused, and what a client may see.

use scrim_tests::hop::{self, Project};
use scrim_tests::pipeline::{Pipeline, Served, assert_rows};

fn grid(fields: &str, rows: &str) -> Pipeline {
    Pipeline::default().grid("grid", fields, rows)
}

fn sorted(pipeline: Pipeline, by: &str) -> Pipeline {
    let key = |name: &str| format!("field(name={name}; ascending=Y; case_sensitive=Y;)");
    pipeline.then("SortRows", &format!("fields({})", by.split(' ').map(key).collect::<String>()))
}

/// Each word is `TYPE`, or `TYPE:valuefield`. The results are called a, b, c and so on.
fn aggregates(words: &str) -> String {
    let aggregate = |(word, name): (&str, char)| {
        let (kind, parameter) = word.split_once(':').unwrap_or((word, ""));
        format!("field(aggregate={name}; subject=n; type={kind}; valuefield={parameter};)")
    };
    format!("fields({})", words.split(' ').zip('a'..).map(aggregate).collect::<String>())
}

#[test]
fn row_transforms_keep_hops_rules() {
    let calculation = |name, kind, ty| {
        format!("calculation(field_name={name}; calc_type={kind}; field_a=a; field_b=b; value_type={ty};)")
    };
    let numbers = [
        calculation("q", "DIVIDE", "Number"),
        calculation("s", "ADD", "String"),
        calculation("p", "PERCENT_1", "None"),
    ];
    let dates = [
        calculation("w", "WEEK_OF_YEAR", "Integer"),
        calculation("i", "WEEK_OF_YEAR_ISO8601", "Integer"),
        calculation("d", "DATE_DIFF", "Integer"),
    ];
    let replace = r"fields(field(in_stream_name=a; out_stream_name=a; use_regex=Y; replace_string=(\w)\1; replace_by_string=<$1>;))";
    let operations = "fields(field(in_stream_name=a; trim_type=both; padding_type=left; pad_len=6; pad_char=*; init_cap=yes; mask_xml=escapehtml;))";
    let mapper = "field_to_use=a; target_field=m; target_type=Integer; non_match_default=9; fields(field(source_value=x; target_value=1;) field(target_value=0;))";
    assert_rows(
        Project::default(),
        &[
            (grid("a:Integer b:Integer", "7|2 / 1|").then("Calculator", &numbers.concat()), "q:Number s p:Integer", "3|9|350 / NULL|NULL|NULL"),
            (
                grid("a:Date:yyyyMMdd b:Date:yyyyMMddHH", "20231231|2023122912 / 20210102|2021010212").then("Calculator", &dates.concat()),
                "w:Integer i:Integer d:Integer",
                "1|52|1 / 1|53|0",
            ),
            (grid("a", "Aa bb / ").then("ReplaceString", replace), "a_1", "<A> <b> / NULL"),
            (grid("a", " é <b ").then("StringOperations", operations), "a", "**&eacute; &lt;b"),
            (grid("a", "x / X / ").then("ValueMapper", mapper), "m:Integer", "1 / 9 / 0"),
            (grid("a n:Integer", "|").then("IfNull", "replaceAllByValue=5;"), "a n:Integer", "5|5"),
            (grid("a n:Integer:000", "x|7 / |").then("ConcatFields", "separator=-; ConcatFields(targetFieldName=c;)"), "c", "x-007 / -"),
            (
                grid("z y x", "1|2|03.02.24").then("SelectValues", "fields(field(name=Y; rename=b;) select_unspecified=Y; meta(name=x; type=Date; conversion_mask=dd.MM.yy;))"),
                "b x:Date z:Integer",
                "2|2024-02-03 00:00:00|1",
            ),
            (Pipeline::from("RowGenerator", "limit=2; fields(field(name=a; nullif=${X};) field(name=e; set_empty_string=Y;))"), "a e", "${X}| / ${X}|"),
        ],
    );
}

#[test]
fn a_filter_has_two_valued_logic() {
    let rows = || grid("a:Integer b:Integer t", "1|1|ab / 1|2|abc / |2| / 3||x / ||y");
    let filter = |condition: &str| rows().then("FilterRows", &format!("compare(condition({condition}))"));
    let chain = "conditions(condition(leftvalue=t; function=LIKE; value(text=a?%;)) \
        condition(operator=OR; leftvalue=t; function=IS NULL;) condition(operator=AND NOT; leftvalue=b; function==; value(type=String; text=1;)))";
    let split = rows().add("if", "FilterRows", &["grid"], "distribute=Y; send_true_to=yes; send_false_to=no; compare(condition(leftvalue=a; function=<; value(type=Integer; text=2;)))");
    assert_rows(
        Project::default(),
        &[
            (filter("leftvalue=a; function==; rightvalue=b;"), "t", "ab / y"),
            (filter("leftvalue=a; function=<>; rightvalue=b;"), "t", "abc / NULL / x"),
            (filter("leftvalue=a; function=>; rightvalue=b;"), "t", "x"),
            (filter("leftvalue=a; function=>=; rightvalue=b;"), "t", "ab / x / y"),
            (filter("leftvalue=a; function=<=; rightvalue=b;"), "t", "ab / abc"),
            (filter("negated=Y; leftvalue=t; function=CONTAINS; value(text=b;)"), "t", "NULL / x / y"),
            (filter(chain), "t", "abc / NULL"),
            (split.add("yes", "Dummy", &["if"], "").add("no", "Dummy", &["if"], ""), "t", "NULL / x / y"),
        ],
    );
}

#[test]
fn groups_and_repeats_are_runs_of_adjacent_rows() {
    let rows = || grid("k n:Integer", "a| / a|4 / a|1 / b|7 / a|3");
    let group = |pipeline: Pipeline, kind, settings: &str, words| {
        pipeline.then(kind, &format!("{settings} group(field(name=k;)) {}", aggregates(words)))
    };
    let nothing = || rows().then("FilterRows", "compare(condition(negated=Y; function=TRUE;))");
    let ignoring_case =
        grid("k n:Integer", "b|1 / A|2 / B|3 / |4 / a|5").then("SortRows", "fields(field(name=k; ascending=N;))");
    assert_rows(
        Project::default(),
        &[
            (
                group(rows(), "GroupBy", "", "AVERAGE FIRST FIRST_INCL_NULL LAST COUNT_ALL"),
                "k a b c d e",
                "a|2|4|NULL|1|2 / b|7|7|7|7|1 / a|3|3|3|3|1",
            ),
            (
                sorted(group(rows(), "MemoryGroupBy", "", "CONCAT_COMMA CONCAT_DISTINCT:+ PERCENTILE:60 MAX"), "k"),
                "k a b c:Number d",
                "a|4, 1, 3|1+3+4|3.4|4 / b|7|7|7|7",
            ),
            (
                group(
                    sorted(rows(), "k"),
                    "GroupBy",
                    "all_rows=Y; add_linenr=Y; linenr_fieldname=l;",
                    "SUM CUM_SUM MOVING_AVG:2",
                ),
                "n a b c:Number l",
                "NULL|8|NULL|NULL|1 / 4|8|4|NULL|2 / 1|8|5|2.5|3 / 3|8|8|2|4 / 7|7|7|NULL|1",
            ),
            (nothing().then("GroupBy", &aggregates("COUNT_ANY")), "a", ""),
            (group(nothing(), "GroupBy", "give_back_row=Y;", "COUNT_ANY SUM"), "k a b", "NULL|0|NULL"),
            (ignoring_case.clone(), "n", "1 / 3 / 2 / 5 / 4"),
            (group(ignoring_case, "GroupBy", "", "SUM"), "k a", "b|4 / A|7 / NULL|4"),
            (
                sorted(rows().then("Unique", "count_rows=Y; count_field=c; fields(field(name=k;))"), "k"),
                "k n c",
                "a|NULL|3 / a|3|1 / b|7|1",
            ),
            (rows().then("SortRows", "unique_rows=Y; fields(field(name=k;))"), "k n", "b|7 / a|NULL"),
        ],
    );
}

#[test]
fn joins_match_null_keys_and_lookups_take_the_last_row() {
    let sides = || grid("k:Integer l", "1|a / |b / 2|c").grid("other", "k:Integer r", "|x / 1|y / 1|z / 3|w");
    let join = "join_type=FULL OUTER; transform1=grid; transform2=other; keys_1(key=k;) keys_2(key=k;)";
    let lookup = "from=other; lookup(key(name=k; field=k;) value(name=r; default=none; type=String;))";
    assert_rows(
        Project::default(),
        &[
            (
                sorted(sides().add("join", "MergeJoin", &["grid", "other"], join), "l"),
                "l k_1 r",
                "NULL|3|w / a|1|y / a|1|z / b|NULL|x / c|NULL|NULL",
            ),
            (sorted(sides().add("look", "StreamLookup", &["grid", "other"], lookup), "l"), "l r", "a|z / b|x / c|none"),
            (
                sorted(grid("k", "b").grid("other", "k", "a").add("all", "Dummy", &["grid", "other"], ""), "k"),
                "k",
                "a / b",
            ),
        ],
    );
}

#[test]
fn an_error_hop_carries_the_rejected_rows() {
    let handling = "transform_error_handling(error(source_transform=convert; target_transform=bad; is_enabled=Y; fields_valuename=f; codes_valuename=c;))";
    let converting = grid("n", "1 / x / ")
        .add("convert", "SelectValues", &["grid"], "distribute=Y; fields(meta(name=n; type=Integer;))")
        .with(handling);
    let rejected = converting.add("bad", "Dummy", &["convert"], "");
    assert_rows(
        Project::default(),
        &[
            (rejected.clone(), "n f c", "x|n|SELECT001"),
            (rejected.add("good", "Dummy", &["convert"], ""), "n:Integer", "1 / NULL"),
        ],
    );
}

#[test]
fn what_is_not_supported_is_named_and_fails_its_card_alone() {
    let (project, one) = (Project::default(), || grid("a", "1"));
    let shared =
        Pipeline::from("DataGrid", "distribute=Y;").add("b", "Dummy", &["first"], "").add("c", "Dummy", &["first"], "");
    let cases = [
        (one().then("ScriptValueMod", ""), "type ScriptValueMod is not supported"),
        (one().then("Calculator", "calculation(field_name=b; calc_type=SOUNDEX; field_a=a;)"), "calc_type SOUNDEX"),
        (one().then("SortRows", "fields(field(name=a; collator_enabled=Y;))"), "collator_enabled"),
        (one().then("Dummy", "partitioning(method=ModPartitioner;)"), "ModPartitioner"),
        (one().then("SortRows", "fields(field(name=absent;))"), "field \"absent\" is not found"),
        (one().add("round", "Dummy", &["grid", "round"], ""), "its hops form a loop"),
        (Pipeline::from("getXMLData", "usetoken=Y;"), "usetoken"),
        (Pipeline::from("CSVInput", "filename=${UNSET_FOLDER}/a.csv;"), "variable \"UNSET_FOLDER\" is not set"),
        (shared, "distribute"),
    ];
    let cards =
        cases.iter().enumerate().map(|(number, (pipeline, _))| pipeline.card(&project, &format!("c{number}"), "a"));
    let cards: Vec<_> = cards.chain([one().card(&project, "sound", "a")]).collect();
    let mut served = Served::new(project, &cards);
    let findings = served.findings();
    for (number, (_, words)) in cases.iter().enumerate() {
        assert!(
            findings.lines().any(|line| line.contains(&format!("c{number}.hpl")) && line.contains(words)),
            "{words}: {findings}"
        );
        let failure = served.client.failure(&format!("TABLE c{number}"));
        assert!(failure.message.ends_with("cannot be served") && !failure.whole.contains(".hpl"), "{failure}");
    }
    assert_eq!(served.rows("TABLE sound"), "1");
}

#[test]
fn a_client_sees_nothing_beneath_the_card() {
    let project = Project::default();
    let rows = || grid("inner_pay", "900 / 5");
    let convert = "fields(meta(name=inner_pay; rename=pay; type=Integer;))";
    let filtered = rows()
        .then("SelectValues", convert)
        .then("FilterRows", "compare(condition(leftvalue=pay; function=<; value(type=Integer; text=77;)))");
    let cards = [
        filtered.card(&project, "low", "pay:Integer"),
        grid("inner_pay", "classified").then("SelectValues", convert).card(&project, "bad", "pay:Integer"),
        hop::hidden(&grid("inner_pay", "classified").card(&project, "beneath", "inner_pay:Integer")),
        hop::free_sql("above", "SELECT inner_pay AS pay FROM beneath"),
    ];
    let mut served = Served::new(project, &cards);
    assert_eq!(served.rows("SELECT pay FROM low WHERE 1 / (pay - 900) = 0"), "5");
    let plan = served.rows("EXPLAIN SELECT * FROM low WHERE pay > 1");
    assert!(plan.contains("s.low") && !["77", "Values", "transform"].iter().any(|word| plan.contains(word)), "{plan}");
    assert_eq!(
        served.client.failure("TABLE bad").message,
        "card s.bad: field \"pay\": a value cannot be converted to Integer"
    );
    let failure = served.client.failure("TABLE above").whole;
    assert!(!["classified", "beneath", "inner_pay"].iter().any(|word| failure.contains(word)), "{failure}");
}
