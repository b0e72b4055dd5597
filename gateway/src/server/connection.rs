//! One connection's life: its login, its loop of messages, and the ways in which its work is stopped.

use std::convert::Infallible;
use std::future::poll_fn;
use std::net::SocketAddr;
use std::panic::AssertUnwindSafe;
use std::pin::pin;
use std::sync::Arc;
use std::task::Poll;
use std::time::Duration;

use bytes::BytesMut;
use futures::FutureExt;
use scrim_types::{Error, Result, error};
use tokio::net::TcpStream;
use tokio::time::{Instant, sleep_until, timeout, timeout_at};

use super::Server;
use crate::backend::{Backend, Registration};
use crate::session::Session;
use crate::wire::{self, Ending, Input, Output, Request, Severity};

const LOGIN_TIMEOUT: Duration = Duration::from_secs(30);
/// How long a client gets to read the error that ends its connection.
const FAREWELL_TIMEOUT: Duration = Duration::from_secs(1);

pub async fn serve(server: Arc<Server>, socket: TcpStream, peer: SocketAddr) {
    // This fails only on a socket that has closed already, which the first read then finds.
    socket.set_nodelay(true).ok();
    let deadline = Instant::now() + LOGIN_TIMEOUT;
    let Ok(Some((socket, startup))) = timeout_at(deadline, server.negotiate(Box::new(socket))).await else { return };
    let (mut input, mut output) = wire::split(socket);
    let login = timeout_at(deadline, async { server.log_in(startup?, peer, &mut input, &mut output).await }).await;
    let (ending, output) = match login {
        Ok(Ok(registration)) => converse(&server, registration, &mut input, output).await,
        Ok(Err(ending)) => (ending, output),
        Err(_) => (error!(QUERY_CANCELED, "canceling authentication due to timeout").into(), output),
    };
    timeout(FAREWELL_TIMEOUT, say_farewell(ending, peer, input, output)).await.ok();
}

/// The session is dropped on return, and with it every stream of rows that was open.
async fn converse(server: &Server, registration: Registration, input: &mut Input, output: Output) -> (Ending, Output) {
    let backend = &registration.0;
    tracing::debug!(pid = backend.pid, user = ?backend.identity.rights.user, "logged in");
    let mut session = match Session::new(server.engine.clone(), backend.clone(), output) {
        Ok(session) => session,
        Err((error, output)) => return (error.into(), output),
    };
    let mut connection = Connection { session: &mut session, watch: Watch { input, backend }, is_skipping: false };
    let ending = tokio::select! {
        biased;
        () = poll_fn(|context| backend.poll_terminated(context)) => {
            error!(ADMIN_SHUTDOWN, "terminating connection due to administrator command").into()
        }
        ended = AssertUnwindSafe(connection.run()).catch_unwind() => match ended {
            Ok(Err(ending)) => ending,
            Err(_) => Error::internal("terminating connection due to an internal error").into(),
        }
    };
    (ending, session.output)
}

async fn say_farewell(ending: Ending, peer: SocketAddr, mut input: Input, mut output: Output) {
    if let Ending::Fatal(error) = &ending {
        tracing::debug!(%peer, code = error.state.code(), "connection ended by an error");
        output.report(Severity::Fatal, error, "");
    }
    if output.close().await.is_ok() && matches!(ending, Ending::Fatal(_)) {
        input.drain().await;
    }
}

struct Connection<'a> {
    session: &'a mut Session,
    watch: Watch<'a>,
    /// After an error in the extended protocol, messages are ignored up to the next Sync.
    is_skipping: bool,
}

impl Connection<'_> {
    async fn run(&mut self) -> Result<Infallible, Ending> {
        self.session.greet()?;
        self.session.output.flush().await?;
        let mut is_idle = true;
        loop {
            let (kind, body) = self.next_message(is_idle).await?;
            if is_idle {
                // A cancel request that came between statements was meant for one that has finished.
                self.watch.backend.take_cancel();
            }
            is_idle = self.answer(Request::decode(kind, &body)?).await?;
            if is_idle {
                self.is_skipping = false;
                self.session.ready()?;
                self.session.output.flush().await?;
            } else {
                self.session.output.flush_if_full().await.map_err(|_| Ending::Gone)?;
            }
        }
    }

    async fn next_message(&mut self, is_idle: bool) -> Result<(u8, BytesMut), Ending> {
        match self.session.idle_timeout().filter(|_| is_idle) {
            None => self.watch.input.message().await,
            Some((limit, state)) => timeout(limit, self.watch.input.message())
                .await
                .map_err(|_| Error::new(state, "terminating connection because it was idle for too long"))?,
        }
    }

    /// True if the message ends a cycle, so that the client now waits for ReadyForQuery.
    async fn answer(&mut self, request: Request<'_>) -> Result<bool, Ending> {
        let (limit, session, watch) = (self.session.statement_timeout(), &mut *self.session, &mut self.watch);
        let ends_cycle = matches!(request, Request::Query(_) | Request::FunctionCall);
        let outcome = match request {
            Request::Terminate => return Err(Ending::Gone),
            Request::Sync => return Ok(true),
            _ if self.is_skipping => return Ok(false),
            Request::Query(text) => simple_query(session, watch, text).await?,
            Request::Parse { name, text, types } => watch.over(limit, session.parse(name, text, types)).await?,
            Request::Bind(bind) => watch.over(limit, session.bind(bind)).await?,
            Request::Describe(target) => watch.over(limit, session.describe(target)).await?,
            Request::Execute { portal, max_rows } => {
                let outcome = watch.over(limit, session.execute(portal, max_rows)).await?;
                copy_in(session, watch, outcome).await?
            }
            Request::Close(target) => session.close(target),
            Request::Flush => Ok(session.output.flush().await?),
            Request::FunctionCall => Err(Error::unsupported("the function call message")),
            // The rest of a `COPY FROM` that has failed.
            Request::CopyData(_) | Request::CopyDone | Request::CopyFail => Ok(()),
        };
        if let Err(error) = outcome {
            session.fail(&error)?;
            if !ends_cycle {
                // The client may be waiting on a Flush, which will now be ignored.
                session.output.flush().await?;
                self.is_skipping = true;
            }
        }
        Ok(ends_cycle)
    }
}

/// Each statement of the text has a timeout of its own.
async fn simple_query(session: &mut Session, watch: &mut Watch<'_>, text: &[u8]) -> Result<Result<()>, Ending> {
    let statements = match session.open_simple(text) {
        Ok(statements) => statements,
        Err(error) => return Ok(Err(error)),
    };
    for statement in statements {
        let outcome = watch.over(session.statement_timeout(), session.run_simple(statement)).await?;
        if let failed @ Err(_) = copy_in(session, watch, outcome).await? {
            return Ok(failed);
        }
        session.output.flush_if_full().await.map_err(|_| Ending::Gone)?;
    }
    Ok(Ok(()))
}

/// Completes a statement with this outcome so far. If it was a `COPY FROM`, its data comes next.
async fn copy_in(session: &mut Session, watch: &mut Watch<'_>, outcome: Result<()>) -> Result<Result<()>, Ending> {
    let Some(mut copy) = session.take_copy_in().filter(|_| outcome.is_ok()) else { return Ok(outcome) };
    session.output.flush().await?;
    let deadline = session.statement_timeout().map(|limit| Instant::now() + limit);
    loop {
        let (kind, body) = match deadline {
            Some(deadline) => match timeout_at(deadline, watch.input.message()).await {
                Ok(message) => message?,
                Err(_) => return Ok(Err(cancellation("statement timeout"))),
            },
            None => watch.input.message().await?,
        };
        let taken = match Request::decode(kind, &body)? {
            _ if watch.backend.take_cancel() => Err(cancellation("user request")),
            Request::CopyData(data) => session.copy_data(&mut copy, Some(data)),
            Request::CopyDone => return Ok(session.copy_data(&mut copy, None)),
            Request::CopyFail => Err(error!(QUERY_CANCELED, "COPY from stdin failed")),
            // A driver may send these before it knows that the statement is a COPY.
            Request::Flush | Request::Sync => Ok(()),
            _ => return Err(error!(PROTOCOL_VIOLATION, "unexpected message during COPY from stdin").into()),
        };
        if taken.is_err() {
            return Ok(taken);
        }
    }
}

fn cancellation(cause: &str) -> Error {
    error!(QUERY_CANCELED, "canceling statement due to {cause}")
}

/// Looks out for the three reasons to stop a statement: a cancel request, its timeout, and its client's leaving.
struct Watch<'a> {
    input: &'a mut Input,
    backend: &'a Backend,
}

impl Watch<'_> {
    /// To stop `work` is to drop it. Work that never waits costs no timer and no look at the socket.
    async fn over(
        &mut self,
        limit: Option<Duration>,
        work: impl Future<Output = Result<()>>,
    ) -> Result<Result<()>, Ending> {
        let deadline = limit.map(|limit| Instant::now() + limit);
        let mut expiry = pin!(async {
            match deadline {
                Some(deadline) => sleep_until(deadline).await,
                None => std::future::pending().await,
            }
        });
        let mut work = pin!(work);
        let cancelled = |why| Poll::Ready(Ok(Err(cancellation(why))));
        poll_fn(|context| {
            if self.backend.take_cancel() {
                cancelled("user request")
            } else if let Poll::Ready(outcome) = work.as_mut().poll(context) {
                Poll::Ready(Ok(outcome))
            // The clock is read as well, since work that has spent the task's budget leaves none for the timer.
            } else if deadline.is_some_and(|it| it <= Instant::now()) || expiry.as_mut().poll(context).is_ready() {
                cancelled("statement timeout")
            } else {
                self.input.poll_closed(context).map(|()| Err(Ending::Gone))
            }
        })
        .await
    }
}
