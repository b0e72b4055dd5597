//! The server's certificate, as psql sees it.

use std::fs;
use std::process::Command;

use scrim_tests::{Gateway, PASSWORD, Postgres, READER, eventually, succeed};

use crate::shop::shop;

#[test]
fn a_renewed_certificate_is_served_and_a_broken_one_is_not() {
    let (project, folder) = (shop(), tempfile::tempdir().unwrap());
    let file = |name: &str| folder.path().join(name).display().to_string();
    for (name, key) in [("old", "rsa:2048"), ("new", "ec -pkeyopt ec_paramgen_curve:P-384 -sha384")] {
        let request = format!("req -x509 -nodes -subj /CN={name} -addext subjectAltName=IP:127.0.0.1 -newkey {key}");
        let files = ["-out", &file(&format!("{name}.crt")), "-keyout", &file(&format!("{name}.key"))];
        succeed(Command::new("openssl").args(request.split(' ')).args(files));
    }
    let install = |name, kind| fs::copy(file(&format!("{name}.{kind}")), file(&format!("server.{kind}"))).unwrap();
    install("old", "crt");
    install("old", "key");
    let gateway =
        Gateway::start_with(&project, None, &["--tls-cert", &file("server.crt"), "--tls-key", &file("server.key")]);
    let logs_in = |login: &str, trusted: &str, binding: &str| {
        let options = format!("sslmode=verify-full&sslrootcert={}&channel_binding={binding}", file(trusted));
        let url = format!("postgresql://{login}@127.0.0.1:{}/shop?{options}", gateway.port);
        Command::new(Postgres::program("psql")).args(["-XAtc", "SELECT 1", &url]).output().unwrap().stdout == b"1\n"
    };
    let served = || ["old.crt", "new.crt"].map(|trusted| logs_in(&format!("{READER}:{PASSWORD}"), trusted, "require"));

    install("new", "crt");
    eventually(|| gateway.log().contains("the last good certificate is still served"));
    assert_eq!(served(), [true, false]);
    install("new", "key");
    eventually(|| gateway.log().contains("reloaded the certificate"));
    assert_eq!(served(), [false, true]);
    assert!(logs_in(&format!("bearer:{}", gateway.manage("token issue reader")), "new.crt", "disable"));
}
