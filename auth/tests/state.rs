//! The state in a folder, through the public interface.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use scrim_auth::{Error, NewUser, State};
use sqlx::{AnyConnection, Connection, Executor};
use tempfile::tempdir;
use tokio::task::JoinSet;

fn new_user(name: &str) -> NewUser {
    NewUser { name: name.into(), password: "tangerine-dream".into(), ..NewUser::default() }
}

async fn tamper(folder: &Path, sql: &'static str) {
    let url = format!("sqlite://{}/state.sqlite", folder.display());
    AnyConnection::connect(&url).await.unwrap().execute(sql).await.unwrap();
}

#[tokio::test]
async fn users_and_keys_outlive_a_restart() {
    let parent = tempdir().unwrap();
    let folder = parent.path().join("odd name?#%41é/state");
    let first = State::open(&folder).await.unwrap();
    let grants = ["sales", "crm", "sales"].map(String::from).into();
    first.add_user(NewUser { grants, workspaces: vec!["lab".into()], admin: true, ..new_user("zoë") }).await.unwrap();
    first.add_user(new_user("ann")).await.unwrap();
    first.close().await;

    let second = State::open(&folder).await.unwrap();
    let [ann, zoe] = second.users().await.unwrap().try_into().unwrap();
    assert_eq!(zoe.grants, ["crm", "sales"]);
    assert_eq!(zoe.workspaces, ["lab"]);
    assert!(zoe.admin && !ann.admin && ann.grants.is_empty());
    assert_ne!(ann.verifier.salt, zoe.verifier.salt);
    assert_eq!(second.user("zoë").await.unwrap(), Some(zoe));
    for stranger in ["Ann", "", "ann\0"] {
        assert_eq!(second.user(stranger).await.unwrap(), None);
    }
    assert_eq!(first.masking_key().expose(), second.masking_key().expose());
    assert_eq!(first.decoy_verifier("eve"), second.decoy_verifier("eve"));
    assert!(!String::from_utf8_lossy(&fs::read(folder.join("state.sqlite")).unwrap()).contains("tangerine"));
}

#[tokio::test]
async fn keys_and_decoys_differ_between_states() {
    let folders = [tempdir().unwrap(), tempdir().unwrap()];
    let (one, other) = (State::open(folders[0].path()).await.unwrap(), State::open(folders[1].path()).await.unwrap());
    assert_ne!(one.masking_key().expose(), other.masking_key().expose());
    assert_ne!(one.decoy_verifier("eve").salt, other.decoy_verifier("eve").salt);
    assert_ne!(one.decoy_verifier("eve").salt, one.decoy_verifier("mallory").salt);
    assert_eq!(format!("{:?}", one.masking_key()), "MaskingKey(<secret>)");
}

#[tokio::test(flavor = "multi_thread")]
async fn racing_first_starts_agree() {
    let parent = tempdir().unwrap();
    let mut starts = JoinSet::new();
    for _ in 0..8 {
        let folder = parent.path().join("state");
        starts.spawn(async move {
            let state = State::open(folder).await.unwrap();
            (*state.masking_key().expose(), state.add_user(new_user("ann")).await)
        });
    }
    let outcomes = starts.join_all().await;
    assert!(outcomes.iter().all(|(key, _)| *key == outcomes[0].0));
    assert_eq!(outcomes.iter().filter(|(_, added)| added.is_ok()).count(), 1);
    assert_eq!(outcomes.iter().filter(|(_, added)| matches!(added, Err(Error::UserExists(_)))).count(), 7);
}

#[tokio::test]
async fn a_refused_user_changes_nothing() {
    let folder = tempdir().unwrap();
    let state = State::open(folder.path()).await.unwrap();
    state.add_user(new_user("ann")).await.unwrap();
    let before = state.users().await.unwrap();
    for (user, reason) in [
        (NewUser { grants: vec!["crm".into()], ..new_user("ann") }, "already exists"),
        (new_user(""), "user name is empty"),
        (new_user(&"x".repeat(64)), "longer than 63"),
        (new_user("a\0b"), "control character"),
        (new_user("Bearer"), "reserved"),
        (NewUser { password: Vec::new(), ..new_user("bob") }, "password is empty"),
        (NewUser { grants: vec![String::new()], ..new_user("bob") }, "service name is empty"),
        (NewUser { workspaces: vec!["pg".into()], ..new_user("bob") }, "reserved"),
    ] {
        let message = state.add_user(user).await.unwrap_err().to_string();
        assert!(message.contains(reason), "{message}");
    }
    assert_eq!(state.users().await.unwrap(), before);
}

#[tokio::test]
async fn only_the_owner_can_read_the_folder() {
    let folder = tempdir().unwrap();
    fs::set_permissions(folder.path(), fs::Permissions::from_mode(0o755)).unwrap();
    State::open(folder.path()).await.unwrap();
    let mode = |path: &Path| fs::metadata(path).unwrap().permissions().mode() & 0o777;
    assert_eq!((mode(folder.path()), mode(&folder.path().join("state.sqlite"))), (0o700, 0o600));
}

#[tokio::test]
async fn a_damaged_key_or_a_newer_format_is_refused() {
    let folder = tempdir().unwrap();
    State::open(folder.path()).await.unwrap();
    tamper(folder.path(), "UPDATE scrim_key SET secret = 'AAAA'").await;
    assert!(matches!(State::open(folder.path()).await, Err(Error::Damaged(_))));
    tamper(folder.path(), "INSERT INTO scrim_format VALUES (999)").await;
    assert!(matches!(State::open(folder.path()).await, Err(Error::NewerFormat { found: 999, .. })));
}

#[tokio::test]
async fn a_bad_location_is_refused_without_being_quoted() {
    for location in [
        "postgres://ann:tangerine@db.invalid:port/state",
        "postgres://ann:12/tangerine@db.invalid/state",
        "postgres://db.invalid/state?sslpassword=tangerine",
        "mysql://ann:tangerine@db.invalid/state",
        "host=db.invalid password=tangerine",
    ] {
        let error = State::open(location).await.unwrap_err();
        assert!(matches!(error, Error::Invalid(_)), "{error}");
        assert!(!format!("{error} {error:?}").contains("tangerine"), "{error}");
    }
}
