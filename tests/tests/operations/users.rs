//! Users and issued tokens. No test here waits after a command: its change must hold as soon as it returns.

use scrim_tests::{Answer, Client, Gateway, PASSWORD, READER, eventually, manage, message};
use serde_json::{Value, json};

use crate::shop::{ENDLESS_ROWS, ENDLESS_WORK, await_running, bear, log_in, refusal, shop};

#[test]
fn users_are_listed_as_they_were_added_and_changed() {
    let folder = tempfile::tempdir().unwrap();
    let run = |words| manage(folder.path().join("state"), words);
    assert!(run("user list").unwrap_err().contains("no state"));
    run("user add ana --password-stdin --grant a --role r --role s --attribute k=1=2 --attribute old=x --admin")
        .unwrap();
    run("user add bo --no-password --attribute note=\u{1b}[2J").unwrap();
    run("user change ana --grant b --revoke a --remove-role r --remove-attribute old --no-admin").unwrap();
    for (words, cause) in [
        ("user change ana --grant c --revoke a", "has no grant \"a\""),
        ("user change ana", "what to change"),
        ("user change ana --attribute k=1 --attribute k=2", "twice"),
        ("user change ana --attribute k", "a name, = and a value"),
        ("user change eve --admin", "no user \"eve\""),
        ("user remove eve", "no user \"eve\""),
        ("token issue eve", "no user \"eve\""),
        ("token issue ana --expires-in 0", "from one second"),
        ("token revoke 00", "no token"),
    ] {
        let error = run(words).unwrap_err();
        assert!(error.contains(cause), "{words}: {error}");
    }
    let listed: Value = serde_json::from_str(&run("user list --format json").unwrap()).unwrap();
    let ana = json!({
        "name": "ana", "password": true, "admin": false,
        "grants": ["b"], "roles": ["s"], "attributes": {"k": "1=2"}, "workspaces": [],
    });
    assert_eq!(listed[0], ana);
    let table = [
        "NAME  PASSWORD  ADMIN  GRANTS  ROLES  ATTRIBUTES      WORKSPACES",
        "ana   yes       no     b       s      k=1=2",
        r"bo    no        no                    note=\u{1b}[2J",
    ];
    assert_eq!(run("user list").unwrap(), table.join("\n"));
}

#[test]
fn a_change_of_grants_reaches_cached_plans_prepared_statements_and_cursors() {
    let project = shop();
    let gateway = Gateway::start(&project);
    let mut client = gateway.connect("scrim");
    client.lines("PREPARE p AS TABLE depot.t; DECLARE c CURSOR WITH HOLD FOR TABLE depot.t; FETCH 1 FROM c");
    client.lines("TABLE depot.t");
    client.send(&[message(b'P', b"named\0TABLE depot.t\0\0\0"), message(b'S', b"")].concat()).unwrap();
    client.until_ready().unwrap();
    let run_named = |client: &mut Client| {
        let messages = [message(b'B', b"\0named\0\0\0\0\0\0\0"), message(b'E', b"\0\0\0\0\0"), message(b'S', b"")];
        client.send(&messages.concat()).unwrap();
        Answer::of(&client.until_ready().unwrap()).map(|answer| answer.rows.len()).map_err(|failure| failure.code)
    };

    gateway.manage("user change reader --revoke depot");
    assert_eq!(run_named(&mut client), Err("42P01".into()));
    for (sql, code) in [("TABLE depot.t", "42P01"), ("EXECUTE p", "42P01"), ("FETCH 1 FROM c", "57014")] {
        assert_eq!(client.failure(sql).code, code, "{sql}");
    }
    assert!(client.lines("SELECT FROM pg_namespace WHERE nspname = 'depot'").is_empty());

    gateway.manage("user change reader --grant depot");
    assert_eq!((run_named(&mut client), client.lines("EXECUTE p").len()), (Ok(3), 3));
}

#[test]
fn a_new_role_or_attribute_has_a_prepared_statement_planned_again() {
    let project = shop();
    let gateway = Gateway::start(&project);
    let (mut client, mut admin) = (gateway.connect("shop"), gateway.connect_as_admin("shop"));
    client.lines("PREPARE p AS TABLE t");
    for (words, is_planned) in [
        ("user change operator --role other", "f"),
        ("user change reader --role analyst", "t"),
        ("user change reader --attribute region=north", "t"),
        ("user change reader --attribute region=south", "t"),
    ] {
        gateway.manage(words);
        client.lines("EXECUTE p");
        let last =
            "SELECT planning_ms IS NOT NULL FROM scrim_statements WHERE usename = 'reader' ORDER BY id DESC LIMIT 1";
        assert_eq!(admin.lines(last), [is_planned], "{words}");
    }
}

#[test]
fn a_change_stops_its_users_running_statement() {
    let project = shop();
    let gateway = Gateway::start(&project);
    let mut client = gateway.connect("shop");
    client.begin(ENDLESS_WORK).unwrap();
    await_running(&gateway, ENDLESS_WORK);
    gateway.manage("user change reader --role restricted");
    let failure = Answer::of(&client.until_ready().unwrap()).unwrap_err();
    assert!(failure.code == "57014" && failure.message.contains("rights"), "{failure}");
    assert_eq!(client.lines("SELECT 1"), ["1"]);
}

#[test]
fn a_new_password_or_a_removal_ends_connections() {
    let project = shop();
    let gateway = Gateway::start(&project);
    let token = gateway.manage("token issue reader");
    let (by_password, mut by_token) = (gateway.connect("shop"), bear(&gateway, &token).unwrap());
    gateway.manage("user change reader --password-stdin");
    assert_eq!(by_password.last_words(), "28000");
    assert_eq!(by_token.lines("SELECT current_user"), [READER]);

    let mut streaming = gateway.connect("shop");
    streaming.begin(ENDLESS_ROWS).unwrap();
    let streaming = std::thread::spawn(|| streaming.last_words());
    gateway.manage("user remove reader");
    assert_eq!([by_token.last_words(), streaming.join().unwrap()], ["28000"; 2]);
    assert_eq!([refusal(log_in(&gateway, READER)), refusal(bear(&gateway, &token))], ["28P01"; 2]);
}

#[test]
fn a_token_has_its_users_rights_until_it_is_revoked() {
    let project = shop();
    let gateway = Gateway::start(&project);
    gateway.manage("user add nightly --no-password --grant depot");
    assert_eq!(refusal(log_in(&gateway, "nightly")), "28P01");
    let token = gateway.manage("token issue nightly --label export");
    let mut client = bear(&gateway, &token).unwrap();
    assert_eq!(client.lines("SELECT current_user, count(*) FROM depot.t"), ["nightly|3"]);
    assert_eq!(client.failure("TABLE shop.t").code, "42P01");
    for wrong in ["", "scrim_", "scrim__", PASSWORD, &token[..token.len() - 1]] {
        assert_eq!(refusal(bear(&gateway, wrong)), "28P01");
    }

    let (listed, secret) = (gateway.manage("token list --format json"), token.rsplit('_').next().unwrap());
    assert!(!listed.contains(secret) && !listed.contains("argon2") && !gateway.log().contains(&secret[..20]));
    let listed: Value = serde_json::from_str(&listed).unwrap();
    assert_eq!([&listed[0]["user"], &listed[0]["label"]], ["nightly", "export"]);
    gateway.manage(&format!("token revoke {}", listed[0]["id"].as_str().unwrap()));
    assert_eq!([client.last_words(), refusal(bear(&gateway, &token))], ["28000", "28P01"]);
}

#[test]
fn an_expired_token_logs_nobody_in() {
    let project = shop();
    let gateway = Gateway::start(&project);
    let token = gateway.manage("token issue reader --expires-in 1s");
    eventually(|| bear(&gateway, &token).is_err());
    assert!(gateway.log().contains("the token has expired"));
}

#[test]
fn parallel_guesses_wait_until_their_logins_time_out_whether_or_not_the_user_exists() {
    let project = shop();
    let gateway = Gateway::start_with(&project, None, &["--login-timeout", "4s"]);
    for name in [READER, "stranger"] {
        let guess = || refusal(Client::try_connect(gateway.port, "scrim", name, "guess"));
        let codes: Vec<_> = std::thread::scope(|scope| {
            let guesses: Vec<_> = (0..12).map(|_| scope.spawn(guess)).collect();
            guesses.into_iter().map(|guess| guess.join().unwrap()).collect()
        });
        // The ninth verdict is due over five seconds after the third.
        assert!(codes.iter().filter(|code| *code == "57014").count() >= 4, "{name}: {codes:?}");
    }
}
