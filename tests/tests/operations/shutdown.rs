//! What a stop signal lets finish.

use std::net::TcpStream;

use scrim_tests::{Gateway, eventually, free_port};

use crate::http::request;
use crate::shop::{ENDLESS_WORK, await_running, shop};

#[test]
fn open_results_and_transactions_finish_and_idle_connections_end() {
    let (project, port) = (shop(), free_port());
    let gateway =
        Gateway::start_with(&project, None, &["--drain-timeout", "1h", "--http-listen", &format!("127.0.0.1:{port}")]);
    let [idle, mut reading, mut in_transaction] = [(); 3].map(|()| gateway.connect("shop"));
    in_transaction.lines("BEGIN");
    // More than the sockets hold, so the statement is still running when the signal comes.
    reading.begin("SELECT repeat('x', 1000) FROM generate_series(1, 50000)").unwrap();
    reading.receive().unwrap();

    gateway.signal("TERM");
    assert_eq!(idle.last_words(), "57P01");
    assert!(TcpStream::connect(("127.0.0.1", gateway.port)).is_err());
    assert_eq!([request(port, "GET /healthz").0, request(port, "GET /readyz").0], [200, 503]);
    assert_eq!(reading.until_ready().unwrap().iter().filter(|(kind, _)| *kind == b'D').count(), 50_000);
    assert_eq!(in_transaction.lines("SELECT count(*) FROM t"), ["3"]);
    in_transaction.lines("COMMIT");
    assert_eq!([reading.last_words(), in_transaction.last_words()], ["57P01"; 2]);
    eventually(|| gateway.has_exited());
}

#[test]
fn the_timeout_or_a_second_signal_ends_what_is_still_running() {
    let project = shop();
    for (timeout, signals) in [("100ms", &["TERM"][..]), ("1h", &["TERM", "INT"])] {
        let gateway = Gateway::start_with(&project, None, &["--drain-timeout", timeout]);
        let mut client = gateway.connect("shop");
        client.begin(ENDLESS_WORK).unwrap();
        await_running(&gateway, ENDLESS_WORK);
        signals.iter().for_each(|name| gateway.signal(name));
        assert_eq!(client.last_words(), "57P01");
        eventually(|| gateway.has_exited());
    }
}
