//! The same messages go to Scrim and to PostgreSQL, and the replies must agree.
//!
//! A script has a step to a line. A step is a simple query, or else `>` and messages between `|`, followed by a Sync:
//!
//! - `Parse NAME OIDS SQL`
//! - `Bind PORTAL STATEMENT ARGUMENTS FORMATS`, where an argument is text, `NULL`, or binary as `0x` and hexadecimal
//! - `Describe KIND NAME` and `Close KIND NAME`, where the kind is `S` or `P`
//! - `Execute PORTAL MAX_ROWS`
//! - `Run SQL`, which parses, binds, describes and executes
//!
//! Lists have commas, and `_` or a word left out is the empty name or list.

use scrim_tests::{Client, Failure, Message, Stand, message};

fn words<const N: usize>(text: &str) -> [&str; N] {
    let mut words = text.splitn(N, ' ').map(|word| if word == "_" { "" } else { word });
    std::array::from_fn(|_| words.next().unwrap_or_default())
}

fn list(items: &str, encode: impl Fn(&str) -> Vec<u8>) -> Vec<u8> {
    let items: Vec<_> = items.split_terminator(',').map(encode).collect();
    [(items.len() as u16).to_be_bytes().to_vec(), items.concat()].concat()
}

fn argument(word: &str) -> Vec<u8> {
    let bytes = match word.strip_prefix("0x") {
        _ if word == "NULL" => return vec![0xFF; 4],
        Some(hex) => (0..hex.len()).step_by(2).map(|at| u8::from_str_radix(&hex[at..at + 2], 16).unwrap()).collect(),
        None => word.as_bytes().to_vec(),
    };
    [(bytes.len() as u32).to_be_bytes().to_vec(), bytes].concat()
}

fn encode(line: &str) -> Vec<u8> {
    let number = |word: &str| word.parse::<u32>().unwrap_or(0).to_be_bytes().to_vec();
    let with = |kind, strings: String, rest: &[Vec<u8>]| message(kind, &[strings.into_bytes(), rest.concat()].concat());
    match words(line) {
        ["Parse", rest] => {
            let [name, types, sql] = words(rest);
            with(b'P', format!("{name}\0{sql}\0"), &[list(types, number)])
        }
        ["Bind", rest] => {
            let [portal, statement, arguments, formats] = words(rest);
            let codes = list(arguments, |word| vec![0, word.starts_with("0x").into()]);
            let results = list(formats, |code| vec![0, code.parse().unwrap()]);
            with(b'B', format!("{portal}\0{statement}\0"), &[codes, list(arguments, argument), results])
        }
        [kind @ ("Describe" | "Close"), rest] => with(kind.as_bytes()[0], words::<2>(rest).concat() + "\0", &[]),
        ["Execute", rest] => {
            let [portal, max_rows] = words(rest);
            with(b'E', format!("{portal}\0"), &[number(max_rows)])
        }
        ["Run", sql] => [&format!("Parse _ _ {sql}"), "Bind", "Describe P", "Execute"].map(encode).concat(),
        _ => panic!("not a message: {line}"),
    }
}

/// Leaves out wording and table OIDs, and how far a statement got before its error.
fn essence(replies: &[Message]) -> Vec<String> {
    let has_failed = replies.iter().any(|(kind, _)| *kind == b'E');
    let describe = |(kind, body): &Message| match kind {
        b'1' | b'2' | b'T' | b'n' if has_failed => None,
        b'E' | b'N' => Some(format!("{} {}", char::from(*kind), Failure::of(body).code)),
        b'T' => {
            let (mut columns, mut rest) = (String::from("T"), &body[2..]);
            while let Some(end) = rest.iter().position(|&byte| byte == 0) {
                columns += &format!(" {} {:?}", rest[..end].escape_ascii(), &rest[end + 7..end + 19]);
                rest = &rest[end + 19..];
            }
            Some(columns)
        }
        _ => Some(format!("{} {}", char::from(*kind), body.escape_ascii())),
    };
    replies.iter().filter_map(describe).collect()
}

fn reply(client: &mut Client, step: &str) -> Vec<Message> {
    let bytes = match step.strip_prefix("> ") {
        Some(messages) => messages.split(" | ").flat_map(encode).chain(message(b'S', &[])).collect(),
        None => message(b'Q', format!("{step}\0").as_bytes()),
    };
    client.send(&bytes).unwrap();
    client.until_ready().unwrap()
}

/// Runs once where rows are relayed from PostgreSQL, and once where Scrim encodes them.
fn agree(script: &str) {
    let (stand, mut differences) = (Stand::shared(), String::new());
    for service in ["pg", "lite"] {
        let (mut reference, mut gateway) = (stand.reference(), stand.gateway.connect(service));
        for step in script.lines().map(str::trim).filter(|step| !step.is_empty()) {
            let step = step.replace("$FEW", "SELECT id, name FROM person WHERE id <= 6 ORDER BY id");
            let [expected, actual] = [&mut reference, &mut gateway].map(|client| essence(&reply(client, &step)));
            if expected != actual {
                differences += &format!("\n{step} on {service}\n  expected {expected:?}\n  actual   {actual:?}");
            }
        }
    }
    assert!(differences.is_empty(), "{differences}");
}

macro_rules! scripts {
    ($($name:ident: $script:literal)*) => {$(
        #[test]
        fn $name() {
            agree($script);
        }
    )*};
}

scripts! {
    simple_queries: "
        ;
        /* nothing */
        $FEW; SHOW DateStyle; VALUES (1)
        SELECT 1; SELECT missing; SELECT 3
        SELECT 1; this is not SQL
        SELECT $1
        SELECT FROM item
        SET application_name = 'undone'; SELECT missing
        SET application_name = 'kept'; COMMIT; SELECT missing
        SELECT 1; BEGIN; SELECT 2
        ROLLBACK; SAVEPOINT s"

    statements_and_their_descriptions: "
        > Run ; | Describe S | Execute
        > Parse a _ SELECT name, credit FROM person WHERE id = $1 AND born < $2 | Describe S a
        > Parse a _ SELECT 1
        > Parse _ 21,0 SELECT $1, $2 | Describe S
        > Parse _ _ SELECT $2::int
        > Parse _ _ SHOW timezone | Describe S | Parse _ 23 COMMIT | Describe S
        > Parse _ _ SELECT 1; SELECT 2
        > Bind
        > Close S a | Close S never | Close P never | Describe S a
        > Parse _ _ SELECT 5
        SELECT 6
        > Bind"

    arguments_and_formats: "
        > Parse a _ SELECT id, name, born, credit FROM person WHERE id = $1
        > Bind _ a 3 | Execute | Bind _ a 0x0000000000000004 1 | Describe P | Execute | Bind _ a NULL | Execute
        > Bind _ a 5 1,0,1,0 | Describe P | Execute
        > Bind _ a 5 1,0
        > Bind _ a 5 2 | Execute
        > Bind _ a five
        > Bind _ a 0x01
        > Bind _ a 0x000000000000000400
        > Bind _ a 1,2
        > Parse _ _ SHOW bytea_output | Bind _ _ _ 1 | Describe P | Execute"

    portals: "
        > Parse a _ $FEW | Bind _ a | Execute _ 3 | Execute _ 3 | Execute _ 3 | Execute
        > Execute
        BEGIN
        > Bind p a | Bind q a _ 1 | Execute p 2 | Execute q 1
        > Execute p 1 | Close P q | Bind q a | Execute q
        FETCH 1 FROM p
        > Bind p a
        > Execute p
        ROLLBACK
        > Run SET application_name = 'once' | Execute
        > Run SELECT 1 | Run SELECT missing | Run SELECT 3
        > Run BEGIN | Run SELECT 1 | Run COMMIT | Run SHOW transaction_read_only"

    a_prepared_statement_follows_the_settings: "
        > Parse a _ SELECT joined::timestamptz, current_setting('app.tag', true) FROM person WHERE id = 1
        > Bind _ a | Execute
        SET TimeZone = 'Asia/Kathmandu'; SET DateStyle = German
        > Bind _ a | Execute
        SET app.tag = 'new'
        > Bind _ a | Execute"

    transactions: "
        COMMIT
        BEGIN READ ONLY, ISOLATION LEVEL READ UNCOMMITTED
        BEGIN
        SELECT 1
        COMMIT AND CHAIN
        SHOW transaction_read_only; SHOW TRANSACTION ISOLATION LEVEL
        SELECT 1; SET TRANSACTION READ WRITE
        SHOW TimeZone
        > Parse _ _ SELECT 1
        ;
        > Run COMMIT
        ROLLBACK AND CHAIN
        SET TRANSACTION READ ONLY
        SET SESSION CHARACTERISTICS AS TRANSACTION READ ONLY; SHOW transaction_read_only
        SHOW transaction_read_only
        BEGIN; DISCARD ALL
        ABORT
        DISCARD ALL"

    savepoints: "
        BEGIN; SET application_name = 'outer'; DECLARE early CURSOR FOR $FEW; SAVEPOINT a
        SET application_name = 'inner'; DECLARE late CURSOR FOR $FEW; SAVEPOINT b; SAVEPOINT a
        SET LOCAL application_name = 'local'; SELECT missing
        RELEASE a
        ROLLBACK TO a; RELEASE a; ROLLBACK TO a; FETCH early
        FETCH late
        ROLLBACK TO b
        ROLLBACK TO a; SET LOCAL IntervalStyle = iso_8601
        COMMIT"

    settings: "
        SET DateStyle = SQL; SET datestyle TO dmy; SHOW DATESTYLE
        SET TIME ZONE -3.5
        SET TIME ZONE INTERVAL '1' HOUR
        SET TIME ZONE INTERVAL '+02:30' HOUR TO MINUTE
        SET TIME ZONE 'europe/oslo'
        SET TIME ZONE LOCAL
        SET statement_timeout = '90 s'; SHOW statement_timeout; SET lock_timeout = 120000; SHOW lock_timeout
        SET statement_timeout = -1
        SET extra_float_digits = 0; SELECT 0.1::float8 + 0.2
        SET extra_float_digits = 1, 2
        SET bytea_output = plain
        SET search_path = \"A b\", 'c', '$user'; SHOW search_path
        SELECT set_config('search_path', 'a b', false)
        SET server_version = '9'
        SET standard_conforming_strings = true; SET ROLE NONE; RESET SESSION AUTHORIZATION; UNLISTEN *
        SELECT set_config('application_name', 'é', false)
        SELECT set_config('app.mood', 'calm', true)
        SHOW app.mood
        SELECT current_setting('app.unset', true)
        SELECT current_setting('app.unset')
        SET LOCAL application_name = 'brief'
        SET client_min_messages = error
        COMMIT
        RESET ALL"

    statements_prepared_in_sql: "
        PREPARE a (int, text) AS SELECT id, $2 FROM person WHERE id = $1; PREPARE b AS SELECT $1::numeric[]
        EXECUTE a (2, 'x'); EXECUTE a (1.4 + 1, upper('y')); EXECUTE a ('3', NULL); EXECUTE b (ARRAY[1, 2])
        EXECUTE a (1)
        EXECUTE a (true, 'x')
        EXECUTE a ((SELECT 1), 'x')
        PREPARE a AS SELECT 1
        > Describe S a | Bind _ a 4,z | Execute | Run EXECUTE a (5, 'w')
        DEALLOCATE a; DEALLOCATE a
        DEALLOCATE ALL; EXECUTE b ('{}')"

    cursors: "
        DECLARE c CURSOR FOR $FEW
        BEGIN; DECLARE c NO SCROLL CURSOR FOR $FEW; DECLARE held CURSOR WITH HOLD FOR $FEW
        FETCH 0 c; FETCH NEXT c; MOVE 0 c; FETCH ABSOLUTE 3 c; FETCH RELATIVE 2 c; MOVE ALL c; FETCH c; MOVE 0 c
        DECLARE b BINARY CURSOR FOR $FEW; FETCH 2 b
        > Run FETCH 1 b | Parse _ _ FETCH ALL b | Bind _ _ _ 1 | Execute _ 2 | Execute
        > Parse _ _ DECLARE p CURSOR FOR SELECT name FROM person WHERE id = $1 | Bind _ _ 2 | Execute | Describe P p
        FETCH ALL p; FETCH 2 held; COMMIT
        FETCH c
        FETCH 2 held; CLOSE ALL; FETCH held
        BEGIN; DECLARE c NO SCROLL CURSOR FOR $FEW; FETCH 2 c; FETCH PRIOR c
        ROLLBACK"

    copying_out: r#"
        COPY (SELECT * FROM odd ORDER BY id) TO STDOUT
        COPY (SELECT * FROM odd ORDER BY id) TO STDOUT CSV HEADER
        COPY (SELECT * FROM odd ORDER BY id) TO STDOUT (FORMAT binary)
        COPY (SELECT 1 WHERE false) TO STDOUT (FORMAT binary)
        COPY item (code, "id") TO STDOUT (HEADER, DELIMITER '-')
        COPY (VALUES (E'a\tb\\c\n', NULL), ('', '|')) TO STDOUT (NULL 'none', DELIMITER '|')
        COPY (VALUES ('a''b\c', 'x'), (NULL, '')) TO STDOUT (FORMAT csv, QUOTE '''', ESCAPE '\', FORCE_QUOTE (column2))
        COPY (VALUES ('\.')) TO STDOUT CSV
        COPY (VALUES ('é')) TO STDOUT (ENCODING 'latin1')
        > Run COPY ($FEW) TO STDOUT
        COPY item (id, id) TO STDOUT
        COPY item (missing) TO STDOUT
        COPY item TO STDOUT (FORMAT xml)
        COPY item TO STDOUT (FORMAT binary, NULL '')
        COPY item TO STDOUT (QUOTE '"')
        COPY item TO STDOUT (DELIMITER 'ab')
        COPY item TO STDOUT (HEADER, HEADER)"#

    client_encodings: r#"
        SET client_encoding = 'iso-8859-1'
        $FEW
        > Parse _ _ $FEW | Bind _ _ _ 1 | Execute
        SELECT length('é') AS "é"
        > Parse _ _ SELECT ascii($1) | Bind _ _ 0xe9 | Execute
        SELECT chr(8364)
        SET NAMES 'win1252'; SELECT chr(8364)
        SET client_encoding = sql_ascii; SELECT chr(8364)
        SET client_encoding = klingon"#
}

#[test]
fn an_error_points_at_a_character_of_the_whole_text() {
    let stand = Stand::shared();
    for sql in ["SELECT 'été', missing FROM person", "SELECT 'é'; SELECT * FROM nowhere", "SELECT 'é' +"] {
        let [expected, actual] = [stand.reference(), stand.gateway.connect("pg")].map(|mut client| {
            client.failure(sql).whole.split('\0').find(|field| field.starts_with('P')).unwrap().to_owned()
        });
        assert_eq!(actual, expected, "{sql}");
    }
}

#[test]
fn a_login_reports_the_settings_that_postgres_does() {
    let stand = Stand::shared();
    let [expected, actual] = [stand.reference(), stand.gateway.connect("pg")].map(|client| {
        let own = ["is_superuser", "server_version", "session_authorization"];
        let reports = essence(&client.greeting).into_iter().filter(|line| line.starts_with('S'));
        let without_own_value =
            |line: String| own.iter().find(|name| line.contains(*name)).map_or(line, |name| (*name).into());
        reports.map(without_own_value).collect::<Vec<_>>()
    });
    assert_eq!(actual, expected);
}
