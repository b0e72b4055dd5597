//! Bearer tokens of an OIDC issuer. The issuer is a mock on loopback, with real keys.

use std::process::Command;
use std::sync::{Arc, Mutex};

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use jsonwebtoken::{Algorithm, EncodingKey, Header, get_current_timestamp};
use ring::rand::SystemRandom;
use ring::rsa::PublicKeyComponents;
use ring::signature::{ECDSA_P256_SHA256_FIXED_SIGNING as P256, EcdsaKeyPair, KeyPair, RsaKeyPair};
use scrim_tests::hop::Project;
use scrim_tests::{Answer, Gateway, READER, eventually, free_port, succeed};
use serde_json::{Value, json};

use crate::http;
use crate::shop::{bear, refusal, shop};

struct Key {
    header: Header,
    private: EncodingKey,
    public: Value,
}

fn base64(bytes: impl AsRef<[u8]>) -> String {
    BASE64_URL_SAFE_NO_PAD.encode(bytes)
}

impl Key {
    fn new(id: &str, algorithm: Algorithm, private: EncodingKey, mut public: Value) -> Self {
        public["kid"] = id.into();
        Self { header: Header { kid: Some(id.into()), ..Header::new(algorithm) }, private, public }
    }

    fn elliptic(id: &str) -> Self {
        let der = EcdsaKeyPair::generate_pkcs8(&P256, &SystemRandom::new()).unwrap();
        let pair = EcdsaKeyPair::from_pkcs8(&P256, der.as_ref(), &SystemRandom::new()).unwrap();
        let (x, y) = pair.public_key().as_ref()[1..].split_at(32);
        let public = json!({"kty": "EC", "crv": "P-256", "x": base64(x), "y": base64(y)});
        Self::new(id, Algorithm::ES256, EncodingKey::from_ec_der(der.as_ref()), public)
    }

    fn rsa(id: &str) -> Self {
        let make = "openssl genrsa 2048 | openssl rsa -traditional -outform DER | od -An -v -tu1";
        let der = succeed(Command::new("sh").args(["-c", make]));
        let der: Vec<u8> = der.split_whitespace().map(|byte| byte.parse().unwrap()).collect();
        let PublicKeyComponents::<Vec<u8>> { n, e } = RsaKeyPair::from_der(&der).unwrap().public().into();
        let public = json!({"kty": "RSA", "use": "sig", "alg": "RS256", "n": base64(n), "e": base64(e)});
        Self::new(id, Algorithm::RS256, EncodingKey::from_rsa_der(&der), public)
    }

    fn sign(&self, claims: &Value) -> String {
        jsonwebtoken::encode(&self.header, claims, &self.private).unwrap()
    }
}

struct Issuer {
    url: String,
    published: Arc<Mutex<Value>>,
}

impl Issuer {
    fn start(keys: Value) -> Self {
        let published = Arc::new(Mutex::new(keys));
        let keys = published.clone();
        let url = http::serve(move |url, path, _| match path {
            "/keys" => json!({"keys": *keys.lock().unwrap()}).to_string(),
            _ => json!({"issuer": url, "jwks_uri": format!("{url}/keys")}).to_string(),
        });
        Self { url, published }
    }

    /// Sound claims, but for `changes`, where null takes a claim out.
    fn claims(&self, changes: Value) -> Value {
        let mut claims =
            json!({"iss": self.url, "aud": ["other", "scrim"], "sub": "ana", "exp": get_current_timestamp() + 3600});
        let all = claims.as_object_mut().unwrap();
        all.extend(changes.as_object().unwrap().clone());
        all.retain(|_, value| !value.is_null());
        claims
    }
}

fn trusting(project: &Project, issuer: &str) -> Gateway {
    let flags = "--oidc-audience scrim --oidc-grant depot --oidc-roles-claim groups --oidc-attribute region=region";
    Gateway::start_with(
        project,
        None,
        &["--oidc-issuer", issuer].into_iter().chain(flags.split(' ')).collect::<Vec<_>>(),
    )
}

#[test]
fn only_a_sound_token_of_the_issuer_logs_in() {
    let (project, rsa, elliptic) = (shop(), Key::rsa("r"), Key::elliptic("e"));
    let shared =
        Key::new("s", Algorithm::HS256, EncodingKey::from_secret(b"key"), json!({"kty": "oct", "k": base64("key")}));
    let issuer = Issuer::start(json!([{"kty": "novel"}, rsa.public, elliptic.public, shared.public]));
    let (gateway, now, sound) = (trusting(&project, &issuer.url), get_current_timestamp(), issuer.claims(json!({})));
    let many_groups = json!({"groups": (0..1000).map(|number| format!("group-{number}")).collect::<Vec<_>>()});
    for token in [rsa.sign(&sound), elliptic.sign(&issuer.claims(many_groups))] {
        let mut client = bear(&gateway, &token).unwrap();
        assert_eq!(client.lines("SELECT current_user, count(*) FROM depot.t"), ["ana|3"]);
        assert_eq!(client.failure("TABLE shop.t").code, "42P01");
    }
    let with = |changes| rsa.sign(&issuer.claims(changes));
    for (token, reason) in [
        (with(json!({"exp": now - 1})), "has expired"),
        (with(json!({"exp": null})), "lacks exp"),
        (with(json!({"aud": null})), "lacks exp, iss or aud"),
        (with(json!({"nbf": now + 3000})), "not valid yet"),
        (with(json!({"aud": "other"})), "another audience"),
        (with(json!({"iss": "https://issuer.invalid"})), "another issuer's"),
        (with(json!({"sub": null})), "names its user"),
        (with(json!({"sub": READER})), "a user of the state"),
        (with(json!({"groups": [["nested"]]})), "roles are not strings"),
        (with(json!({"region": ["north", "south"]})), "not a single value"),
        (Key::elliptic("e").sign(&sound), "signature is wrong"),
        (Key::elliptic("unknown").sign(&sound), "no key"),
        (shared.sign(&sound), "not signed with a private key"),
        (format!("{}.{}.", base64(r#"{"alg":"none"}"#), base64(sound.to_string())), "malformed"),
    ] {
        assert_eq!(refusal(bear(&gateway, &token)), "28P01", "{reason}");
        let log = gateway.log();
        assert!(log.lines().last().unwrap().contains(reason) && !log.contains(&token), "{reason}: {log}");
    }
}

#[test]
fn a_rotated_key_is_found_and_the_withdrawn_one_forgotten() {
    let (project, old, new) = (shop(), Key::elliptic("old"), Key::elliptic("new"));
    let issuer = Issuer::start(json!([old.public]));
    let (gateway, claims) = (trusting(&project, &issuer.url), issuer.claims(json!({})));
    bear(&gateway, &old.sign(&claims)).unwrap();
    *issuer.published.lock().unwrap() = json!([new.public]);
    bear(&gateway, &new.sign(&claims)).unwrap();
    assert_eq!(refusal(bear(&gateway, &old.sign(&claims))), "28P01");
}

#[test]
fn a_connection_ends_with_its_token_or_when_the_state_takes_its_name() {
    let (project, key) = (shop(), Key::elliptic("k"));
    let issuer = Issuer::start(json!([key.public]));
    let gateway = trusting(&project, &issuer.url);
    let client = bear(&gateway, &key.sign(&issuer.claims(json!({})))).unwrap();
    gateway.manage("user add ana --no-password");
    assert_eq!(client.last_words(), "28000");

    let expiry = get_current_timestamp() + 10;
    let mut client = bear(&gateway, &key.sign(&issuer.claims(json!({"sub": "bo", "exp": expiry})))).unwrap();
    eventually(|| get_current_timestamp() >= expiry);
    client.begin("SELECT 1").unwrap();
    assert_eq!(Answer::of(&[client.receive().unwrap()]).unwrap_err().code, "28000");
}

#[test]
fn an_issuer_that_is_down_or_another_lets_no_token_in_and_passwords_still_work() {
    let (project, key) = (shop(), Key::elliptic("k"));
    let issuer = Issuer::start(json!([key.public]));
    for url in [format!("http://127.0.0.1:{}", free_port()), format!("{}/realm", issuer.url)] {
        let gateway = trusting(&project, &url);
        assert_eq!(refusal(bear(&gateway, &key.sign(&issuer.claims(json!({"iss": url}))))), "28P01");
        assert!(gateway.log().contains("cannot read the OIDC issuer's keys"));
        gateway.connect("shop");
    }
}

#[test]
fn required_claims_decide_who_logs_in() {
    let (project, key) = (shop(), Key::elliptic("k"));
    let issuer = Issuer::start(json!([key.public]));
    let flags = "--oidc-audience scrim --oidc-grant depot --oidc-require-claim hd=a.example \
                 --oidc-require-claim hd=b.example --oidc-require-claim org.teams=data --oidc-issuer";
    let gateway = Gateway::start_with(&project, None, &flags.split(' ').chain([&*issuer.url]).collect::<Vec<_>>());
    let logs_in = |claims| bear(&gateway, &key.sign(&issuer.claims(claims))).is_ok();
    assert!(logs_in(json!({"hd": "b.example", "org": {"teams": ["sales", "data"]}})));
    assert!(!logs_in(json!({"hd": "c.example", "org": {"teams": "data"}})));
    assert!(!logs_in(json!({"hd": "a.example"})));
    assert!(gateway.log().contains("lacks a required claim"));
}

#[test]
fn a_token_whose_groups_are_left_out_is_refused_with_the_cause() {
    let (project, key) = (shop(), Key::elliptic("k"));
    let issuer = Issuer::start(json!([key.public]));
    let gateway = trusting(&project, &issuer.url);
    for claims in [json!({"_claim_names": {"groups": "src1"}}), json!({"hasgroups": true})] {
        assert_eq!(refusal(bear(&gateway, &key.sign(&issuer.claims(claims)))), "28P01");
        assert!(gateway.log().lines().last().unwrap().contains("too many groups"));
    }
}

/// No token is shown, so no issuer is contacted.
#[test]
fn an_issuer_that_anyone_can_join_needs_a_required_claim() {
    let project = shop();
    // A gateway that gets past its flags ends at this port.
    let taken = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let failure = |issuer: &str, more: &[&str]| {
        let listen = taken.local_addr().unwrap().to_string();
        let flags =
            ["serve", "--state", "state", "--listen", &listen, "--oidc-audience", "scrim", "--oidc-issuer", issuer];
        project.run(&[&flags, more].concat()).unwrap_err()
    };
    for issuer in [
        "https://accounts.google.com",
        "https://Accounts.Google.com:443/",
        "https://token.actions.githubusercontent.com",
        "https://gitlab.com",
        "https://login.microsoftonline.com/common/v2.0",
        "https://login.microsoftonline.com/9188040d-6c67-4c5b-b112-36a304b66dad/v2.0",
        "https://appleid.apple.com",
    ] {
        assert!(failure(issuer, &[]).contains("anyone can get a token"), "{issuer}");
    }
    let with = |claim| failure("https://accounts.google.com", &["--oidc-require-claim", claim]).contains("anyone can");
    assert_eq!(["email_verified=true", "hd=a.example"].map(with), [true, false]);
}
