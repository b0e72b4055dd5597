//! The part of a connection that other threads reach: a running query, a cancel request, another connection.

mod functions;
mod registry;

use std::net::IpAddr;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::task::{Context as TaskContext, Poll};

use futures::task::AtomicWaker;
pub use registry::{Registration, Registry};
pub use scrim_planner::NEUTRAL_DATABASE;
use scrim_planner::{Rights, Scope};
use scrim_types::{Context, Result, TimeZone};

use crate::settings::{self, Settings};

pub struct Identity {
    pub rights: Arc<Rights>,
    pub database: String,
    pub address: Option<IpAddr>,
}

/// Named as PostgreSQL names the process that serves a connection.
pub struct Backend {
    pub pid: i32,
    /// Proves that a cancel request comes from this connection's client.
    pub secret: i32,
    pub identity: Identity,
    started: i64,
    registry: Arc<Registry>,
    settings: Mutex<Settings>,
    activity: Mutex<Activity>,
    cancelled: AtomicBool,
    terminated: AtomicBool,
    waker: AtomicWaker,
}

/// What `pg_stat_activity` shows.
#[derive(Clone)]
pub struct Activity {
    pub state: &'static str,
    /// The last statement, and when it began.
    pub query: Option<(Arc<str>, i64)>,
}

/// No lock here guards an invariant that a panic could break halfway.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Backend {
    pub fn settings(&self) -> MutexGuard<'_, Settings> {
        lock(&self.settings)
    }

    pub fn activity(&self) -> MutexGuard<'_, Activity> {
        lock(&self.activity)
    }

    /// What the planner needs to know of the user and the present settings.
    pub fn scope(self: &Arc<Self>) -> Result<Scope> {
        let settings = self.settings();
        let context = Context {
            zone: TimeZone::parse(settings.get("TimeZone"))?,
            date_style: settings.get("DateStyle").parse()?,
            interval_style: settings.get("IntervalStyle").parse()?,
            extra_float_digits: settings.get("extra_float_digits").parse().unwrap_or(1),
            bytea_output: settings.get("bytea_output").parse()?,
            session: Some(self.clone()),
            ..Context::default()
        };
        let Identity { rights, database, .. } = &self.identity;
        let schemas = settings::names(settings.get("search_path")).unwrap_or_default().into_iter();
        Ok(Scope::new(scrim_planner::Settings {
            rights: rights.clone(),
            database: database.clone(),
            search_path: schemas.map(|schema| if schema == "$user" { rights.user.clone() } else { schema }).collect(),
            pushdown: settings.get("scrim.pushdown") == "on",
            row_limit: settings.get("scrim.row_limit").parse().ok(),
            context,
        }))
    }

    /// Asks that the running statement stop.
    pub fn cancel(&self) {
        self.cancelled.store(true, Ordering::Release);
        self.waker.wake();
    }

    /// Whether a cancel was asked for since the last call.
    pub fn take_cancel(&self) -> bool {
        self.cancelled.load(Ordering::Acquire) && self.cancelled.swap(false, Ordering::AcqRel)
    }

    /// Asks that the connection end.
    pub fn terminate(&self) {
        self.terminated.store(true, Ordering::Release);
        self.waker.wake();
    }

    /// Ready once the connection is to end. The task that polls this is woken by a cancel too.
    pub fn poll_terminated(&self, context: &mut TaskContext) -> Poll<()> {
        self.waker.register(context.waker());
        if self.terminated.load(Ordering::Acquire) { Poll::Ready(()) } else { Poll::Pending }
    }
}
