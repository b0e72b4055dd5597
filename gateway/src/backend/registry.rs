//! The connections that are logged in.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use scrim_sql::quote_name;
use scrim_types::{Result, bail, datetime};

use super::{Activity, Backend, Identity, NEUTRAL_DATABASE, lock};
use crate::settings::Settings;

pub struct Registry {
    capacity: usize,
    pub started: i64,
    backends: Mutex<BTreeMap<i32, Arc<Backend>>>,
}

/// Keeps a backend listed until it is dropped.
pub struct Registration(pub Arc<Backend>);

impl Drop for Registration {
    fn drop(&mut self) {
        lock(&self.0.registry.backends).remove(&self.0.pid);
    }
}

impl Registry {
    pub fn new(capacity: usize) -> Arc<Self> {
        Arc::new(Self { capacity, started: datetime::now(), backends: Mutex::default() })
    }

    /// `parameters` are those of the client's startup message.
    pub fn register(self: &Arc<Self>, identity: Identity, parameters: &[(String, String)]) -> Result<Registration> {
        let mut settings = Settings::default();
        settings.preset("session_authorization", &identity.rights.user);
        settings.preset("max_connections", &self.capacity.to_string());
        if identity.database != NEUTRAL_DATABASE {
            settings.preset("search_path", &format!("{}, public", quote_name(&identity.database)));
        }
        settings.start_with(parameters)?;

        let mut backends = lock(&self.backends);
        if backends.len() >= self.capacity {
            bail!(TOO_MANY_CONNECTIONS, "sorry, too many clients already");
        }
        // At random, since a count would tell one user how often the others connect.
        let pid = loop {
            let pid = rand::random_range(1..=i32::MAX);
            if !backends.contains_key(&pid) {
                break pid;
            }
        };
        let backend = Arc::new(Backend {
            pid,
            secret: rand::random(),
            identity,
            started: datetime::now(),
            registry: self.clone(),
            settings: Mutex::new(settings),
            activity: Mutex::new(Activity { state: "idle", query: None }),
            cancelled: false.into(),
            terminated: false.into(),
            waker: Default::default(),
        });
        backends.insert(pid, backend.clone());
        Ok(Registration(backend))
    }

    pub fn find(&self, pid: i32) -> Option<Arc<Backend>> {
        lock(&self.backends).get(&pid).cloned()
    }

    pub fn all(&self) -> Vec<Arc<Backend>> {
        lock(&self.backends).values().cloned().collect()
    }
}
