//! Connections to one source, kept between statements.
//!
//! A reloaded project has new pools while statements still run on the old ones. So the limit belongs to the
//! source's name, in a [`Gate`] that all its pools share.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicU16, AtomicUsize, Ordering};
use std::sync::{Arc, LazyLock, Mutex, MutexGuard, OnceLock, PoisonError, Weak};
use std::time::{Duration, Instant};

use opentelemetry::KeyValue;
use scrim_types::{Result, error};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

pub const DEFAULT_SOURCE_CONNECTIONS: u16 = 40;
const MAX_WAIT: Duration = Duration::from_secs(30);
const MAX_IDLE: Duration = Duration::from_secs(300);
const SWEEP_INTERVAL: Duration = Duration::from_secs(10);

static LIMIT: AtomicU16 = AtomicU16::new(DEFAULT_SOURCE_CONNECTIONS);
static GATES: LazyLock<Mutex<BTreeMap<String, Arc<Gate>>>> = LazyLock::new(|| {
    gauge("scrim.source.connections", "Connections to a source that are in use", |gate| {
        gate.limit - gate.permits.available_permits()
    });
    gauge("scrim.source.waiting", "Requests for a connection to a source that wait", |gate| {
        gate.waiting.load(Ordering::Relaxed)
    });
    Mutex::default()
});

/// For the whole process. It holds for the sources that have not been contacted yet.
pub fn limit_source_connections(limit: u16) {
    LIMIT.store(limit, Ordering::Relaxed);
}

/// Whether a statement is waiting for a connection to the source of this name.
pub fn has_waiters(source: &str) -> bool {
    lock(&GATES).get(source).is_some_and(|gate| gate.waiting.load(Ordering::Relaxed) > 0)
}

fn gauge(name: &'static str, about: &'static str, read: fn(&Gate) -> usize) {
    let meter = opentelemetry::global::meter("scrim");
    let gauge = meter.u64_observable_gauge(name).with_description(about);
    let gauge = gauge.with_callback(move |gauge| {
        for (source, gate) in lock(&GATES).iter() {
            gauge.observe(read(gate) as u64, &[KeyValue::new("source", source.clone())]);
        }
    });
    gauge.build();
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

struct Gate {
    limit: usize,
    permits: Arc<Semaphore>,
    waiting: AtomicUsize,
    shelves: Mutex<Vec<Weak<dyn Shelf>>>,
}

/// The idle connections of one pool, whatever their kind.
trait Shelf: Send + Sync {
    fn close_idle_for(&self, time: Duration);
}

/// The one used last is at the end.
type Idle<C> = Mutex<Vec<(C, Instant)>>;

impl<C: Send> Shelf for Idle<C> {
    fn close_idle_for(&self, time: Duration) {
        lock(self).retain(|(_, since)| since.elapsed() < time);
    }
}

impl Gate {
    /// Must be called inside a runtime.
    fn join(name: &str, shelf: Weak<dyn Shelf>) -> Arc<Self> {
        let new = || {
            let limit = usize::from(LIMIT.load(Ordering::Relaxed));
            let (waiting, shelves) = Default::default();
            Arc::new(Self { limit, permits: Arc::new(Semaphore::new(limit)), waiting, shelves })
        };
        let gate = lock(&GATES).entry(name.to_owned()).or_insert_with(new).clone();
        lock(&gate.shelves).push(shelf.clone());
        tokio::spawn(async move {
            while shelf.upgrade().map(|shelf| shelf.close_idle_for(MAX_IDLE)).is_some() {
                tokio::time::sleep(SWEEP_INTERVAL).await;
            }
        });
        gate
    }

    async fn wait(&self, name: &str) -> Result<OwnedSemaphorePermit> {
        struct Waiting<'a>(&'a AtomicUsize);
        impl Drop for Waiting<'_> {
            fn drop(&mut self) {
                self.0.fetch_sub(1, Ordering::Relaxed);
            }
        }
        self.waiting.fetch_add(1, Ordering::Relaxed);
        let _waiting = Waiting(&self.waiting);
        let permit = tokio::time::timeout(MAX_WAIT, self.permits.clone().acquire_owned()).await;
        permit.ok().and_then(Result::ok).ok_or_else(|| {
            error!(TOO_MANY_CONNECTIONS, "all {} connections to source \"{name}\" are busy", self.limit)
                .with_hint("Close cursors that are not needed, or start the gateway with more --source-connections.")
        })
    }

    /// Idle connections hold no permit, so those of the other pools must go before one more is opened.
    fn close_all_but(&self, own: &Weak<dyn Shelf>) {
        let mut shelves = lock(&self.shelves);
        shelves.retain(|shelf| shelf.strong_count() > 0);
        let others = shelves.iter().filter(|shelf| !shelf.ptr_eq(own)).filter_map(Weak::upgrade);
        others.for_each(|shelf| shelf.close_idle_for(Duration::ZERO));
    }
}

pub struct Pool<C> {
    idle: Arc<Idle<C>>,
    gate: OnceLock<Arc<Gate>>,
}

/// A connection in use. Unless it is handed back whole, it is closed: doubt means discard.
pub struct Lease<C> {
    pub connection: C,
    /// It sat in the pool, so the source may have closed it meanwhile.
    pub reused: bool,
    _permit: OwnedSemaphorePermit,
}

impl<C: Send + 'static> Pool<C> {
    pub fn new() -> Self {
        Self { idle: Arc::default(), gate: OnceLock::new() }
    }

    /// `connect` is awaited only if no connection is idle.
    pub async fn lease<F: Future<Output = Result<C>>>(
        &self,
        name: &str,
        connect: impl FnOnce() -> F,
    ) -> Result<Lease<C>> {
        let gate = self.gate(name);
        let permit = match gate.permits.clone().try_acquire_owned() {
            Ok(permit) => permit,
            Err(_) => Box::pin(gate.wait(name)).await?,
        };
        self.take(gate, permit, connect).await
    }

    /// Never waits, and leaves half of the connections to statements that need them.
    pub async fn lease_spare<F: Future<Output = Result<C>>>(
        &self,
        name: &str,
        connect: impl FnOnce() -> F,
    ) -> Option<Lease<C>> {
        let gate = Some(self.gate(name)).filter(|gate| gate.permits.available_permits() * 2 > gate.limit)?;
        self.take(gate, gate.permits.clone().try_acquire_owned().ok()?, connect).await.ok()
    }

    fn shelf(&self) -> Weak<dyn Shelf> {
        Arc::downgrade(&self.idle) as _
    }

    fn gate(&self, name: &str) -> &Gate {
        self.gate.get_or_init(|| Gate::join(name, self.shelf()))
    }

    async fn take<F: Future<Output = Result<C>>>(
        &self,
        gate: &Gate,
        permit: OwnedSemaphorePermit,
        connect: impl FnOnce() -> F,
    ) -> Result<Lease<C>> {
        if let Some((connection, _)) = lock(&self.idle).pop() {
            return Ok(Lease { connection, reused: true, _permit: permit });
        }
        gate.close_all_but(&self.shelf());
        Ok(Lease { connection: Box::pin(connect()).await?, reused: false, _permit: permit })
    }

    pub fn release(&self, lease: Lease<C>) {
        lock(&self.idle).push((lease.connection, Instant::now()));
    }
}
