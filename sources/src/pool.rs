//! Connections to one source, kept between statements.

use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use scrim_types::{Result, error};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

const MAX_CONNECTIONS: usize = 40;
const MAX_WAIT: Duration = Duration::from_secs(30);
const MAX_IDLE: Duration = Duration::from_secs(300);

pub struct Pool<C> {
    /// The one used last is at the end.
    idle: Mutex<Vec<(C, Instant)>>,
    permits: Arc<Semaphore>,
}

/// A connection in use. Unless it is handed back whole, it is closed: doubt means discard.
pub struct Lease<C> {
    pub connection: C,
    /// It sat in the pool, so the source may have closed it meanwhile.
    pub reused: bool,
    _permit: OwnedSemaphorePermit,
}

impl<C> Pool<C> {
    pub fn new() -> Self {
        Self { idle: Mutex::default(), permits: Arc::new(Semaphore::new(MAX_CONNECTIONS)) }
    }

    /// `connect` is awaited only if no connection is idle.
    pub async fn lease<F: Future<Output = Result<C>>>(
        &self,
        name: &str,
        connect: impl FnOnce() -> F,
    ) -> Result<Lease<C>> {
        let permit = match self.permits.clone().try_acquire_owned() {
            Ok(permit) => permit,
            Err(_) => match tokio::time::timeout(MAX_WAIT, self.permits.clone().acquire_owned()).await {
                Ok(Ok(permit)) => permit,
                _ => {
                    return Err(error!(
                        TOO_MANY_CONNECTIONS,
                        "all {MAX_CONNECTIONS} connections to source \"{name}\" are busy"
                    ));
                }
            },
        };
        let idle = self.idle.lock().unwrap_or_else(PoisonError::into_inner).pop();
        Ok(match idle {
            Some((connection, _)) => Lease { connection, reused: true, _permit: permit },
            None => Lease { connection: Box::pin(connect()).await?, reused: false, _permit: permit },
        })
    }

    pub fn release(&self, lease: Lease<C>) {
        let (mut idle, now) = (self.idle.lock().unwrap_or_else(PoisonError::into_inner), Instant::now());
        if idle.first().is_some_and(|(_, since)| now - *since > MAX_IDLE) {
            idle.remove(0);
        }
        idle.push((lease.connection, now));
    }
}
